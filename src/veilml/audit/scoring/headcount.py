"""How many people each equivalence class of a published table holds.

The published table has no column of people. With the key, each row's person is known. Without it,
the original's rows are placed under the labels that cover them, which is exact if a class gets as
many rows as it has.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from veilml.audit.clock import Clock
from veilml.core.arrays import Bools, Ints
from veilml.publish.anonymity.groups import classes_of
from veilml.publish.anonymity.people import count_people
from veilml.publish.disclosure.derived_columns import read_clue
from veilml.publish.hierarchies.automatic import OTHER, PERIODS
from veilml.publish.hierarchies.labels import ANY
from veilml.publish.hierarchies.levels import Periods
from veilml.tables.parsing.domain import Domain, DomainReader
from veilml.tables.parsing.text import as_number, fold, positions

_RANGE = re.compile(r"\[(\S+), (\S+?)([\])])")
# As hierarchies often name their ranges.
_SPAN = re.compile(r"(\d+) ?[-–] ?(\d+)")
_MOST_KEPT_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class KnownPeople:
    """Each published row's person."""

    people: Ints

    def bounds(self, classes: Ints) -> tuple[Ints, Ints]:
        counts = count_people(classes, int(classes.max()) + 1, self.people)
        return counts, counts


@dataclass(frozen=True, eq=False)
class CountedByLabels:
    # By published row: its class's rows, the most people that it can have, and whether it has them.
    sizes: Ints
    ceilings: Ints
    is_exact: Bools
    most_rows_of_a_person: int

    def bounds(self, classes: Ints) -> tuple[Ints, Ints]:
        """The fewest and the most people in each class. These may be parts of the counted ones."""
        _, rows, sizes = np.unique(classes, return_index=True, return_counts=True)
        most = np.minimum(sizes, self.ceilings[rows])
        is_exact = self.is_exact[rows] & (self.sizes[rows] == sizes)
        return np.where(is_exact, most, -(-sizes // self.most_rows_of_a_person)), most


Headcount: TypeAlias = KnownPeople | CountedByLabels


def count_by_labels(
    published: DomainReader,
    original: DomainReader,
    quasi: Sequence[str],
    people: Ints,
    clock: Clock,
) -> CountedByLabels:
    """`people` has the person of each of the original's rows."""
    labels = sorted((published.read(name, "category") for name in quasi), key=len)
    covers = [
        _Cover(read_clue(original, original.table.require(column.name)), column)
        for column in labels
    ]
    columns = ((column.codes, len(column)) for column in labels)
    classes, n_classes = classes_of(columns, len(published.table))
    _, first_rows, sizes = np.unique(classes, return_index=True, return_counts=True)
    ceilings = sizes.copy()
    is_exact = np.zeros(n_classes, bool)
    for row, covered in _covered_rows(covers, first_rows, np.arange(len(people))):
        if clock.is_up:
            break
        number = classes[row]
        # With fewer rows than the class has, a label was misread, and nothing is learned.
        if len(covered) >= sizes[number]:
            ceilings[number] = min(sizes[number], len(pd.unique(people[covered])))
            is_exact[number] = len(covered) == sizes[number]
    most_rows = int(np.bincount(people).max())
    return CountedByLabels(sizes[classes], ceilings[classes], is_exact[classes], most_rows)


def _covered_rows(
    covers: Sequence["_Cover"], published_rows: Ints, original_rows: Ints
) -> Iterator[tuple[int, Ints]]:
    """Each published row, with the original rows that all its labels cover."""
    if not covers:
        yield int(published_rows[0]), original_rows
        return
    cover = covers[0]
    labels = cover.labels.codes[published_rows]
    codes = cover.domain.codes[original_rows]
    order = np.argsort(labels, kind="stable")
    for same in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        is_covered = cover.values_under(cover.labels.words[labels[same[0]]])[codes]
        yield from _covered_rows(covers[1:], published_rows[same], original_rows[is_covered])


@dataclass(frozen=True, eq=False)
class _Cover:
    """Reads one column's labels, as the publishing methods write them."""

    domain: Domain
    labels: Domain

    def values_under(self, label: str) -> Bools:
        """A label that cannot be read, such as a name from a hierarchy, may cover any value."""
        if label not in self._known:
            if len(self._known) * len(self.domain) > _MOST_KEPT_CELLS:
                self._known.clear()
            self._known[label] = self._read(label)
        return self._known[label]

    def _read(self, label: str) -> Bools:
        codes = np.arange(len(self.domain))
        if label == ANY:
            return codes >= 0
        if (code := self._codes.get(label, self._codes.get(fold(label)))) is not None:
            return np.asarray(codes == code)
        if label == OTHER:
            return positions(self.domain.values, self.labels.words) < 0
        if label.startswith("{") and label.endswith("}"):
            members = f", {label[1:-1]}, "
            return np.array(
                [f", {value or '(empty)'}, " in members for value in self.domain.values]
            )
        if label.endswith(ANY):
            prefix = label.rstrip(ANY).upper()
            return np.asarray(self._upper_case.str.startswith(prefix))
        if label in self._periods:
            picks, pick = self._periods[label]
            return np.asarray(picks == pick)
        in_range = self._in_range(label) if self.domain.is_ordered else None
        return codes >= 0 if in_range is None else in_range

    def _in_range(self, label: str) -> Bools | None:
        has_gap = label.endswith(" or empty")
        label = label.removesuffix(" or empty")
        match = _RANGE.fullmatch(label) or _SPAN.fullmatch(label)
        low, high = map(self._number, match.group(1, 2) if match else (label, label))
        if low is None or high is None:
            return None
        numbers = self.domain.numbers
        is_below = numbers < high if label.endswith(")") else numbers <= high
        return np.asarray(((low <= numbers) & is_below) | (np.isnan(numbers) & has_gap))

    def _number(self, text: str) -> float | None:
        if (code := self._codes.get(text)) is not None:
            return float(self.domain.numbers[code])
        number = as_number(text) if self.domain.kind == "number" else None
        return None if number is None else float(number)

    @cached_property
    def _known(self) -> dict[str, Bools]:
        return {}

    @cached_property
    def _codes(self) -> dict[object, int]:
        """By value, as it is spelled and folded. An exact spelling wins."""
        numbered = list(enumerate(self.domain.values))
        folded: dict[object, int] = {fold(value): code for code, value in numbered}
        return folded | {value: code for code, value in numbered}

    @cached_property
    def _upper_case(self) -> pd.Series:
        return pd.Series(self.domain.values, dtype="str").str.upper()

    @cached_property
    def _periods(self) -> dict[str, tuple[Ints, int]]:
        """By label of a period: each value's period at that level, and the label's own."""
        found: dict[str, tuple[Ints, int]] = {}
        for months in PERIODS if self.domain.kind == "date" else ():
            texts, picks = Periods(months).label(self.domain)
            found |= {text: (picks, pick) for pick, text in enumerate(texts)}
        return found
