"""Finding the unchanged columns, and pairs of them, whose values single out most rows.

A row is singled out if nobody else has its value, or its pair of values. Names and headers play no
part here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from veilml.core.arrays import Bools, Floats, Ints
from veilml.publish.anonymity.people import count_people, value_codes
from veilml.tables.parsing.domain import DomainReader
from veilml.tables.parsing.text import as_number, quote
from veilml.tables.table import spell

# In a smaller table, any column may single out rows by chance.
LEAST_ROWS = 20
# Pairs are tried, the most varied first, until so many cells have been counted.
_MOST_CELLS = 20_000_000
_LEAST_PAIRS = 20
_MOST_PAIRS = 3000
_MOST_COLUMNS = 200
# A column with no more values than this is a plain category, such as a ward or a month.
_FEW_VALUES = 20
_MOST_ROWS_OF_A_PERSON = 20
_SAMPLE_ROWS = 500
_SHORT_DIGITS = 4


@dataclass(frozen=True, eq=False)
class Singling:
    """One column, or a pair, that singles out more than half of the rows with a value in it."""

    names: tuple[str, ...]
    is_alone: Bools
    n_filled: int
    # Two measurements single out the rows of almost any table. They are searched last and share
    # one warning, so that they cannot crowd out a name.
    by_measurement: bool

    def __str__(self) -> str:
        names = " with ".join(map(quote, self.names))
        return f"{names} ({self.is_alone.sum():,} of {self.n_filled:,} rows)"


@dataclass(frozen=True, eq=False)
class _Column:
    name: str
    codes: Ints
    is_filled: Bools
    n_filled: int
    n_values: int
    # The number of equally common values that would give as many ties: 1 / Σ fraction².
    variety: float
    is_short_number: bool
    is_measurement: bool

    @property
    def is_name_like(self) -> bool:
        """Many values that are words, dates or long numbers, as names and postcodes are."""
        return self.n_values > _FEW_VALUES and not self.is_short_number


def find_singling(
    reader: DomainReader, names: Sequence[str], people: Ints | None = None
) -> list[Singling]:
    """With `people`, a row is also singled out if only the same person's rows share its value."""
    n_rows = len(reader.table)
    if n_rows < LEAST_ROWS:
        return []
    found = []
    candidates = []
    for name in names:
        column = _read_column(reader, name)
        singling = _singling([column], people, column.is_measurement)
        if singling:
            found.append(singling)
        is_identifier = singling is not None and not column.is_measurement
        if column.n_values > 1 and not is_identifier:
            candidates.append(column)
    return found + list(_pairs(candidates, people, found))


