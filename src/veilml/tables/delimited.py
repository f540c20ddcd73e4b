"""CSV and TSV, with any of the usual separators."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from veilml.core.errors import VeilError, warn
from veilml.tables.dialect import Dialect
from veilml.tables.grid import GridReader
from veilml.tables.header import Row, count_filled, is_number
from veilml.tables.table import Table

# On a tie the comma loses, since decimal commas can split the rows as evenly as the separator.
_SEPARATORS = "\t;,|"


def read_delimited(grid: GridReader, head: list[str], rest: Iterable[str]) -> Table:
    """`head` holds the first lines, from which the separator is found if it is not given."""
    separator = grid.dialect.separator
    if head and head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == 5:
        separator, head = separator or head[0][4], ["\n", *head[1:]]  # Excel's own hint.
    dialect = replace(grid.dialect, separator=separator or _find_separator(head, grid.dialect))
    if dialect.header and _has_row_names(head, dialect):
        head = [f'""{dialect.separator}{head[0]}', *head[1:]]
    table = grid.read(_rows(grid.name, chain(head, rest), dialect))
    return replace(table, semicolons=dialect.separator == ";")


def _reader(lines: Iterable[str], dialect: Dialect) -> Any:
    assert dialect.separator is not None
    quoting: Any = csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True, quoting=quoting)


def _widths(lines: list[str], dialect: Dialect) -> list[int]:
    try:
        return [len(cells) for cells in _reader(lines, dialect) if count_filled(cells)]
    except csv.Error:
        return []


def _find_separator(head: list[str], dialect: Dialect) -> str:
    """The one that cuts most of the first rows into the same number of cells."""

    def evenness(separator: str) -> tuple[int, bool]:
        widths = _widths(head, replace(dialect, separator=separator))
        count = max(Counter(width for width in widths if width > 1).values(), default=0)
        return count, count == 0 and separator == ","

    # R's write.table puts spaces between names in quotes.
    is_spaced = bool(head) and head[0].startswith('"') and '" "' in head[0]
    return max(_SEPARATORS + (" " if is_spaced else ""), key=evenness)


def _has_row_names(head: list[str], dialect: Dialect) -> bool:
    """R's write.table starts each row with its name, and has no cell for that in the header."""
    assert dialect.separator is not None
    names, *rows = _widths(head, dialect) or [0]
    # The last of these rows may be cut short, if a cell of several lines goes on below.
    if not rows or not head[0].strip() or set(rows[:-1] or rows) != {names + 1}:
        return False
    ends_empty = all(
        line.rstrip("\r\n").endswith(dialect.separator) for line in head[1:] if line.strip()
    )
    # Decimal commas would also make each row a cell longer than a header without quotes.
    is_like_r = head[0].startswith('"') or (dialect.separator == "\t" and names > 1)
    return is_like_r and not ends_empty


def _rows(name: str, lines: Iterable[str], dialect: Dialect) -> Iterator[Row]:
    ended = False
    record: list[str] = []

    def checked() -> Iterator[str]:
        nonlocal ended
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise VeilError(
                    f"{name}, line {number} holds a NUL byte. If the file is UTF-16, pass "
                    "--encoding utf-16; otherwise it is damaged or is not a text table."
                )
            record.append(line)
            yield line
        ended = True

    start = 1
    try:
        for cells in _reader(checked(), dialect):
            if ended:  # The reader looks past the last line only from inside a quoted cell.
                raise csv.Error("the file ends inside a cell")
            if len(record) == 1:
                yield start, cells
            else:
                yield from enumerate(
                    _rows_of_lines(record, cells, f"{name}, line {start}", dialect), start
                )
            start += len(record)
            record.clear()
    except csv.Error as error:
        raise VeilError(
            f"{name}, line {start}: {error}. Look for a quote that is not closed, or pass "
            "--no-quotes if quotes in this file are ordinary text."
        ) from None


def _rows_of_lines(
    lines: list[str], cells: list[str], where: str, dialect: Dialect
) -> list[list[str]]:
    """Lines between two quotes are one row, unless each is plainly a whole row by itself."""
    split = [line.rstrip("\r\n").split(dialect.separator) for line in lines]
    filled = [row for row in split if count_filled(row)]
    width, n_even = Counter(map(len, filled)).most_common(1)[0]
    if width < max(2, len(cells)) or n_even < max(2, len(filled) / 2):
        return [cells]
    # An address of two lines can have the right number of commas, but no column of numbers.
    has_numbers = any(all(map(is_number, column)) for column in zip(*filled, strict=False))
    if dialect.titles and n_even == len(filled) and (has_numbers or dialect.separator == "\t"):
        warn(
            f"{where} has a quote that would join {len(lines):,} whole rows into one. It is read "
            "as ordinary text, as --no-quotes reads every quote."
        )
        return split
    warn(
        f"{where} has a quote that joins {len(lines):,} lines into one row. If they are separate "
        "rows, remove that quote or pass --no-quotes."
    )
    return [cells]
