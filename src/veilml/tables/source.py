"""A DataFrame or a file's table as a job's input, with the columns that the user names."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from veilml.core.errors import VeilError
from veilml.tables.parsing.domain import DomainReader
from veilml.tables.parsing.text import fold_name
from veilml.tables.table import Table, is_text


def as_names(given: Any) -> tuple[str, ...]:
    """From None, one name, or several."""
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [given]))


def split_names(table: Table, given: tuple[str, ...]) -> list[str]:
    """Names separated by commas, unless a column's own name has the comma.

    A name that the header repeats stands for all its columns.
    """
    names = []
    for text in given:
        is_one = table.copies_of(text) or table.find(text)
        for name in filter(None, map(str.strip, [text] if is_one else text.split(","))):
            names += table.copies_of(name) or [name]
    return names


def columns(table: Table, given: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(table.require, split_names(table, as_names(given)))))


def with_index_columns(source: Any, given: Any) -> Any:
    """Those levels of a DataFrame's index that the user names become columns."""
    if not isinstance(source, pd.DataFrame):
        return source
    wanted = {fold_name(part) for name in as_names(given) for part in (name, *name.split(","))}
    levels = [name for name in index_names(source) if fold_name(str(name)) in wanted]
    return source.reset_index(levels) if levels else source


def index_names(frame: pd.DataFrame) -> list[Any]:
    """The named levels of the index that are not columns too."""
    taken = {fold_name(str(name)) for name in frame.columns}
    named = (name for name in frame.index.names if name is not None)
    return [name for name in named if fold_name(str(name)) not in taken]


def reader_of(
    source: Any, missing: Any = None, categories: Any = None, date_format: str | None = None
) -> DomainReader:
    """From a DataFrame, or a table that was read from a file."""
    if not isinstance(source, pd.DataFrame | Table):
        raise VeilError(f"The table must be a pandas DataFrame, not a {type(source).__name__}.")
    table = source if isinstance(source, Table) else Table.from_frame(source)
    if table.indexed is not None:
        raise VeilError(f"{table.name} is a LIBSVM file. This needs a table with named columns.")
    if not len(table):
        raise VeilError(f"{table.name} has no rows.")
    return DomainReader(table, as_names(missing), columns(table, categories), date_format)


def cells_of(source: pd.DataFrame | Table, reader: DomainReader, names: Sequence[str]) -> Any:
    """Columns that go out as they came, by name. A file's numbers get a plain spelling."""
    if isinstance(source, pd.DataFrame):
        named = source.set_axis(list(reader.table.columns), axis=1).reset_index(drop=True)
        return {name: _dense(named[name]) for name in names}
    cells = {name: source.columns[name] for name in names}
    for name in names:
        if is_text(cells[name]) and name not in reader.coded and reader.numbers.holds_numbers(name):
            with suppress(VeilError):  # Cells that stay as they are cannot be misread.
                cells[name] = reader.numbers.plain_text(name)
    return {
        name: pd.Series(column, dtype="str" if is_text(column) else pd.ArrowDtype(column.type))
        for name, column in cells.items()
    }


def _dense(cells: pd.Series) -> pd.Series:
    """Parquet has no sparse type, and the fill value could be that of a row that is left out."""
    return cells.sparse.to_dense() if isinstance(cells.dtype, pd.SparseDtype) else cells
