"""Running the recoveries on a published table's perturbed columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from veilml.audit.attacks.masked import known_rows, located_rows, percentiles
from veilml.audit.attacks.table import denoising
from veilml.audit.attacks.views import NoisyView, RotatedView
from veilml.audit.clock import Clock
from veilml.audit.findings import Finding
from veilml.audit.scoring.alignment import match_rows
from veilml.audit.scoring.trials import UNMATCHED, Trials
from veilml.audit.scoring.truth import Labelled, Truth
from veilml.audit.targets.published import PublishedTable, original_places
from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError
from veilml.publish.config import Roles
from veilml.publish.frames import numbers_of
from veilml.tables.parsing.domain import DomainReader

# Above this, finding rows by their distances alone is slow, and `located_rows` stands for it.
_MOST_TO_SEARCH, _LEAST_ROWS = 5000, 10
_ADVICE = (
    "Perturbation does not keep these columns from a reader who tries. Generalise them (--quasi), "
    "drop them, or raise --noise and audit again."
)
_UNMATCHED = (
    "The published rows could not be matched to the original's, so this was not scored in full. "
    "Pass the key that `veilml publish --key` wrote."
)


def perturbed_findings(
    subject: PublishedTable,
    readers: tuple[DomainReader, DomainReader],
    roles: Roles,
    most_known: int,
    clock: Clock,
    rng: np.random.Generator,
) -> Iterator[Finding]:
    (published, original), method = readers, subject.statement and subject.statement.perturbation
    names = list(roles.perturbed)
    if method == "projection":
        names = [name for name in published.table.columns if not original.table.find(name)]
    seen = _filled(numbers_of(published, [published.table.require(name) for name in names]))
    true = numbers_of(original, [original.table.require(name) for name in roles.perturbed])
    spread, true = np.nanstd(true, axis=0), _filled(true)
    if len(seen) < _LEAST_ROWS:
        raise VeilError(f"The audit of perturbed columns needs {_LEAST_ROWS} rows or more.")
    order = _order(subject, readers, roles, seen, true)
    if order is not None:
        seen, true = seen[order >= 0], true[order[order >= 0]]
    truth = Truth(_unlabelled(true), None, list(roles.perturbed))
    truth = truth if order is None else replace(truth, order=np.arange(len(true)))
    book, runs = replace(truth.codebook, spread=spread), []
    if method not in ("noise", "condensation"):
        rotated = RotatedView(book, seen, seen[:0], np.zeros(len(seen), np.int64), False)
        modules = [located_rows, percentiles, *[known_rows] * (len(seen) <= _MOST_TO_SEARCH)]
        runs += [(Trials(rotated, truth, most_known, rng), each.ATTACK) for each in modules]
    if method in (None, "noise", "condensation"):
        runs.insert(0, (Trials(NoisyView(book, seen), truth, most_known, rng), denoising.ATTACK))
    for at, (trials, recovery) in enumerate(runs):
        title = recovery.title.replace("The table", "The perturbed columns")
        own = replace(recovery, title=title, advice=_ADVICE)
        for finding in trials.findings(own, clock.part(1 / (len(runs) - at))):
            yield replace(finding, note=finding.note.replace(UNMATCHED, _UNMATCHED))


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
    return match_rows(_unlabelled(seen), _unlabelled(true), False)


def _filled(rows: Floats) -> Floats:
    return np.where(np.isnan(rows), np.nan_to_num(np.nanmean(rows, axis=0)), rows)


def _unlabelled(rows: Floats) -> Labelled:
    return Labelled(rows, np.zeros(len(rows), np.int64))
