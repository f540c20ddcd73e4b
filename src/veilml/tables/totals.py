"""Rows of totals, which a spreadsheet's user adds and which are no data.

"Total" can be a category, and a total can be in any language. So a row is left out only if it
stands out from the data and its numbers add up. One that only stands out gets a note.
"""

from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from veilml.core.arrays import Bools, Floats, Ints
from veilml.core.errors import warn
from veilml.tables.numbers import LARGEST, NumberReader
from veilml.tables.table import Table

_SUM = (
    r"(grand |sub-?)?total(s|e|es)?|sums?|(zwischen|gesamt)?summe|gesamt|ergebnis|somme|suma"
    r"|soma|totaal|razem|toplam|итого|всего|合计|总计|合計|小计|小計|합계"
)
_MEAN = r"mean|average|avg\.?|mittelwert|durchschnitt|moyenne|media|média|среднее|平均"
_STATISTIC = r"sd|std\.?( ?dev\.?)?|standard deviation|median|min(imum)?|max(imum)?|count"
_ANY = f"{_SUM}|{_MEAN}|{_STATISTIC}"
# With fewer values, a row without a name could be their sum by chance.
_FEWEST_UNNAMED = 8
_PREVIEW_ROWS, _MOST_SUSPECTS = 20, 5000


def without_totals(table: Table) -> Table:
    if len(table) < 3:
        return table
    rows = np.arange(len(table))
    preview = _numbers(table.keep(rows < _PREVIEW_ROWS))
    gaps = np.isnan(preview).sum(axis=0)
    texts = [name for at, name in enumerate(table.columns) if at < 2 or gaps[at]]
    named = _named(table, texts, rf"(^|\s)({_ANY}):?$|^({_SUM})[\s:]")
    if named.all() or not (named.any() or _an_end_could_be_a_sum(table)):
        return table
    bare = _named(table, texts, f"^({_ANY}):?$")
    values, is_footer = _numbers(table), rows > np.flatnonzero(~named)[-1]
    ends = np.isin(rows, np.flatnonzero(~named)[[0, -1]])
    plain = ~named & ~ends if len(table) > named.sum() + 2 else ~named
    gappy = _has_unusual_gaps(table, plain)
    low, high = np.fmin.reduce(values[plain]), np.fmax.reduce(values[plain])
    beyond = ((values < low) | (values > high)).any(axis=1)
    # A word that ordinary rows have too is a category, or part of one.
    ordinary = named & ~gappy & ~beyond & ~(is_footer & bare)
    stands_out = gappy if ordinary.sum() > 2 else gappy | beyond | bare & is_footer
    could_sum = _mostly(values, abs(values) >= 0.99 * abs(np.nansum(values[plain], axis=0)))
    suspects = named & stands_out | ends & beyond & could_sum
    if suspects.sum() > min(_MOST_SUSPECTS, 2 * len(table) / 3):
        return table
    means = _named(table, texts, rf"(^|\s)({_MEAN}):?$")
    found = _adding_up(values, suspects, named, means, gappy)
    if found[is_footer].any():
        found |= is_footer & _named(table, texts, f"^({_STATISTIC}):?$")
    if found.any():
        warn(f"{_first(table, found)} holds totals. {found.sum():,} such row(s) are left out.")
    if (kept := suspects & ~found).any():
        warn(
            f"{_first(table, kept)} looks like a total, but its numbers do not prove that. "
            f"{kept.sum():,} such row(s) are read as data. If they are none, remove them."
        )
    return table.keep(~found) if found.any() else table


def _adding_up(values: Floats, suspects: Bools, named: Bools, means: Bools, gappy: Bools) -> Bools:
    """Each is tried against all rows, and against the groups above and below it."""
    places, found = np.flatnonzero(suspects), np.zeros(len(values), dtype=bool)
    whole = _summary(values[~suspects])
    groups = [_summary(values[a + 1 : b]) for a, b in pairwise([-1, *places, len(values)])]
    for at, row in enumerate(places):
        own = values[row]
        for sums, counts in (whole, *groups[at : at + 2]) if named[row] else (whole,):
            # The shown values may be rounded.
            is_mean = abs(own - sums / counts.clip(1)) <= np.fmax(2e-3 * abs(own), _rounding(own))
            is_sum = np.isclose(own, sums, rtol=1e-3, atol=0)
            fewest = (1 if gappy[row] else 2) if named[row] else _FEWEST_UNNAMED
            agrees = (is_mean if means[row] else is_sum) & (counts >= fewest)
            filled = np.isfinite(own) & (own != 0)
            if gappy[row]:  # Beside its sums, a total may have means and counts.
                found[row] |= agrees.any() and _mostly(own, agrees | is_mean | (own == counts))
            else:  # It is filled in like data, so every number must agree.
                found[row] |= agrees[filled].all() and filled.sum() > (means | ~named)[row]
    return found


def _summary(values: Floats) -> tuple[Floats, Ints]:
    return np.nansum(values, axis=0), np.isfinite(values).sum(axis=0)


def _rounding(row: Floats) -> Floats:
    return np.select([row.round(at) == row for at in range(3)], [0.5, 0.05, 0.005], 0.0)


def _has_unusual_gaps(table: Table, plain: Bools) -> Bools:
    empty = (np.asarray(pc.equal(cells, "")) for cells in table.columns.values())
    return np.asarray(np.any([own & (own[plain].mean() < 0.1) for own in empty], axis=0))


def _named(table: Table, names: list[str], pattern: str) -> Bools:
    found = (pc.match_substring_regex(table.columns[name], f"(?i){pattern}") for name in names)
    return np.asarray(np.any(list(map(np.asarray, found)), axis=0))


def _numbers(table: Table) -> Floats:
    reader = NumberReader(table, list(table.columns))
    values = np.column_stack([reader.read_each(own, not table.semicolons) for own in reader.names])
    return np.asarray(values.clip(-LARGEST, LARGEST))


def _an_end_could_be_a_sum(table: Table) -> bool:
    """From a few rows, so that an ordinary table is not parsed twice."""
    rows = np.arange(len(table))
    values = _numbers(table.keep((rows < _PREVIEW_ROWS) | (rows == rows[-1])))
    ends, between = values[[0, -1]], np.nansum(values[1:-1], axis=0)
    return bool(_mostly(ends, abs(ends) >= 0.99 * abs(between)).any())


def _mostly(rows: Floats, agrees: Bools) -> Bools:
    filled = np.isfinite(rows) & (rows != 0)
    return np.asarray(filled.any(axis=-1) & (2 * (agrees & filled).sum(-1) >= filled.sum(-1)))


def _first(table: Table, rows: Bools) -> str:
    return f"{table.name}, {table.place_word} {table.places[rows.argmax()]}"
