"""The schema: fixed at training, stored with the model, and never guessed again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import ConfigDict, Field, with_config

from veilml.core.errors import VeilError
from veilml.tables.parsing.text import quote

# A misspelt key in a schema file must not pass for an absent one.
_STRICT_KEYS = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


@with_config(_STRICT_KEYS)
@dataclass(frozen=True)
class Number:
    """One feature: `low` to `high` becomes −1 to 1, and a missing value counts as `fill`."""

    name: str
    low: float
    high: float
    fill: float
    type: Literal["number"] = "number"

    def __post_init__(self) -> None:
        if not np.isfinite([self.low, self.high, self.fill]).all() or self.low > self.high:
            raise VeilError("low, high and fill must be finite, and low at most high")

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def scale(self) -> float:
        return 2 / (self.high - self.low) if self.high > self.low else 0.0

    @property
    def features(self) -> list[str]:
        return [self.name]


@with_config(_STRICT_KEYS)
@dataclass(frozen=True)
class Category:
    """A 0/1 feature for each category ("" is missing), and with `other` one for all the rest."""

    name: str
    categories: tuple[str, ...]
    other: bool = False
    type: Literal["category"] = "category"

    def __post_init__(self) -> None:
        _check_distinct("categories", self.categories, 1)

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={value}" for value in self.categories + ("(other)",) * self.other]


Column: TypeAlias = Annotated[Number | Category, Field(discriminator="type")]


@with_config(_STRICT_KEYS)
@dataclass(frozen=True)
class Schema:
    label: str
    # Spelled as the training file had them.
    classes: tuple[str, ...]
    columns: tuple[Column, ...]
    # Words that mean no value, besides the empty cell.
    missing: tuple[str, ...] = ()
    # A learned schema tells something of the data; a declared one is public knowledge.
    source: Literal["learned", "declared"] = "learned"

    def __post_init__(self) -> None:
        _check_distinct("classes", self.classes, 2)
        _check_distinct("columns", self.names, 1)
        if self.label in self.names:
            raise VeilError(f"the label {quote(self.label)} cannot also be one of the columns")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @property
    def is_indexed(self) -> bool:
        """Whether the columns are numbers named by their index, as a LIBSVM file's are."""
        return all(isinstance(c, Number) and c.name.isdecimal() for c in self.columns)

    def also_missing(self, words: Sequence[str]) -> Self:
        return replace(self, missing=(*self.missing, *words))

    def reveals(self) -> tuple[str, ...]:
        """What a file that holds this schema tells, for its guarantee."""
        if self.source == "declared":
            return ("The schema, which was declared and not learned from the rows.",)
        return (
            "The schema, learned from the rows: column and class names, each number column's "
            "rounded range and median, and the categories that 10 or more rows have. A bound that "
            "is a round number already, as small whole numbers are, is one row's exact value.",
        )


def _check_distinct(what: str, values: Sequence[str], least: int) -> None:
    if len(values) < least or len(set(values)) < len(values):
        raise VeilError(f"{what} must list {least} or more, each once")
