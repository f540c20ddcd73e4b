"""A column as its distinct values in order, and which one each row has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from veilml.core.arrays import Floats, Ints
from veilml.tables.parsing.dates import follow_pattern, holds_dates, read_dates, spell_dates
from veilml.tables.parsing.numbers import NumberReader
from veilml.tables.parsing.text import fold_word, natural_order, positions
from veilml.tables.table import Table, is_text, spell

# A code, such as a postcode or a diagnosis, is a category whose first characters mean most.
Kind: TypeAlias = Literal["number", "date", "code", "category"]
ORDERED = ("number", "date")
_CODE = re.compile(r"(?=.*\d)(?!.*[^\W\d_]{4})\w[\w .\-]{1,11}")
# The fraction of words such as "unknown" that a column of codes may have.
_STRAYS = 0.2


@dataclass(frozen=True, eq=False)
class Domain:
    """The empty cell is a value too, and comes first."""

    name: str
    kind: Kind
    codes: Ints
    # One of the two. Dates are seconds, and the empty cell is NaN.
    numbers: Floats = field(default_factory=lambda: np.empty(0))
    words: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers) + len(self.words)

    @property
    def is_ordered(self) -> bool:
        return self.kind in ORDERED

    @property
    def has_gap(self) -> bool:
        return bool(np.isnan(self.numbers[:1]).any()) or self.words[:1] == ("",)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self))

    @cached_property
    def values(self) -> list[str]:
        return self.spell(np.arange(len(self)))

    def spelled_as(self, words: Sequence[str]) -> "Domain":
        """With these spellings for the categories that they name."""
        pairs = zip(self.words, positions(self.words, words).tolist(), strict=True)
        return replace(
            self, words=tuple(word if index < 0 else words[index] for word, index in pairs)
        )

    def spell(self, codes: Ints) -> list[str]:
        if not self.is_ordered:
            return [self.words[code] for code in codes.tolist()]
        numbers = np.nan_to_num(self.numbers[codes])
        texts = spell_dates(numbers) if self.kind == "date" else map(spell, numbers.tolist())
        kept = (~np.isnan(self.numbers[codes])).tolist()
        return [text if is_value else "" for text, is_value in zip(texts, kept, strict=True)]


@dataclass(frozen=True, eq=False)
class DomainReader:
    table: Table
    missing: Sequence[str] = ()
    # Columns whose numbers are codes.
    coded: Sequence[str] = ()
    date_format: str | None = None

    @cached_property
    def numbers(self) -> NumberReader:
        names = [name for name in self.table.columns if name not in self.coded]
        return NumberReader(self.table, names, self.missing)

    def read(self, name: str, kind: Kind | None = None) -> Domain:
        """Without a kind, the cells decide. Spellings that differ in case or spacing are one."""
        is_free = kind is None and name not in self.coded
        if is_free and self.date_format:
            starts = list(map(spell, self.table.columns[name][:1000].to_pylist()))
            if follow_pattern(starts, self.date_format):
                return self.read(name, "date")
        if kind == "number" or (is_free and not is_text(self.table.columns[name])):
            return _ordered(name, "number", self.numbers.read(name))
        if is_free and self.numbers.holds_numbers(name) and not self._starts_with_dates(name):
            return _ordered(name, "number", self.numbers.read(name))
        values, codes = self.table.distinct(name, self.missing)
        if kind == "date" or (is_free and holds_dates(values)):
            seconds = read_dates(
                values,
                self.date_format,
                lambda index: self.table.where(int(np.argmax(codes == index)), name),
            )
            return _ordered(name, "date", seconds[codes])
        return _categories(name, kind, values, codes)

    def _starts_with_dates(self, name: str) -> bool:
        """Such as 01.02.2024, which is also like a number."""
        return holds_dates(self.table.columns[name][:1000].to_pylist())


def _ordered(name: str, kind: Kind, cells: Floats) -> Domain:
    codes, numbers = pd.factorize(cells + 0.0, sort=True)
    if (codes < 0).any():
        return Domain(name, kind, codes + 1, np.append(np.nan, numbers))
    return Domain(name, kind, codes, numbers)


def _categories(name: str, kind: Kind | None, values: list[str], codes: Ints) -> Domain:
    # As codes, 250.1 and 250.10 are two diagnoses.
    folded = list(map(fold_word, values))
    counts = np.bincount(codes)
    usual: dict[str, str] = {}
    for index in np.argsort(-counts, kind="stable").tolist():
        usual.setdefault(folded[index], values[index])
    words = sorted(natural_order(list(usual.values())), key=bool)
    places = {word: index for index, word in enumerate(words)}
    strays = [index for index, value in enumerate(values) if value and not _CODE.fullmatch(value)]
    fraction = max(len(strays) / len(words), counts[strays].sum() / len(codes)) if strays else 0
    are_codes = len(words) > 2 and fraction <= _STRAYS
    codes = np.array([places[usual[key]] for key in folded], np.int64)[codes]
    return Domain(name, kind or ("code" if are_codes else "category"), codes, words=tuple(words))
