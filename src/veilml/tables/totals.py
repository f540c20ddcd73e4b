"""Rows of totals, which a spreadsheet's user adds and which are no data."""

import numpy as np
import pyarrow.compute as pc

from veilml.core.arrays import Bools, Floats
from veilml.core.errors import warn
from veilml.tables.numbers import NumberReader
from veilml.tables.table import Table

_SUM = (
    r"(?i)(^|\s)((sub-?)?total(s|e|es)?|sums?|(zwischen|gesamt)?summe|gesamt|ergebnis|somme|suma"
    r"|soma|totaal|razem|toplam|итого|всего|合计|总计|合計|小计|小計|합계):?$|^total\s"
)
_MEAN = r"(?i)^(mean|average|mittelwert|durchschnitt|moyenne|media|média|среднее|平均):?$"
# With fewer values, a row could be their sum by chance: if it is called a total, and if not.
_FEWEST, _FEWEST_UNNAMED = 2, 8
_PREVIEW_ROWS, _MOST_NAMED = 20, 1000


def without_totals(table: Table) -> Table:
    """Arithmetic decides, since "total" can be a category, and a total can be in any language."""
    if len(table) <= _FEWEST:
        return table
    sums, means = _named(table, _SUM), _named(table, _MEAN)
    if np.count_nonzero(sums | means) > min(_MOST_NAMED, len(table) / 2):
        sums[:] = means[:] = False
    suspects = sums | means
    suspects[-1] |= _last_could_be_a_sum(table)
    if not suspects.any():
        return table
    values = _numbers(table)
    data = np.nan_to_num(values) * ~suspects[:, None]
    found, start = np.zeros(len(table), dtype=bool), 0
    for row in np.flatnonzero(suspects):
        if means[row]:
            found[row] = not means[:row].any() and _is_mean(values[row], values[~suspects])
        else:
            fewest = _FEWEST if sums[row] else _FEWEST_UNNAMED
            found[row] = any(_is_sum(values[row], part, fewest) for part in (data[start:row], data))
        start = int(row) if found[row] else start
    if found.any():
        warn(
            f"{table.name}, {table.place_word} {table.places[found.argmax()]} holds totals. "
            f"{found.sum():,} such row(s) are left out."
        )
    elif sums[-1] and sums.sum() == 1:
        warn(
            f"{table.name}, {table.place_word} {table.places[-1]} is called a total, but its "
            "numbers are no sums, so it is read as data. If it is none, remove it."
        )
    return table.keep(~found) if found.any() else table


def _named(table: Table, pattern: str) -> Bools:
    found = np.zeros(len(table), dtype=bool)
    for cells in list(table.columns.values())[:2]:
        found |= np.asarray(pc.match_substring_regex(cells, pattern))
    return found


def _numbers(table: Table) -> Floats:
    reader = NumberReader(table, list(table.columns))
    return np.column_stack([reader.read_each(name, not table.semicolons) for name in reader.names])


def _last_could_be_a_sum(table: Table) -> bool:
    """From a few rows, so that an ordinary table is not parsed twice."""
    rows = np.arange(len(table))
    values = _numbers(table.keep((rows < _PREVIEW_ROWS) | (rows == rows[-1])))
    with np.errstate(all="ignore"):
        return _mostly(values[-1], abs(values[-1]) >= 0.99 * abs(np.nansum(values[:-1], axis=0)))


def _is_sum(row: Floats, above: Floats, fewest: int) -> bool:
    # The shown values may each be rounded.
    with np.errstate(all="ignore"):
        agrees = np.isclose(row, above.sum(axis=0), rtol=1e-3, atol=0)
    return _mostly(row, agrees & (np.count_nonzero(above, axis=0) >= fewest))


def _is_mean(row: Floats, data: Floats) -> bool:
    with np.errstate(all="ignore"):
        mean = np.nansum(data, axis=0) / np.isfinite(data).sum(axis=0)
        return _mostly(row, np.isclose(row, mean, rtol=2e-3, atol=0))


def _mostly(row: Floats, agrees: Bools) -> bool:
    filled = np.isfinite(row) & (row != 0)
    return bool(filled.any() and 2 * agrees[filled].sum() >= filled.sum())
