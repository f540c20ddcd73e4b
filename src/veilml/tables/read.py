"""Opening a table in any of the supported formats."""

import bz2
import gzip
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from veilml.core.errors import VeilError, check_limit
from veilml.core.files import PathLike, check_readable
from veilml.tables import parquet
from veilml.tables.delimited import read_delimited
from veilml.tables.grid import HEAD_ROWS, Layout
from veilml.tables.libsvm import looks_like_libsvm, read_libsvm
from veilml.tables.table import MAX_CELLS, Table
from veilml.tables.text import quote
from veilml.tables.totals import without_totals
from veilml.tables.workbook import read_workbook

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself. None means that the reader works it out."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool = True
    sheet: str | None = None
    # Whether totals, footnotes and, without a header, rows that look like a title are left out.
    titles: bool = True

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise VeilError(f"--decimal must be . or , and not {quote(self.decimal or '')}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise VeilError("--separator must be one character, or the word tab.")

    def layout(self, expect: Sequence[str]) -> Layout:
        return Layout(self.header, self.titles, expect)


def read_table(path: PathLike, dialect: Dialect | None = None, expect: Sequence[str] = ()) -> Table:
    """Read a table. `expect` lists column names, which help to find a header below a title."""
    path, dialect = Path(path), dialect or Dialect()
    check_readable(path)
    if path.suffix.lower() in parquet.SUFFIXES:
        return replace(_read_parquet(path), decimal=dialect.decimal)
    if path.suffix.lower() in EXCEL_SUFFIXES:
        table = read_workbook(path, dialect.sheet, dialect.decimal, dialect.layout(expect))
    else:
        table = _read_text(path, dialect, expect)
    table = replace(table, decimal=dialect.decimal or table.decimal)
    return without_totals(table) if dialect.titles and table.indexed is None else table


def _read_text(path: Path, dialect: Dialect, expect: Sequence[str]) -> Table:
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rt", encoding=dialect.encoding, newline="") as lines:
            head = [line.removeprefix("\ufeff") for line in islice(lines, 2 * HEAD_ROWS)]
            if dialect.separator is None and looks_like_libsvm(head):
                return read_libsvm(str(path), chain(head, lines))
            return read_delimited(str(path), head, lines, dialect.separator, dialect.layout(expect))
    except UnicodeError:
        raise VeilError(
            f"{path} is not {dialect.encoding} text. Pass --encoding with its encoding, "
            "such as cp1252 or utf-16; or, if it is an archive, unpack it."
        ) from None
    except LookupError:
        raise VeilError(f"--encoding {quote(dialect.encoding)} is not a text encoding.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise VeilError(f"Cannot read {path}: {error}.") from None


def _read_parquet(path: Path) -> Table:
    with parquet.reading(path), pq.ParquetFile(path) as file:
        cells = file.metadata.num_rows * file.metadata.num_columns
        mend = "Use fewer rows; `veilml train --scheduler` takes any number."
        check_limit(f"cells in {path}", cells, MAX_CELLS, mend)
        table = parquet.from_arrow(file.read(), str(path))
    if not len(table) or not table.columns:
        raise VeilError(f"{path} has no rows.")
    return table
