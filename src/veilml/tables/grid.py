"""From the rows of a sheet or a delimited file to a table: the header, and what is not data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilml.core.errors import VeilError, check_limit, warn
from veilml.tables.table import MAX_CELLS, Cells, Table, check_names, text_cells
from veilml.tables.text import as_number, fold_name

# A row's place in the file, and its cells.
Row: TypeAlias = tuple[int, list[str]]
# A title and notes may push the header this many rows down.
HEAD_ROWS = 50
# Rows that live longer would make Python's garbage collector walk all objects, again and again.
_BLOCK_ROWS, _BLOCK_CELLS = 1000, 1_000_000
_NOTE = re.compile(r"[*#†]|\D+:( |$)|\(\d+ rows?\)")


def filled_rows(rows: Iterable[Row], emptied: list[int] | None = None) -> Iterator[Row]:
    """`emptied` gets the places of rows that have cells, but nothing in any."""
    for place, cells in rows:
        if any(map(str.strip, cells)):
            yield place, cells
        elif emptied is not None and len(cells) > 1:
            emptied.append(place)


class Layout(NamedTuple):
    header: bool
    titles: bool
    # The names that the caller will ask for; they mark the header best.
    expect: Sequence[str]


def table_from_rows(name: str, rows: Iterable[Row], place_word: str, layout: Layout) -> Table:
    emptied: list[int] = []
    rest = filled_rows(rows, emptied)
    head = list(islice(rest, HEAD_ROWS))
    if not head:
        raise VeilError(f"{name} is empty.")
    if layout.header:
        at = _header_by_names(head, layout.expect)
        if at is None:
            at = _first_full_row(head)
            _check_not_data(f"{name}, {place_word} {head[at][0]}", head[at][1])
        names, start = [cell.strip() for cell in head[at][1]], at + 1
    else:
        at = start = _first_data_row(head) if layout.titles else 0
        width = max(_reach(row) if layout.titles else len(row) for _, row in head)
        names = [f"c{number}" for number in range(1, width + 1)]
    if at:
        warn(f"{name}: the table starts at {place_word} {head[at][0]}; the text above is left out.")
    names = names[: _reach(names)]
    check_names(name, [column for column in names if column])
    body: Iterator[Row] = chain(head[start:], rest)
    if layout.titles and layout.header and len(names) > 1:
        body = _without_repeats(body, head[at][1], f"{name}, {place_word}")
    if layout.titles and len(names) > 2:
        body = _without_footnotes(body, len(names), f"{name}: the text from {place_word}")
    places, cells = _columns(name, body, len(names), place_word)
    if inside := [place for place in emptied if places[0] < place < places[-1]]:
        warn(
            f"{name}, {place_word} {inside[0]} is empty. {len(inside):,} such row(s) are left out."
        )
    for number, (column, values) in enumerate(zip(names, cells, strict=True), 1):
        if not column and pc.any(pc.not_equal(values, "")).as_py():
            warn(f"{name}: column {number} has no name, so it is left out. Name it to use it.")
    columns = {column: values for column, values in zip(names, cells, strict=True) if column}
    return Table(name, columns, np.array(places), place_word)


def _without_repeats(rows: Iterator[Row], header: list[str], where: str) -> Iterator[Row]:
    """Files that were joined, or pages that were pasted, repeat the header."""
    repeats = []
    for row in rows:
        if row[1] == header:
            repeats.append(row[0])
        else:
            yield row
    if repeats:
        warn(f"{where} {repeats[0]} repeats the header. {len(repeats):,} such row(s) are left out.")


def _without_footnotes(rows: Iterator[Row], width: int, told: str) -> Iterator[Row]:
    """A footnote is text at the end: "Source: …", a sentence, or set off by an empty row."""
    held: list[Row] = []
    before = 0
    for place, cells in rows:
        is_short = before and not (len(cells) >= width and cells[-1] and cells[-2])
        if is_short and _is_note(cells, width, bool(held) or place > before + 1):
            held.append((place, cells))
        else:
            yield from held
            held.clear()
            yield place, cells
        before = place
    if held:
        warn(f"{told} {held[0][0]} on is below the table, and is left out.")


def _is_note(cells: list[str], width: int, is_set_off: bool) -> bool:
    first, *more = filter(None, map(str.strip, cells))
    if more:
        return bool(_NOTE.match(first)) and 2 * len(more) < width - 1 and ":" in first
    return not _is_number(first) and bool(is_set_off or _NOTE.match(first) or first.count(" ") > 2)


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _reach(row: Sequence[str]) -> int:
    """The length without the empty cells at the end."""
    return max((at for at, cell in enumerate(row, 1) if cell.strip()), default=0)


def _header_by_names(head: list[Row], expect: Sequence[str]) -> int | None:
    wanted = set(map(fold_name, expect))
    half = max(_filled(row) for _, row in head) / 2
    counts = [
        len(wanted.intersection(map(fold_name, row))) if _filled(row) >= half else 0
        for _, row in head
    ]
    at = counts.index(max(counts))
    # A name such as "1" or "yes" can also turn up as a value, below the real header.
    above_is_data = any(sum(_is_number(cell) for cell in row) > half for _, row in head[:at])
    return at if counts[at] and not above_is_data else None


def _first_full_row(head: list[Row]) -> int:
    """Titles and notes stop short of the table's last column, or fill few cells on the way."""
    reaches = sorted(_reach(row) for _, row in head)
    usual = reaches[len(reaches) // 2]
    full = (
        at for at, (_, row) in enumerate(head) if _reach(row) >= usual and 2 * _filled(row) >= usual
    )
    return next(full, 0)


def _first_data_row(head: list[Row]) -> int:
    """Without a header, a row with gaps is data unless it is a lone text, as a title is."""
    full = _first_full_row(head)
    width = _reach(head[full][1])

    def is_data(row: list[str]) -> bool:
        lone_text = _filled(row) == 1 and not any(map(_is_number, row)) and width > 2
        return len(row) >= width and not lone_text

    return next((at for at, (_, row) in enumerate(head[:full]) if is_data(row)), full)


def _is_number(cell: str) -> bool:
    return as_number(cell.strip()) is not None


def _check_not_data(where: str, row: list[str]) -> None:
    if 2 * sum(map(_is_number, row)) > _filled(row):
        raise VeilError(
            f"{where} holds numbers where the column names should be. Add a header, "
            "or pass --no-header to call the columns c1, c2 and so on."
        )


def _columns(
    name: str, rows: Iterator[Row], width: int, place_word: str
) -> tuple[list[int], list[Cells]]:
    places, is_text = list[int](), place_word == "line"
    parts: list[list[Cells]] = [[] for _ in range(width)]
    while block := list(islice(rows, min(_BLOCK_ROWS, _BLOCK_CELLS // width + 1))):
        for place, row in block:
            if len(row) != width:
                if len(row) < width or _reach(row) > width:
                    raise VeilError(
                        f"{name}, {place_word} {place} has {len(row)} cell(s), but the header "
                        f"has {width}. Mend or remove it{', or pass --separator' * is_text}."
                    )
                del row[width:]
            places.append(place)
        check_limit(f"cells in {name}", len(places) * width, MAX_CELLS, "Use fewer rows.")
        flat = text_cells(list(chain.from_iterable(row for _, row in block)))
        for column, part in enumerate(parts):
            part.append(flat.take(np.arange(column, len(flat), width)))
    if not places:
        raise VeilError(f"{name} has a header but no rows.")
    return places, [pa.concat_arrays(parts.pop(0)) for _ in range(width)]