def _pairs(
    columns: list[_Column], people: Ints | None, singles: list[Singling]
) -> Iterator[Singling]:
    """Only the pairs that add a column to those already named."""
    if not columns:
        return
    n_rows = len(columns[0].codes)
    named = {(singling.names[0], singling.by_measurement) for singling in singles}
    columns = sorted(columns, key=lambda column: (column.is_measurement, -column.variety))
    # Each person who is singled out takes a pair of values. Rows per person are taken as even.
    n_people = n_rows if people is None else int(people.max()) + 1
    pairs = [
        pair
        for pair in combinations(columns[:_MOST_COLUMNS], 2)
        if 2 * pair[0].n_values * pair[1].n_values * n_rows > n_people * _most_filled(pair)
    ]
    pairs.sort(key=lambda pair: (_by_measurement(*pair), -pair[0].variety * pair[1].variety))
    budget = int(np.clip(_MOST_CELLS // n_rows, _LEAST_PAIRS, _MOST_PAIRS))
    for pair in pairs:
        by_measurement = _by_measurement(*pair)
        varied = [column for column in pair if column.n_values > _FEW_VALUES] or pair
        if all({(column.name, False), (column.name, by_measurement)} & named for column in varied):
            continue
        if singling := _singling(pair, people, by_measurement):
            named.update((column.name, by_measurement) for column in pair)
            yield singling
        budget -= 1
        if not budget:
            return


def _most_filled(columns: Sequence[_Column]) -> int:
    return max(column.n_filled for column in columns)


def _by_measurement(first: _Column, second: _Column) -> bool:
    """A surname with a year of birth identifies, though the year looks like a measurement."""
    has_measurement = first.is_measurement or second.is_measurement
    return has_measurement and not (first.is_name_like or second.is_name_like)


def _singling(
    columns: Sequence[_Column], people: Ints | None, by_measurement: bool
) -> Singling | None:
    codes = columns[0].codes
    n_values = columns[0].n_values
    is_filled = columns[0].is_filled | columns[-1].is_filled
    if len(columns) == 2:
        codes, values = pd.factorize(
            codes.astype(np.int64) * columns[1].n_values + columns[1].codes
        )
        n_values = len(values)
    if people is None and _pair_stands_for_a_person(columns, n_values):
        people = codes
    is_alone = (count_people(codes, n_values, people) == 1)[codes] & is_filled
    n_filled = int(is_filled.sum())
    if n_filled < LEAST_ROWS or 2 * is_alone.sum() <= n_filled:
        return None
    return Singling(tuple(column.name for column in columns), is_alone, n_filled, by_measurement)


def _pair_stands_for_a_person(columns: Sequence[_Column], n_pairs: int) -> bool:
    """Whether rows that share two name-like values are probably one person's, such as visits.

    That is so if different people would rarely share both, the pairs repeat far more than by
    chance, and neither column follows from the other, as a description follows from its code.
    """
    if len(columns) < 2 or not all(column.is_name_like for column in columns):
        return False
    first, second = columns
    n_rows = len(first.codes)
    n_possible = first.variety * second.variety
    n_pairs_by_chance = -n_possible * np.expm1(-n_rows / n_possible)
    repeats = n_pairs < 0.8 * n_pairs_by_chance and n_rows <= _MOST_ROWS_OF_A_PERSON * n_pairs
    are_separate = n_pairs > 1.1 * max(first.n_values, second.n_values)
    return bool(n_rows < n_possible and repeats and are_separate)


def _read_column(reader: DomainReader, name: str) -> _Column:
    codes, is_filled = value_codes(reader, name)
    fractions = np.bincount(codes) / len(codes)
    texts = sample_cells(reader, name, is_filled)
    numbers = np.array([number for number in map(as_number, texts) if number is not None], float)
    numbers = numbers[np.isfinite(numbers)]
    is_short = 2 * len(numbers) > len(texts) and _are_short(numbers)
    return _Column(
        name,
        codes.astype(np.min_scalar_type(-len(fractions))),
        is_filled,
        n_filled=int(is_filled.sum()),
        n_values=len(fractions),
        variety=1 / float(fractions @ fractions),
        is_short_number=is_short,
        is_measurement=is_short and _look_measured(numbers),
    )


def sample_cells(reader: DomainReader, name: str, is_filled: Bools) -> list[str]:
    """Some of a column's filled cells, from all parts of the table."""
    rows = np.flatnonzero(is_filled)
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _SAMPLE_ROWS), replace=False)
    return list(map(spell, reader.table.columns[name].take(rows).to_pylist()))


def _are_short(numbers: Floats) -> bool:
    """Whether most have four significant digits or fewer, but for the error of a float32."""
    rounded = np.array([float(f"{number:.{_SHORT_DIGITS}g}") for number in numbers])
    return bool(np.isclose(rounded, numbers, rtol=2e-7, atol=0).mean() > 0.5)


def _look_measured(numbers: Floats) -> bool:
    """Measurements have decimals, or else ties and thin ends. Serial numbers have none."""
    if (numbers % 1).any():
        return True
    least, lower, upper, greatest = np.quantile(numbers, [0, 0.25, 0.75, 1])
    has_ties = len(np.unique(numbers)) < 0.98 * len(numbers)
    return bool(has_ties and upper - lower < 0.4 * (greatest - least))
