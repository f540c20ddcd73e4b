"""Rows that are not data: totals, footnotes, and the header once more.

A row goes only where there is no doubt. Any other stays, with a note if it looks like one of these.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from veilml.core.arrays import Bools, Floats
from veilml.core.errors import warn
from veilml.tables.header import Row, count_filled
from veilml.tables.numbers import LARGEST, NumberReader
from veilml.tables.table import Table

KEEP_THEM = "--all-rows keeps such rows."
_FOOTNOTE = re.compile(r"[*#†]\W*[^\W\d]+ |[^\W\d][\w ]*:( |$)|\(\d+ rows?\)$")
# These words only ever cause a note, since each can also be a category or a name.
_SUMMARY = (
    r"(?i)(^|\s)((sub-?)?total(s|e|es)?|sums?|(zwischen|gesamt)?summe|gesamt|ergebnis|somme|suma"
    r"|totaal|razem|итого|合计|总计|合計|小計|합계|mean|average|median|mittelwert|moyenne|media)(:|\s|$)"
)
_PREVIEW_ROWS = 20
# With fewer terms, a row could be their sum by chance.
_FEWEST_TERMS = 8


def without_repeats(rows: Iterator[Row], header: list[str], where: str) -> Iterator[Row]:
    """Files that were joined, or pages that were pasted, repeat the header."""
    repeats = []
    for place, cells in rows:
        if cells == header:
            repeats.append(place)
        else:
            yield place, cells
    if repeats:
        warn(
            f"{where} {repeats[0]} repeats the header. {len(repeats):,} such row(s) are left out. "
            f"{KEEP_THEM}"
        )


def without_footnotes(rows: Iterator[Row], where: str) -> Iterator[Row]:
    """A footnote is at the end, and is marked as "Source: …" is, or set off by an empty row."""
    held: list[Row] = []
    previous = 0
    cells: list[str] = []
    for place, cells in rows:
        is_full = (
            len(cells) > 2 and cells[0] and cells[1] and cells[2]
        )  # Spares most rows the test.
        if previous and not is_full and _is_footnote(cells, bool(held) or place > previous + 1):
            held.append((place, cells))
        else:
            yield from held
            held.clear()
            yield place, cells
        previous = place
    if held:
        warn(f"{where} {held[0][0]} starts a footnote, which is left out. {KEEP_THEM}")
    elif _is_footnote(cells, is_set_off=True):
        warn(f"{where} {previous} could be a footnote, but is read as a row. {_skip(previous)}")


def without_totals(table: Table) -> Table:
    """A row is a total, in any language, if all its numbers are the sums of the other rows."""
    rows = np.arange(len(table))
    if len(table) < 4:
        return table
    preview = _numbers(table.keep((rows < _PREVIEW_ROWS) | (rows == rows[-1])))
    is_named = np.zeros(len(table), dtype=bool)
    for cells, values in zip(table.columns.values(), preview.T, strict=True):
        if np.isnan(values).any():
            is_named |= np.asarray(pc.match_substring_regex(cells, _SUMMARY))
    if not is_named.any() and not _stands_out(preview[[0, -1]], preview[1:-1]).any():
        return table  # So an ordinary table is not parsed twice.

    values = _numbers(table)
    doubtful, is_total = _named_summaries(table, values, is_named), np.zeros_like(is_named)
    for row in {0, len(table) - 1, *np.flatnonzero(doubtful)[-3:].tolist()}:
        others = values[~doubtful & (rows != row)]
        is_sum = np.isclose(values[row], np.nansum(others, axis=0), rtol=1e-3, atol=0)
        n_terms = np.count_nonzero(np.nan_to_num(others[:, is_sum]))
        if n_terms >= _FEWEST_TERMS and (is_sum & _stands_out(values[row], others)).any():
            doubtful[row], is_total[row] = True, is_sum[np.isfinite(values[row])].all()
    where = f"{table.name}, {table.place_word}"
    if kept := table.places[doubtful & ~is_total].tolist():
        warn(
            f"{where} {kept[0]} could be a total or a mean. {len(kept):,} such row(s) are read as "
            f"data. {_skip(*kept)}"
        )
    for place in table.places[is_total]:
        warn(f"{where} {place} holds totals of the other rows, and is left out. {KEEP_THEM}")
    return table.keep(~is_total) if is_total.any() else table


def _is_footnote(cells: list[str], is_set_off: bool) -> bool:
    first = next(filter(None, map(str.strip, cells[:2])), "")
    if count_filled(cells) == 1:
        return bool(_FOOTNOTE.match(first)) or (is_set_off and first.count(" ") > 1)
    return count_filled(cells) == 2 and first.endswith(":")


def _named_summaries(table: Table, values: Floats, is_named: Bools) -> Bools:
    """The rows with a word such as "Total" that are unlike the rest."""
    others = values[~is_named]
    means = np.nansum(others, axis=0) / np.isfinite(others).sum(axis=0).clip(1)
    is_mean = np.isclose(values, means, rtol=0.01) | np.isnan(values)
    is_odd = is_mean.all(axis=1) & (values % 1 > 0).any(axis=1)
    is_odd |= _stands_out(values, others).any(axis=1)
    for cells, numbers in zip(table.columns.values(), others.T, strict=True):
        is_empty = np.asarray(pc.equal(cells, ""))
        if np.isnan(numbers).all() and not is_empty[~is_named].any():
            is_odd |= is_empty
    # A word that several ordinary rows have too is a category.
    is_category = (is_named & ~is_odd).sum() > max(2, (is_named & is_odd).sum())
    return np.asarray(is_named & is_odd & (len(others) > 3 and not is_category))


def _stands_out(values: Floats, others: Floats) -> Bools:
    """Which values are over twice the largest of their column."""
    return np.asarray(np.abs(values) > 2 * np.fmax.reduce(np.abs(others), initial=0))


def _numbers(table: Table) -> Floats:
    reader = NumberReader(table, list(table.columns))
    columns = [reader.read_each(name, not table.semicolons) for name in table.columns]
    return np.asarray(np.column_stack(columns).clip(-LARGEST, LARGEST))


def _skip(*places: int) -> str:
    listed = ",".join(map(str, places[:12])) + (",…" if len(places) > 12 else "")
    return f"If that is wrong, pass --skip-rows {listed}."
