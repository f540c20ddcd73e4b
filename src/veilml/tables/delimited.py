"""CSV and TSV, with any of the usual separators."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from veilml.core.errors import VeilError
from veilml.tables.grid import Layout, Row, filled_rows, table_from_rows
from veilml.tables.table import Table

# On a tie the comma loses, since decimal commas can split the rows as evenly as the separator.
_SEPARATORS = "\t;,|"


def read_delimited(
    name: str,
    head: list[str],
    rest: Iterable[str],
    separator: str | None,
    layout: Layout,
) -> Table:
    """`head` holds the first lines, from which the separator is found if it is not given."""
    if head and head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == 5:
        separator, head = separator or head[0][4], ["\n", *head[1:]]  # Excel's own hint.
    separator = separator or max(_SEPARATORS, key=lambda mark: _evenness(head, mark))
    rows = _rows(name, chain(head, rest), separator)
    return replace(table_from_rows(name, rows, "line", layout), semicolons=separator == ";")


def _evenness(head: list[str], separator: str) -> tuple[int, bool]:
    """How many of the first rows this separator cuts into the same number of cells."""
    try:
        rows = list(
            filled_rows(enumerate(csv.reader(head, delimiter=separator, skipinitialspace=True)))
        )
    except csv.Error:
        return 0, False
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    count = max(widths.values(), default=0)
    return count, count == 0 and separator == ","


def _rows(name: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    ended = False

    def checked() -> Iterator[str]:
        nonlocal ended
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise VeilError(
                    f"{name}, line {number} holds a NUL byte. If the file is UTF-16, pass "
                    "--encoding utf-16; otherwise it is damaged or is not a text table."
                )
            yield line
        ended = True

    reader = csv.reader(checked(), delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for row in reader:
            if ended:  # The reader looks past the last line only from inside a quoted cell.
                raise csv.Error("the file ends inside a cell")
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise VeilError(
            f"{name}, line {start}: {error}. Look for a quote that is not closed."
        ) from None
