"""Tables of reports from one site or several, as the collector opens them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from veilml.collect import guarantees
from veilml.collect.mechanisms.mechanism import Mechanism
from veilml.collect.mechanisms.randomizer_file import ANY_COLUMN, mechanisms_of, read_randomizers
from veilml.collect.mechanisms.respond import Statement
from veilml.collect.reconstruction.density import Density
from veilml.collect.reconstruction.problem import ReconstructionSettings
from veilml.collect.reconstruction.reports import Classes, Column, number_reader, per_class
from veilml.core.errors import VeilError, warn
from veilml.core.guarantee import Guarantee
from veilml.tables.io.read import Dialect, read_table
from veilml.tables.io.sidecar import path_beside
from veilml.tables.parsing.text import fold_name, quote, quote_some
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
        paths: Sequence[Path],
        randomizer: Path | None,
        dialect: Dialect,
        chosen: Sequence[str],
        label: str | None,
        missing: Sequence[str],
    ) -> Self:
        """`chosen` names the columns to take, if not all that were randomised."""
        statements = {path: own for path in paths if (own := Statement.beside(path))}
        copies = len({own.sha256 for own in statements.values()}) < len(statements)
        if copies or len({path.resolve() for path in paths}) < len(paths):
            raise VeilError("A table is given twice, and its rows would count twice.")
        mechanisms = _agreed(paths, statements, randomizer)
        expect = [*mechanisms, *chosen, label or ""]
        tables = [read_table(path, dialect, list(filter(None, expect))) for path in paths]
        names = named_columns(tables[0], chosen)
        mechanisms = with_names(mechanisms, names)
        known = {fold_name(name): each for name, each in mechanisms.items()}
        label = label and tables[0].require(label)
        taken = {
            name: known.get(fold_name(name))
            for name in names or mechanisms
            if fold_name(name) != fold_name(label or "")
        }
        if not taken:
            raise VeilError("There is no randomised column but the label.")
        if clear := [name for name, each in taken.items() if each is None]:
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
        spelled = spelled or next((own.label for own in statements.values() if own.label), None)
        clear += [name for own in statements.values() for name in (*own.clear, own.label) if name]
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


def with_names(mechanisms: dict[str, Mechanism], names: Sequence[str]) -> dict[str, Mechanism]:
    """A file that `Randomizer.save` wrote serves any column."""
    if ANY_COLUMN not in mechanisms:
        return mechanisms
    if not names:
        raise VeilError("The randomizer file names no column. Pass --columns.")
    return dict.fromkeys(names, mechanisms[ANY_COLUMN])


def _agreed(
    paths: Sequence[Path], statements: dict[Path, Statement], randomizer: Path | None
) -> dict[str, Mechanism]:
    """Rows may have been added to a table since, so its checksum is not held against it."""
    stated = {
        path: mechanisms_of(own.columns, path_beside(path)) for path, own in statements.items()
    }
    if randomizer is None and (bare := [path for path in paths if path not in stated]):
        read_table(bare[0])
        raise VeilError(
            f"Pass --randomizer, since no {path_beside(bare[0]).name} says how it was randomised."
        )
    source = randomizer or paths[0]
    agreed = read_randomizers(randomizer) if randomizer else stated[source]
    for path, own in stated.items():
        ours = with_names(agreed, list(own))
        for name in (name for name in (*ours, *own) if ours.get(name) != own.get(name)):
            raise VeilError(
                f"{path} and {source} differ in how {quote(name)} is randomised. All sites must "
                "use one randomizer file."
            )
    return next(iter(stated.values()), agreed)
