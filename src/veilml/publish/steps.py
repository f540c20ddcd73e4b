"""The steps of publishing, in order, for Python and the command alike."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import LeakWarning, VeilError, warn
from veilml.core.files import real_path
from veilml.core.randomness import Entropy
from veilml.publish import frames, guarantees
from veilml.publish.anonymity.generalize import Generalised, criteria_for, generalise
from veilml.publish.anonymity.people import read_people, repeated_index
from veilml.publish.anonymity.verification import Diversity, check_table
from veilml.publish.config import Request, Roles
from veilml.publish.disclosure import remarks
from veilml.publish.disclosure.exposure import exposure_of
from veilml.publish.hierarchies.arx import Hierarchy
from veilml.publish.hierarchies.labels import Labelling
from veilml.publish.perturbation.key import Perturbation, TableKey
from veilml.publish.perturbation.perturber import Perturber
from veilml.publish.recoding import Recoding
from veilml.publish.result import Published
from veilml.publish.statement import Statement
from veilml.publish.utility import classifiers
from veilml.publish.utility.report import make_report
from veilml.tables.parsing.domain import Domain, DomainReader, Kind
from veilml.tables.parsing.text import quote, quote_some
from veilml.tables.source import cells_of, columns
from veilml.tables.table import is_text


def publish(
    source: Any,
    reader: DomainReader,
    request: Request,
    perturber: Perturber,
    encoding: str = "utf-8",
) -> Published:
    """`source` is what the reader reads. `encoding` is that of the hierarchies' files."""
    roles = request.roles_in(reader)
    group = request.group_in(reader.table)
    people = None if group is None else read_people(reader, group)
    entropy = Entropy()
    n_rows = len(reader.table)
    original = _Original(source, reader, request, roles, encoding, people)
    label = original.label()
    perturbation = perturber.draw(original.numbers) if roles.perturbed else None
    done = Generalised(np.ones(n_rows, bool))
    if roles.quasi or original.hierarchies:
        criteria = criteria_for(request, original.sensitive, people)
        done = generalise(original.quasi, original.hierarchies, criteria, request)
    labelled = {name: own.column() for name, own in zip(roles.quasi, done.by_row, strict=True)}
    moved = original.moved(perturbation, entropy)
    whole = original.with_columns(labelled, moved)
    order = np.flatnonzero(done.kept)[entropy.permutation(int(done.kept.sum()))]
    table = frames.take_rows(whole, order)

    published_people = None if people is None else people[order]
    n_people = None if published_people is None else len(pd.unique(published_people))
    sizes = pd.DataFrame({"rows": [n_rows], "people": [n_people or n_rows]})
    diversity: dict[str, Diversity] = {}
    if roles.quasi:
        is_ordered = request.t_distance != "equal"
        ordered = [each.name for each in original.sensitive if each.is_ordered and is_ordered]
        sizes, diversity = check_table(table, request, roles, ordered, n_rows, published_people)
    reveals = _tell_user(original, done, perturbation)

    statement = Statement(
        entropy.token(),
        guarantees.table_guarantee(request, roles, group, perturbation, reveals),
        roles,
        int(request.k) if roles.quasi else None,
        perturbation.method if perturbation else None,
        tuple(reader.missing),
        group=group,
    )
    method = request.method if roles.quasi else "perturbation"
    recoding = Recoding(
        *(statement.table_id, method, roles, tuple(reader.table.columns)),
        *(done.labels, done.rules, done.tree),
        *(statement.missing, tuple(reader.coded), reader.date_format),
    )
    scores = _compare(original, label, whole, moved, perturbation, done, recoding) if label else []
    files = [path for path in request.hierarchies.values() if isinstance(path, str | os.PathLike)]
    return Published(
        frames.with_own_names(table, source),
        make_report(done, sizes, diversity, scores, n_people),
        recoding,
        TableKey(statement.table_id, order, perturbation),
        statement,
        tuple(map(real_path, files)),
    )


