"""Opening a TOML file that has a format version."""

import tomllib
from pathlib import Path
from typing import Any

from veilml.core.errors import VeilError
from veilml.core.files import PathLike, check_readable


def read_toml(path: PathLike, kind: str, version: int) -> dict[str, Any]:
    """`version` is the newest one that the caller reads."""
    check_readable(Path(path))
    try:
        content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise VeilError(f"{path} is not a TOML {kind} in UTF-8: {error}.") from None
    if (found := content.pop("version", version)) not in range(1, version + 1):
        raise VeilError(f"{path} has {kind} version {found!r}, which needs a newer veilml.")
    return content
