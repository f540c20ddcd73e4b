"""A published table's perturbed columns, and their true values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from veilml.audit.attacks import attacks_for
from veilml.audit.attacks.views import NoisyView, RotatedView
from veilml.audit.clock import Clock
from veilml.audit.findings import Finding
from veilml.audit.scoring.alignment import match_rows
from veilml.audit.scoring.trials import Trials, Wording
from veilml.audit.scoring.truth import Labeled, Truth
from veilml.audit.targets.published.table import PublishedTable, original_places
from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError
from veilml.publish.config import Roles
from veilml.publish.frames import numbers_of
from veilml.tables.parsing.domain import DomainReader

_LEAST_ROWS = 10
_WORDING = Wording(
    subject="The perturbed columns",
    unmatched=(
        "The published rows could not be matched to the original's, so this was not scored in "
        "full. Pass the key of the published table (`key`)."
    ),
    advice=(
        "Perturbation does not keep these columns from a reader who attacks them. Generalize them "
        "(`quasi`), drop them, or raise `noise` and audit again."
    ),
)
# The perturbations that keep each column apart, and those that mix the columns. None stands for
# another tool's table, which may be either.
_KEEPS_COLUMNS = (None, "noise", "condensation")
_MIXES_COLUMNS = (None, "geometric", "rotation", "projection")


@dataclass(frozen=True, eq=False)
class PerturbedColumns:
    views: Sequence[NoisyView | RotatedView]
    truth: Truth

    @classmethod
    def of(
        cls, subject: PublishedTable, published: DomainReader, original: DomainReader, roles: Roles
    ) -> Self:
        method = subject.statement.perturbation if subject.statement else None
        if method not in _KEEPS_COLUMNS + _MIXES_COLUMNS:
            raise VeilError(f"The audit has no attacks on the perturbation {method!r}.")
        names = list(roles.perturbed)
        if method == "projection":
            names = [name for name in published.table.columns if not original.table.find(name)]
        seen = _filled(numbers_of(published, [published.table.require(name) for name in names]))
        true = numbers_of(original, [original.table.require(name) for name in roles.perturbed])
        deviations = np.nanstd(true, axis=0)
        true = _filled(true)
        if len(seen) < _LEAST_ROWS:
            raise VeilError(f"The audit of perturbed columns needs {_LEAST_ROWS} rows or more.")
        order = _order(subject, (published, original), roles, seen, true)
        if order is not None:
            seen = seen[order >= 0]
            true = true[order[order >= 0]]
            order = np.arange(len(true))
        truth = Truth(_unlabeled(true), None, list(roles.perturbed), order=order)
        book = replace(truth.codebook, spread=deviations)
        views: list[NoisyView | RotatedView] = []
        if method in _KEEPS_COLUMNS:
            views.append(NoisyView(book, seen))
        if method in _MIXES_COLUMNS:
            views.append(RotatedView(book, seen, seen[:0], np.zeros(len(seen), np.int64), False))
        return cls(views, truth)

    def findings(
        self, most_known: int, clock: Clock, rng: np.random.Generator
    ) -> Iterator[Finding]:
        runs = [(view, attack) for view in self.views for attack in attacks_for(view)]
        for index, (view, attack) in enumerate(runs):
            trials = Trials(view, self.truth, most_known, rng, _WORDING)
            yield from trials.findings(attack, clock.part(1 / (len(runs) - index)))


def _order(
    subject: PublishedTable,
    readers: tuple[DomainReader, DomainReader],
    roles: Roles,
    seen: Floats,
    true: Floats,
) -> Ints | None:
    """Each published row's place in the original, or −1. Only scoring is told."""
    order = original_places(subject, *readers, roles)
    if subject.key or np.sum(order >= 0) >= max(_LEAST_ROWS, len(order) / 2):
        return np.asarray(order)
    return match_rows(_unlabeled(seen), _unlabeled(true), False)


def _filled(rows: Floats) -> Floats:
    return np.where(np.isnan(rows), np.nan_to_num(np.nanmean(rows, axis=0)), rows)


def _unlabeled(rows: Floats) -> Labeled:
    return Labeled(rows, np.zeros(len(rows), np.int64))