@dataclass(frozen=True, eq=False)
class _Original:
    """The table's columns, each read as its role needs."""

    source: Any
    reader: DomainReader
    request: Request
    roles: Roles
    encoding: str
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
        for at in np.flatnonzero(np.isnan(rows).all(axis=0)):
            raise VeilError(f"The column {quote(self.roles.perturbed[at])} is empty. Drop it.")
        return rows

    @cached_property
    def unchanged(self) -> dict[str, Any]:
        """A sensitive value gets one spelling, so that every reader counts as we do."""
        cells: dict[str, Any] = cells_of(self.source, self.reader, self.roles.unchanged)
        for domain in self.sensitive:
            own = self.reader.table.columns[domain.name]
            is_plain = cells[domain.name].nunique(dropna=False) == len(domain)
            if not is_plain and domain.kind == "number" and not domain.has_gap:
                warn(
                    f"{quote(domain.name)} has one number in several spellings, such as 2.5 and "
                    "2.50, which count as one. If they are different codes, pass --category."
                )
            if not is_plain or (domain.kind == "date" and is_text(own)):
                cells[domain.name] = Labelling(domain.values, domain.codes).column()
        return cells

    def label(self) -> Domain | None:
        names = columns(self.reader.table, self.request.label)
        if len(names) > 1:
            raise VeilError("The label is one column.")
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


def _tell_user(
    original: _Original, done: Generalised, perturbation: Perturbation | None
) -> list[str]:
    """Warn of what undoes the protection, and return what the guarantee must say of it."""
    reader, request, roles, people = (
        original.reader,
        original.request,
        original.roles,
        original.people,
    )
    leaks = list(remarks.weak_settings(request, roles, perturbation))
    if people is None:
        leaks += remarks.repeated_people(reader, roles)
        leaks += repeated_index(original.source)
    leaks += remarks.given_away(reader, roles, original.quasi, done)
    leaks += remarks.empty_sensitive(original.sensitive, request)

    kept = columns(reader.table, request.keep)
    if not done.kept.all():
        reader = replace(reader, table=reader.table.keep(done.kept))
        people = None if people is None else people[done.kept]
    exposure = exposure_of(reader, roles, kept, people)
    for text in exposure.leak_warnings + leaks:
        warn(text, LeakWarning)
    for text in remarks.lost_to_gaps(original.quasi, done, request):
        warn(text)
    asked = (*columns(reader.table, request.drop), request.group_in(reader.table))
    if unasked := [name for name in roles.dropped if name not in asked]:
        warn(f"Dropped as direct identifiers: {quote_some(unasked)}. --keep would publish them.")
    return leaks + exposure.reveals


def _compare(
    original: _Original,
    label: Domain,
    whole: pd.DataFrame,
    moved: dict[str, Floats],
    perturbation: Perturbation | None,
    done: Generalised,
    recoding: Recoding,
) -> list[classifiers.Score]:
    roles = original.roles
    quasi = {d.name: Labelling(d.values, d.codes).column() for d in original.quasi}
    stages = {classifiers.ORIGINAL: original.with_columns(quasi, original.cells(roles.perturbed))}
    if roles.quasi and perturbation:
        stages["perturbed"] = original.with_columns(quasi, moved)
    stages[classifiers.PUBLISHED] = whole
    clear = original.with_columns(quasi, original.moved(perturbation, None))
    rows = classifiers.sample_rows(label, 50 * whole.shape[1])

    def sampled(frame: pd.DataFrame) -> pd.DataFrame:
        return frames.take_rows(frame.drop(columns=label.name), rows)

    stages = {name: sampled(frame) for name, frame in stages.items()}
    people = None if original.people is None else original.people[rows]
    return classifiers.compare(
        stages, sampled(clear), label.codes[rows], done.kept[rows], recoding, people
    )
