"""Writing files so that a failure leaves nothing behind."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from veilml.core.errors import VeilError

PathLike: TypeAlias = str | os.PathLike[str]


def check_readable(path: Path) -> None:
    try:
        is_file = path.is_file()
    except OSError as error:
        raise VeilError(f"Cannot read {path}: {error.strerror}.") from None
    if not is_file:
        raise VeilError(
            f"{path} is a folder, not a file." if path.is_dir() else f"{path} does not exist."
        )


def refuse_pickle(path: Path, function: str) -> None:
    if path.suffix.lower() in (".pkl", ".pickle", ".joblib"):
        raise VeilError(
            f"{path} is a pickle, and opening one runs code. If you trust it, load it in Python "
            f"and pass the estimator to veilml.{function}."
        )


def check_writable(path: Path, *, secret: bool = False) -> None:
    """Refuse early, so that long work is not lost to a mistyped output path."""
    if path.is_dir():
        raise VeilError(f"{path} is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise VeilError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(path.parent, os.W_OK):
        raise VeilError(f"Cannot write {path}: the folder {path.parent} is read-only.")
    if secret and path.exists():
        raise VeilError(f"{path} exists, and a key is never overwritten. Choose another name.")
    if path.exists() and not path.is_file():
        raise VeilError(f"{path} is a device or a pipe. Give the name of an ordinary file.")


@contextmanager
def atomic_write(path: Path, *, secret: bool = False) -> Iterator[BinaryIO]:
    """The file appears whole or not at all. A secret is owner-only and replaces nothing."""
    check_writable(path, secret=secret)
    # Exclusive creation is the one portable way never to replace a file, so a key has no draft.
    draft = path if secret else path.with_name(f".{secrets.token_hex(8)}.part")
    mode = 0o600 if secret else 0o666
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
        try:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            stream.close()
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
