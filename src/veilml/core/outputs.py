"""Checking a command's outputs before its work starts."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from veilml.core.errors import VeilError
from veilml.core.files import PathLike, check_writable, lock_beside, real_path, sidecar_beside

CA_VARIABLE = "VEILML_CA"
# Readers of a folder pass over names that start with these, as Spark's _SUCCESS does.
_NOT_PARTS = (".", "_")


def check_outputs(outputs: Sequence[PathLike | None], inputs: Sequence[object]) -> None:
    """Each output can be written, and replaces no input or other output, by any name.

    Nor does it replace a key, a ledger or a provider's database.

    An input includes its guarantee file, its lock and, if it is a folder, its parts. Inputs that
    are no paths, such as a frame or a model, are passed over.
    """
    from veilml.core.container import check_not_key  # It loads NumPy, which `--help` must not.

    written = [Path(path) for path in outputs if path]
    read = [Path(path) for path in inputs if isinstance(path, str | os.PathLike) and path]
    if authorities := os.environ.get(CA_VARIABLE):
        read.append(Path(authorities))
    taken = {_identity(path): role for source in read for path, role in _companions(source)}
    taken |= {_identity(path): "is given twice" for path in read}
    for path in written:
        if role := taken.get(_identity(path)):
            raise VeilError(f"{path} {role}, and would be overwritten. Choose another name.")
        _check_not_new_part(path, read)
        check_writable(path)
        check_not_key(path)
        taken[_identity(path)] = "is given twice"


def check_room(path: Path, n_bytes: int) -> None:
    """Find a full disk before work that cannot be repeated, by writing as much beside `path`."""
    try:
        with tempfile.TemporaryFile(dir=real_path(path).parent) as probe:
            probe.write(os.urandom(n_bytes))  # Zeros would take no room on a compressed disk.
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        raise VeilError(
            f"Cannot write {path}: {error.strerror}. Make room, or choose another folder."
        ) from None


def _identity(path: Path) -> object:
    """Equal for all names of one file: links of both kinds, and other letter case on a Mac."""
    try:
        status = path.stat()
    except OSError:
        return real_path(path)
    # Some network drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else real_path(path)


def _companions(source: Path) -> Iterator[tuple[Path, str]]:
    """The files that are read with an input, each with its role for a message."""
    if source.is_dir():
        for part in source.rglob("*"):
            if not part.name.startswith(_NOT_PARTS):
                yield part, f"is a part of the table {source}"
        return
    for name in (source, real_path(source)):
        yield sidecar_beside(name), f"is the guarantee file of {source}"
    yield lock_beside(source), f"is the lock of {source}"


def _check_not_new_part(path: Path, inputs: Sequence[Path]) -> None:
    target = real_path(path)
    for folder in filter(Path.is_dir, inputs):
        if _identity(target.parent) == _identity(folder) and not target.name.startswith(_NOT_PARTS):
            raise VeilError(
                f"{path} is inside {folder}, and would be read as a part of that table. "
                "Choose another folder."
            )
