"""The schema as a TOML file that people can read and edit."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import TypeAdapter, ValidationError

from veilml.core.errors import VeilError
from veilml.core.files import PathLike, atomic_write
from veilml.core.outputs import check_outputs
from veilml.tables.io.toml import read_toml
from veilml.tables.parsing.text import quote
from veilml.tables.schema import Schema

VERSION = 1
_GUIDE = """\
# A veilml schema. Each column is one of:
#   type = "number", with low, high (scaled to -1 and 1) and fill (stands in for a missing value)
#   type = "category", with categories = ["a", "b"], and other = true to pool all the rest
# Delete a column's block to leave it out. `missing` lists the words that mean no value.

"""
_DECLARING = """\
# Fill in the classes and each column from public knowledge, such as a code book, and not from the
# rows. Under differential privacy, a number outside low and high is clipped.
#
"""


def schema_text(schema: Schema) -> str:
    return _text(asdict(schema))


def blank_schema_text(label: str, names: Sequence[str], missing: Sequence[str]) -> str:
    """Names only. Even a column's type would tell something of the rows."""
    columns = [{"name": name, "type": ""} for name in names]
    return _DECLARING + _text(
        {
            "label": label,
            "classes": [],
            "missing": missing,
            "source": "declared",
            "columns": columns,
        }
    )


def _text(content: dict[str, Any]) -> str:
    # One block for each column is easier to edit than the inline tables that tomli-w prefers.
    blocks = [
        "\n[[columns]]\n" + tomli_w.dumps({"name": column["name"], "type": column["type"]} | column)
        for column in content.pop("columns")
    ]
    return _GUIDE + tomli_w.dumps({"version": VERSION} | content) + "".join(blocks)


def write_text(text: str, path: PathLike) -> None:
    check_outputs([path], [])
    with atomic_write(Path(path)) as stream:
        stream.write(text.encode())


def read_schema(path: PathLike) -> Schema:
    content = read_toml(path, "schema", VERSION)
    try:
        return TypeAdapter(Schema).validate_python(content)
    except ValidationError as error:
        raise VeilError(f"{path}: {_explain(error, content)}.") from None


def _explain(error: ValidationError, content: dict[str, Any]) -> str:
    problem = error.errors()[0]
    place = list(problem["loc"])
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"].startswith("union_tag"):
        reason = 'fill in type as "number" or "category"'
    elif problem["type"] == "unexpected_keyword_argument":
        reason = "this key does not belong here"
    if len(place) > 1 and place[0] == "columns":
        column = content["columns"][place[1]]
        name = column.get("name", "") if isinstance(column, dict) else column
        place = [f"column {quote(str(name))}", *place[3:]]
    return ": ".join([*map(str, place), reason])
