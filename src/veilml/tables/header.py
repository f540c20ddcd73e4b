"""Finding the column names among a file's first rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import TypeAlias

from veilml.core.errors import VeilError
from veilml.tables.text import MISSING_WORDS, as_number, fold_name, fold_word

# A row's place in the file, and its cells.
Row: TypeAlias = tuple[int, list[str]]
# A title and notes may push the header this many rows down.
HEAD_ROWS = 50


def count_filled(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def reach(cells: Sequence[str]) -> int:
    """The length without the empty cells at the end."""
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def is_number(cell: str) -> bool:
    return as_number(cell.strip()) is not None


def find_header(head: list[Row], expect: Sequence[str], where: str) -> int:
    """The index of the row that has most of the expected names, or else of the first full row."""
    wanted = set(map(fold_name, expect))
    half = max(count_filled(cells) for _, cells in head) / 2
    hits = [
        len(wanted.intersection(map(fold_name, cells))) if count_filled(cells) >= half else 0
        for _, cells in head
    ]
    index = hits.index(max(hits))
    # A name such as "1" or "yes" can also turn up as a value, below the real header.
    above_is_data = any(sum(map(is_number, cells)) > half for _, cells in head[:index])
    if hits[index] and not above_is_data:
        return index
    index = _first_full_row(head)
    place, cells = head[index]
    if 2 * sum(map(is_number, cells)) > count_filled(cells):
        above = head[index - 1][1]
        if index and count_filled(above) > half and not any(map(is_number, above)):
            return index - 1  # A header that lacks names, which the length of its rows will show.
        raise VeilError(
            f"{where} {place} holds numbers where the column names should be. Pass --header-row "
            "with the row of the names, or --no-header to call the columns c1, c2 and so on."
        )
    return index


def header_span(head: list[Row], index: int) -> range:
    """A header has two rows if the row below or above it has the names that it lacks."""
    names = head[index][1]
    width = max(reach(cells) for _, cells in head[index:])
    # R and pandas leave the first column without a name, so that one proves nothing.
    unnamed = [column for column in range(1, width) if not _cell(names, column)]
    if unnamed and index + 2 < len(head):
        below = head[index + 1][1]
        # A cell that is merged down both rows stands in each of them.
        is_merged = any(
            name.strip() and name == cell for name, cell in zip_longest(names, below, fillvalue="")
        )
        is_header = is_merged or is_unlike_data(below, head[index + 2 :])
        if is_header and all(_cell(below, column) for column in unnamed):
            return range(index, index + 2)
    if index and (unnamed or not _cell(names, 0)):
        above = head[index - 1][1]
        if count_filled(above) > 1 and all(_cell(above, column) for column in unnamed):
            return range(index - 1, index + 1)
    return range(index, index + 1)


def column_names(rows: Sequence[list[str]]) -> list[str]:
    """Each column's lowest name. One that repeats gets the heading above it in front."""
    columns = [[cell.strip() for cell in cells] for cells in zip_longest(*rows, fillvalue="")]
    names = [next(filter(None, reversed(cells)), "") for cells in columns]
    # A heading stands in its first column only, and holds for those to its right.
    tops = [cells[0] for cells in columns]
    headings: Iterable[str] = accumulate(tops, lambda left, cell: cell or left)
    counts = Counter(names)
    return [
        f"{heading} {name}" if name and counts[name] > 1 and heading != name else name
        for heading, name in zip(headings, names, strict=True)
    ]


def is_unlike_data(cells: list[str], below: list[Row]) -> bool:
    """Whether a row has only words that its columns lack, as a row of units or questions does."""
    evidence = 0
    for column, cell in enumerate(map(str.strip, cells)):
        values = [value for _, row in below if (value := _cell(row, column))]
        if not cell or not values or fold_word(cell) in MISSING_WORDS:
            continue
        if _is_figure(cell) or cell in values:
            return False
        if 2 * sum(map(_is_figure, values)) > len(values):
            evidence += 2
        elif 5 * len(set(values)) <= len(values):  # A few categories.
            evidence += 1
    return evidence >= 2


def _is_figure(cell: str) -> bool:
    """A number in any spelling, such as 1,234 or <3, or a date."""
    return is_number(cell) or (any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell)))


def _first_full_row(head: list[Row]) -> int:
    """Titles and notes stop short of the table's last column, or fill few cells on the way."""
    reaches = sorted(reach(cells) for _, cells in head)
    usual = reaches[len(reaches) // 2]
    for index, (_, cells) in enumerate(head):
        if reach(cells) >= usual and 2 * count_filled(cells) >= usual:
            return index
    return 0


def _cell(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""
