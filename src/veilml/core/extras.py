"""Optional dependencies."""

from importlib.util import find_spec

from veilml.core.errors import VeilError


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise VeilError(
            f"This needs veilml's extra {extra!r}. From veilml's folder: pip install '.[{extra}]'"
        )
