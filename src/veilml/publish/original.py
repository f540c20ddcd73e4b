"""The table to publish, with each column read as its role needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError, warn
from veilml.core.randomness import Entropy
from veilml.publish import frames
from veilml.publish.config import Request, Roles
from veilml.publish.hierarchies.arx import Hierarchy
from veilml.publish.hierarchies.labels import Labeling
from veilml.publish.perturbation.key import Perturbation
from veilml.tables.parsing.domain import Domain, DomainReader, Kind
from veilml.tables.parsing.text import quote
from veilml.tables.source import cells_of, columns
from veilml.tables.table import Table, is_text


@dataclass(frozen=True, eq=False)
class Original:
    # What `reader` reads.
    source: pd.DataFrame | Table
    reader: DomainReader
    request: Request
    roles: Roles
    # That of the hierarchies' files.
    encoding: str
    # Each row's person, if k counts people.
    people: Ints | None

    @cached_property
    def hierarchies(self) -> dict[str, Hierarchy]:
        found = {}
        for given, lines in self.request.hierarchies.items():
            name = self.reader.table.require(str(given))
            if name not in self.roles.quasi:
                raise VeilError(f"{quote(name)} has a hierarchy, but is not a quasi-identifier.")
            found[name] = Hierarchy.of(lines, name, self.reader.missing, self.encoding)
        return found

    @cached_property
    def quasi(self) -> list[Domain]:
        return [self.reader.read(name, self._kind(name)) for name in self.roles.quasi]

    @cached_property
    def sensitive(self) -> list[Domain]:
        names = (name for name in self.roles.sensitive if name not in self.roles.perturbed)
        return list(map(self.reader.read, names))

    @cached_property
    def numbers(self) -> Floats:
        rows = frames.numbers_of(self.reader, self.roles.perturbed)
        is_empty = np.isnan(rows).all(axis=0)
        if is_empty.any():
            name = self.roles.perturbed[int(is_empty.argmax())]
            raise VeilError(f"The column {quote(name)} is empty. Drop it.")
        return rows

    @cached_property
    def unchanged(self) -> dict[str, Any]:
        """A sensitive value gets one spelling, so that every reader counts as we do."""
        cells: dict[str, Any] = cells_of(self.source, self.reader, self.roles.unchanged)
        for domain in self.sensitive:
            column = self.reader.table.columns[domain.name]
            is_plain = cells[domain.name].nunique(dropna=False) == len(domain)
            if not is_plain and domain.kind == "number" and not domain.has_gap:
                warn(
                    f"{quote(domain.name)} has one number in several spellings, such as 2.5 and "
                    "2.50, which count as one. If they are different codes, pass `categories`."
                )
            if not is_plain or (domain.kind == "date" and is_text(column)):
                cells[domain.name] = Labeling(domain.values, domain.codes).column()
        return cells

    def label(self) -> Domain | None:
        names = columns(self.reader.table, self.request.label)
        if len(names) > 1:
            raise VeilError("`label` is one column.")
        return self.reader.read(names[0], "category") if names else None

    def cells(self, names: Sequence[str]) -> dict[str, Any]:
        return dict(cells_of(self.source, self.reader, names))

    def with_columns(self, *changed: dict[str, Any]) -> pd.DataFrame:
        return frames.assemble(list(self.reader.table.columns), self.unchanged, *changed)

    def moved(
        self, perturbation: Perturbation | None, entropy: Entropy | None
    ) -> dict[str, Floats]:
        if perturbation is None:
            return {}
        return frames.perturbed(
            self.numbers, self.roles.perturbed, perturbation, entropy, self.people
        )

    def _kind(self, name: str) -> Kind | None:
        """A hierarchy lists values as they are spelled, unless all are numbers."""
        if name not in self.hierarchies:
            return None
        is_number = self.hierarchies[name].is_numeric and name not in self.reader.coded
        return "number" if is_number and self.reader.numbers.holds_numbers(name) else "category"
