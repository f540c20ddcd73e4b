"""The collector's side of a table: its columns of reports, and its classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from veilml.collect.intervals.evidence import Evidence
from veilml.collect.mechanisms.mechanism import Mechanism, NumberMechanism, ResponseMechanism
from veilml.collect.reconstruction.bins import MAX_BINS, MIN_VALUES, edges_for
from veilml.collect.reconstruction.problem import Problem, ReconstructionSettings, counted
from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError, check_limit, warn
from veilml.tables.parsing.numbers import NumberReader
from veilml.tables.parsing.text import fold, natural_order, positions, quote
from veilml.tables.schema.learn import MAX_CLASSES
from veilml.tables.table import Table


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or the places of categories, with NaN if missing. No mechanism: in the clear."""

    name: str
    values: Floats
    mechanism: Mechanism | None
    categories: tuple[str, ...] | None = None

    @classmethod
    def read(cls, sources: Sequence[NumberReader], name: str, mechanism: Mechanism | None) -> Self:
        """From one table or several. Only a column in the clear is told apart by its cells."""
        if isinstance(mechanism, ResponseMechanism):
            codes = [category_codes(reader.table, name, mechanism, (), True) for reader in sources]
            return cls(
                name, np.concatenate(codes, dtype=np.float64), mechanism, mechanism.categories
            )
        if mechanism or all(reader.holds_numbers(reader.table.require(name)) for reader in sources):
            values = [reader.read(reader.table.require(name)) for reader in sources]
            return cls(name, np.concatenate(values), mechanism)
        return cls.of_words(sources, name, MAX_BINS)

    @classmethod
    def of_words(cls, sources: Sequence[NumberReader], name: str, most: int) -> Self:
        parts = [
            reader.table.distinct(reader.table.require(name), reader.missing) for reader in sources
        ]
        spelled = {fold(word): word for words, _ in parts[::-1] for word in words[::-1] if word}
        check_limit(f"values in the column {quote(name)}", len(spelled), most, "Is it an ID?")
        names = natural_order(list(spelled.values()))
        codes = np.concatenate([positions(words, names)[rows] for words, rows in parts])
        return cls(name, np.where(codes < 0, np.nan, codes), None, tuple(names))

    @property
    def title(self) -> str:
        return f"Column {quote(self.name)}"

    def problem(self, settings: ReconstructionSettings) -> Problem:
        values = self.values[~np.isnan(self.values)]
        if gaps := len(self.values) - len(values):
            warn(f"{self.title}: {gaps:,} missing value(s) are left out.")
        if self.mechanism:
            return Problem.of(values, self.mechanism, settings, self.title)
        if not len(values):
            raise VeilError(f"{self.title} is empty.")
        if self.categories:
            edges = np.arange(-0.5, len(self.categories))
        else:
            edges = edges_for(values, None, settings.bins, self.title)
        return Problem.in_the_clear(edges, settings, self.categories)

    def evidence(self, classes: "Classes | None" = None, code: int = 0) -> Evidence:
        """For all rows, or for the class with this code."""
        n_categories = len(self.categories or ())
        used = ~np.isnan(self.values)
        if classes and classes.mechanism:
            used &= classes.codes >= 0
            in_class = classes.codes[used] == code
            return Evidence.of_class(self.values[used], in_class, classes.mechanism, n_categories)
        if classes:
            used &= classes.codes == code
        return Evidence.of(np.sort(self.values[used]), n_categories)

    def counts(self, problem: Problem, classes: "Classes | None" = None) -> Floats:
        """By class, or as one row for all."""
        filled = ~np.isnan(self.values)
        if classes is None:
            return counted(self.values[filled], problem.cuts)[None]
        by_class = (
            self.values[filled & (classes.codes == code)] for code in range(len(classes.names))
        )
        return classes.unmixed(np.array([counted(values, problem.cuts) for values in by_class]))


@dataclass(frozen=True, eq=False)
class Classes:
    names: tuple[str, ...]
    # Each row's label as it was reported, or −1.
    codes: Ints
    mechanism: ResponseMechanism | None = None

    @classmethod
    def read(cls, sources: Sequence[NumberReader], label: str, mechanism: Mechanism | None) -> Self:
        if isinstance(mechanism, NumberMechanism):
            raise VeilError(f"The label {quote(label)} was randomized as a number, not as classes.")
        if mechanism:
            column = Column.read(sources, label, mechanism)
        else:
            column = Column.of_words(sources, label, MAX_CLASSES)
        if gaps := np.isnan(column.values).sum():
            warn(f"{gaps:,} row(s) have no {quote(label)}, and are left out.")
        if len(column.categories or ()) < 2:
            raise VeilError(f"The label {quote(label)} has one class only. Two are needed.")
        codes = np.nan_to_num(column.values, nan=-1).astype(np.int64)
        return cls(column.categories or (), codes, mechanism)

    @cached_property
    def sizes(self) -> Floats:
        """Estimated, if the labels are randomized."""
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))
        sizes = np.linalg.solve(self.mechanism.matrix, counts) if self.mechanism else counts
        return np.asarray(sizes.clip(0), np.float64)

    def unmixed(self, counts: Floats) -> Floats:
        """From counts by reported class to counts by true class.

        Undoing the label's noise adds variance, so they shrink to as many as would have it.
        """
        if self.mechanism is None:
            return counts
        inverse = np.linalg.inv(self.mechanism.matrix)
        found = inverse @ counts
        variances = inverse**2 @ counts.sum(axis=1)
        worth = found.sum(axis=1).clip(0) ** 2 / variances
        found = found.clip(0)
        return np.asarray(found * (worth / found.sum(axis=1).clip(1e-9))[:, None])


def category_codes(
    table: Table, name: str, mechanism: ResponseMechanism, missing: Sequence[str], are_reports: bool
) -> Ints:
    words, codes = table.distinct(table.require(name), missing)
    return mechanism.codes(words, f"{table.name}, column {quote(name)}", are_reports)[codes]


def number_reader(
    table: Table, columns: Mapping[str, Mechanism | None], missing: Sequence[str]
) -> NumberReader:
    """Each table has its own decimal mark, which its number columns decide."""
    if table.indexed is not None:
        raise VeilError(f"{table.name} is a LIBSVM file. This needs a table with named columns.")
    found = {table.require(name): mechanism for name, mechanism in columns.items()}
    numeric = [
        name for name, mechanism in found.items() if not isinstance(mechanism, ResponseMechanism)
    ]
    return NumberReader(table, numeric, missing)


def per_class(column: Column, problem: Problem, classes: Classes) -> list[Floats | None]:
    """Each class's counts, or None with a note if they are too few to reconstruct from."""
    found: list[Floats | None] = []
    for name, counts in zip(classes.names, column.counts(problem, classes), strict=True):
        is_enough = counts.sum() >= (MIN_VALUES if column.mechanism else 1)
        if not is_enough:
            warn(f"{column.title}: the class {quote(name)} has too few values to learn from.")
        found.append(counts if is_enough else None)
    return found
