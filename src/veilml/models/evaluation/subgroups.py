"""Dividing a table's rows by the values of one column."""

from collections.abc import Sequence

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import check_limit
from veilml.tables.parsing.numbers import NumberReader
from veilml.tables.parsing.text import fold, natural_order, quote
from veilml.tables.table import Table, spell

_MOST_SUBGROUPS = 500
# A column of numbers with more distinct values is cut at its quartiles.
_MOST_NUMBERS = 12


def divide(
    table: Table, name: str, missing: Sequence[str], is_category: bool
) -> list[tuple[str | None, Ints]]:
    """Each subgroup's value and row numbers. The rows without a value come last, under None."""
    numbers = NumberReader(table, [name], missing)
    texts, codes = table.distinct(name, missing)
    if not is_category and sum(map(bool, texts)) > _MOST_NUMBERS and numbers.holds_numbers(name):
        values, groups = _ranges(numbers.read(name))
    else:
        values, groups = _categories(texts, codes)
    advice = f"Pass `by` a column with fewer values than {quote(name)}."
    check_limit("subgroups", len(values), _MOST_SUBGROUPS, advice)
    members = (np.flatnonzero(groups == index) for index in range(len(values) + 1))
    return [pair for pair in zip([*values, None], members, strict=True) if len(pair[1])]


def _categories(texts: list[str], codes: Ints) -> tuple[list[str], Ints]:
    """Spellings that a schema takes for one category are one subgroup, under the first of them."""
    spellings = {fold(text): text for text in reversed(texts) if text}
    values = natural_order(list(spellings.values()))
    places = {fold(value): index for index, value in enumerate(values)}
    return values, np.array([places[fold(text)] if text else len(values) for text in texts])[codes]


def _ranges(numbers: Floats) -> tuple[list[str], Ints]:
    """Up to four ranges of about equal size, each named by its least and greatest number."""
    is_known = ~np.isnan(numbers)
    known = numbers[is_known]
    cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower"))
    # If most rows have the greatest number, they are one range and the others another.
    cuts = np.unique(np.minimum(cuts, known[known < known.max()].max(initial=known.min())))
    places = np.searchsorted(cuts, known)
    values = []
    for index in range(places.max() + 1):
        inside = known[places == index]
        low, high = (spell(float(f"{end:.10g}")) for end in (inside.min(), inside.max()))
        values.append(low if low == high else f"{low} to {high}")
    groups = np.full(len(numbers), len(values))
    groups[is_known] = places
    return values, groups
