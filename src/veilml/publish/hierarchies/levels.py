"""The rules that one level of a hierarchy can follow. Each labels a column's distinct values."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import Field

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.publish.hierarchies.labels import ANY, Labeling
from veilml.tables.parsing.domain import Domain
from veilml.tables.parsing.text import positions
from veilml.tables.table import spell


@dataclass(frozen=True)
class Kept:
    type: Literal["kept"] = "kept"

    def label(self, domain: Domain) -> Labeling:
        return Labeling(domain.values, np.arange(len(domain)))


@dataclass(frozen=True)
class Lookup:
    values: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    # For all other values.
    rest: str = ANY
    type: Literal["lookup"] = "lookup"

    def __post_init__(self) -> None:
        if len(self.values) != len(self.labels):
            raise VeilError("each value needs one label")

    def label(self, domain: Domain) -> Labeling:
        found = positions(domain.values, self.values) if self.values else np.full(len(domain), -1)
        used, picks = np.unique(found, return_inverse=True)
        return Labeling.of(
            [self.labels[index] if index >= 0 else self.rest for index in used], picks
        )


@dataclass(frozen=True, eq=False)
class Ranges:
    edges: Floats
    type: Literal["ranges"] = "ranges"

    def __post_init__(self) -> None:
        if self.edges.ndim != 1:
            raise VeilError("the edges of ranges must be a list")

    def label(self, domain: Domain) -> Labeling:
        ranges = (f"[{spell(low)}, {spell(high)})" for low, high in pairwise(self.edges.tolist()))
        texts = [ANY, *ranges, ANY, ""]
        found = np.searchsorted(self.edges, domain.numbers, "right")
        used, picks = np.unique(np.where(np.isnan(domain.numbers), -1, found), return_inverse=True)
        return Labeling.of([texts[index] for index in used], picks)


@dataclass(frozen=True)
class Periods:
    # 0 for days.
    months: Literal[0, 1, 3, 12, 60, 120, 240]
    type: Literal["periods"] = "periods"

    def label(self, domain: Domain) -> Labeling:
        times = np.nan_to_num(domain.numbers).astype(np.int64).astype("datetime64[s]")
        steps = times.astype("datetime64[M]" if self.months else "datetime64[D]").astype(np.int64)
        if self.months:
            steps = (steps + 12 * 1970) // self.months * self.months
        used, picks = np.unique(steps[int(domain.has_gap) :], return_inverse=True)
        texts = [*map(self._spell, used.tolist()), *[""] * domain.has_gap]
        return Labeling(texts, np.append(np.full(int(domain.has_gap), len(used)), picks))

    def _spell(self, step: int) -> str:
        if not self.months:
            return str(np.datetime64(step, "D"))
        year, month = divmod(step, 12)
        short = {1: f"{year}-{month + 1:02}", 3: f"{year}-Q{month // 3 + 1}", 12: f"{year}"}
        return short.get(self.months, f"[{year}, {year + self.months // 12})")


@dataclass(frozen=True)
class Prefixes:
    kept: int
    # Stars fill every label to one length, so that a code's own length stays hidden.
    length: Annotated[int, Field(le=1000)]
    type: Literal["prefixes"] = "prefixes"

    def label(self, domain: Domain) -> Labeling:
        starts = (word.upper()[: self.kept] for word in domain.words)
        return Labeling.of([start and start.ljust(self.length, ANY) for start in starts])


Level: TypeAlias = Annotated[
    Kept | Lookup | Ranges | Periods | Prefixes, Field(discriminator="type")
]
