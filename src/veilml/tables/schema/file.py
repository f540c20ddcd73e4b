"""The schema as a TOML file that people can read and edit."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import TypeAdapter, ValidationError

from veilml.core.errors import VeilError
from veilml.core.files import PathLike, atomic_write
from veilml.core.outputs import check_outputs
from veilml.tables.io.toml import read_toml
from veilml.tables.parsing.days import days_of, moment_of
from veilml.tables.parsing.text import quote
from veilml.tables.schema import Schema

# The newest version. A file without dates is written as version 1.
VERSION = 2
_BOUNDS = ("low", "high", "fill")
_MOST_BYTES = 1 << 26
_GUIDE = """\
# A veilml schema. Each column is one of:
#   type = "number", with low, high (scaled to -1 and 1) and fill (stands in for a missing value)
#   type = "date", with the same as dates, such as low = 2024-01-31, and with order = "dmy" or
#     "mdy" if the table has the day or the month first
#   type = "category", with categories = ["a", "b"], and other = true to pool all the rest
# Delete a column's block to leave it out. `missing` lists the words that mean no value.

"""
_DECLARING = """\
# Fill in the classes and each column from public knowledge, such as a code book, and not from the
# rows. Under differential privacy, a number outside low and high is clipped.
#
"""


def schema_text(schema: Schema) -> str:
    content = asdict(schema)
    for column in content["columns"]:
        if column["type"] == "date":
            column.update({key: moment_of(column[key]) for key in _BOUNDS})
            if column["last_year"] is None:
                del column["last_year"]
    return _text(content, schema.format_version)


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


def _text(content: dict[str, Any], version: int = 1) -> str:
    # One block for each column is easier to edit than the inline tables that tomli-w prefers.
    blocks = [
        "\n[[columns]]\n" + tomli_w.dumps({"name": column["name"], "type": column["type"]} | column)
        for column in content.pop("columns")
    ]
    return _GUIDE + tomli_w.dumps({"version": version} | content) + "".join(blocks)


def check_replaceable(path: PathLike) -> None:
    """A schema does not know the table that it came from, so it replaces TOML files only."""
    file = Path(path)
    check_outputs([file], [])
    if not file.is_file() or file.suffix.lower() == ".toml":
        return
    if file.stat().st_size <= _MOST_BYTES:
        with suppress(ValueError, RecursionError, OSError):
            tomllib.loads(file.read_text(encoding="utf-8-sig"))
            return
    raise VeilError(f"{path} is not a schema, and would be overwritten. Choose another name.")


def write_text(text: str, path: PathLike) -> None:
    check_outputs([path], [])
    with atomic_write(Path(path)) as stream:
        stream.write(text.encode())


def read_schema(path: PathLike) -> Schema:
    content = read_toml(path, "schema", VERSION)
    columns = content.get("columns")
    for column in columns if isinstance(columns, list) else ():
        if isinstance(column, dict) and column.get("type") == "date":
            column.update({key: _days(path, column, key) for key in _BOUNDS if key in column})
    try:
        return TypeAdapter(Schema).validate_python(content)
    except ValidationError as error:
        raise VeilError(f"{path}: {_explain(error, content)}.") from None


def _days(path: PathLike, column: dict[str, Any], key: str) -> float:
    if not isinstance(column[key], date):
        raise VeilError(
            f"{path}: column {quote(str(column.get('name', '')))}: {key} must be a date without "
            "quotes, such as 2024-01-31."
        )
    return days_of(column[key])


def _explain(error: ValidationError, content: dict[str, Any]) -> str:
    problem = error.errors()[0]
    place = list(problem["loc"])
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"].startswith("union_tag"):
        reason = 'fill in type as "number" or "category", or as "date"'
    elif problem["type"] == "unexpected_keyword_argument":
        reason = "this key does not belong here"
    if len(place) > 1 and place[0] == "columns":
        column = content["columns"][place[1]]
        name = column.get("name", "") if isinstance(column, dict) else column
        place = [f"column {quote(str(name))}", *place[3:]]
    return ": ".join([*map(str, place), reason])
