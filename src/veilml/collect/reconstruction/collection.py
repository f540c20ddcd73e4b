"""Tables of reports from one site or several, as the collector opens them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from veilml.collect import guarantees
from veilml.collect.reconstruction.density import Density
from veilml.collect.reconstruction.problem import ReconstructionSettings
from veilml.collect.reconstruction.reports import Classes, Column, number_reader, per_class
from veilml.collect.reconstruction.sites import Site, agreed_mechanisms
from veilml.collect.table_randomizer import with_names
from veilml.core.errors import VeilError, warn
from veilml.core.guarantee import Guarantee
from veilml.tables.io.dialect import Dialect
from veilml.tables.parsing.text import fold_name, quote_some
from veilml.tables.source import columns as named_columns

# The name under which a column's distribution over all classes is listed.
ALL = ""


@dataclass(frozen=True, eq=False)
class Collection:
    columns: list[Column]
    label: str | None
    classes: Classes | None
    guarantee: Guarantee

    @classmethod
    def read(
        cls,
        sites: Sequence[Site],
        randomizer: Any,
        dialect: Dialect,
        chosen: Sequence[str],
        label: str | None,
        missing: Sequence[str],
    ) -> Self:
        """`chosen` names the columns to take, if not all that were randomized."""
        mechanisms = agreed_mechanisms(sites, randomizer)
        expect = list(filter(None, [*mechanisms, *chosen, label]))
        tables = [site.read(dialect, expect) for site in sites]
        names = named_columns(tables[0], chosen)
        mechanisms = with_names(mechanisms, names)
        known = {fold_name(name): mechanism for name, mechanism in mechanisms.items()}
        label = label and tables[0].require(label)
        taken = {
            name: known.get(fold_name(name))
            for name in names or mechanisms
            if fold_name(name) != fold_name(label or "")
        }
        if not taken:
            raise VeilError("There is no randomized column but the label.")
        if clear := [name for name, mechanism in taken.items() if mechanism is None]:
            warn(f"No randomizer names {quote_some(clear)}, so they count as true values.")
        # Columns in the clear come as they were typed, and must not set the reports' decimal mark.
        randomized = {name: mechanism for name, mechanism in taken.items() if mechanism}
        sources = [number_reader(table, randomized, missing) for table in tables]
        as_typed = [number_reader(table, dict.fromkeys(clear), missing) for table in tables]
        classes = Classes.read(sources, label, known.get(fold_name(label))) if label else None
        spelled = next(
            (name for name in mechanisms if fold_name(name) == fold_name(label or "")), label
        )
        columns = [
            Column.read(sources if mechanism else as_typed, name, mechanism)
            for name, mechanism in taken.items()
        ]
        # What the sites sent in the clear is so, whether or not it is used here.
        for statement in filter(None, (site.statement for site in sites)):
            spelled = spelled or statement.label
            clear += filter(None, (*statement.clear, statement.label))
        told = [name for name in dict.fromkeys(clear) if name not in (spelled, *mechanisms)]
        return cls(columns, label, classes, guarantees.of_table(mechanisms, spelled, told))

    def densities(self, settings: ReconstructionSettings) -> dict[str, dict[str, Density]]:
        """By column, and then by class if there is a label."""
        found = {}
        for column in self.columns:
            problem = column.problem(settings)
            if self.classes:
                names = self.classes.names
                by_class = per_class(column, problem, self.classes)
            else:
                names = (ALL,)
                by_class = [column.counts(problem)[0]]
            found[column.name] = {
                name: problem.density(counts, self.guarantee, column.evidence(self.classes, code))
                for code, (name, counts) in enumerate(zip(names, by_class, strict=True))
                if counts is not None
            }
        if not any(found.values()):
            raise VeilError("No class has enough values to reconstruct from.")
        return found
