"""Checking a command's outputs before its work starts."""

from collections.abc import Sequence
from pathlib import Path

from veilml.core.container import check_not_key
from veilml.core.errors import VeilError
from veilml.core.files import check_writable


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Each output can be written, and replaces no input, key or other output."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise VeilError(
                f"{path} is given twice, and would be overwritten. Choose another name."
            )
        check_writable(path)
        check_not_key(path)
        taken.append(path.resolve())
