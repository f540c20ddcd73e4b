"""The registered record types by kind of file, for `container.read` to choose among."""

import os
from pkgutil import resolve_name
from typing import Any

from veilml.core import container
from veilml.core.errors import VeilError
from veilml.provider.methods import RECORDS


def _of_kind(kind: str) -> tuple[type[Any], ...]:
    records = (resolve_name(path) for paths in RECORDS.values() for path in paths)
    return tuple(record for record in records if kind == record.KIND)


JOBS = _of_kind("job")
RESULTS = _of_kind("result")
QUERIES = _of_kind("query")
REPLIES = _of_kind("reply")


def open_record(given: Any, types: tuple[type[Any], ...]) -> Any:
    """A record of one of these types, from itself or its file."""
    if isinstance(given, str | os.PathLike):
        return container.read(types, given)
    if isinstance(given, types):
        return given
    kind = types[0].KIND
    message = f"`{kind}` must be a {kind} or the path of one, not a {type(given).__name__}."
    if hasattr(given, kind):
        message += f" Pass its attribute .{kind}."
    raise VeilError(message)
