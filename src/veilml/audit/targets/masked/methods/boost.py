"""A PerturBoost job."""

import numpy as np

from veilml.audit.attacks.solvers.margins import split_margins, standardized_rows
from veilml.audit.attacks.solvers.percentiles import ranks
from veilml.audit.attacks.views import Codebook, RaspView
from veilml.audit.clock import Clock
from veilml.audit.mitigations import Retraining
from veilml.audit.scoring.alignment import match_rows, unmasked_and_true
from veilml.audit.scoring.truth import Labeled, Truth
from veilml.audit.targets.masked.methods import MaskedMethod
from veilml.core.arrays import Ints
from veilml.outsource.boost.estimator import PerturBoostClassifier
from veilml.outsource.key import BoostKey
from veilml.provider.methods.boost import BoostJob

# RASP appends a constant and a random number to each row.
_ADDED_COLUMNS = 2


def shape(job: BoostJob) -> tuple[int, int]:
    return len(job.rows), job.rows.shape[1] - _ADDED_COLUMNS


def view(job: BoostJob, book: Codebook) -> RaspView:
    return RaspView(
        book,
        job.rows,
        job.queries.normals,
        job.labels,
        is_gaussian=False,
        base=job.base,
        order_preserving=job.order_preserving,
    )


def order(job: BoostJob, truth: Truth, key: BoostKey | None) -> Ints | None:
    seen = view(job, truth.codebook)
    table = truth.table
    if job.order_preserving:
        sent = ranks(standardized_rows(seen, Clock.of(1e9)))
        true = ranks(table.rows)
    else:
        sent = split_margins(seen)[0]
        true = table.rows
    matched = match_rows(Labeled(sent, job.labels), Labeled(true, table.labels), False)
    if matched is None and key and _follows_key(Labeled(job.rows, job.labels), key, table):
        return key.order
    return matched


def _follows_key(sent: Labeled, key: BoostKey, table: Labeled) -> bool:
    """Whether the unmasked rows rise and fall with the table's, within each class."""
    if (table.labels[key.order] != sent.labels).any():
        return False
    sides = unmasked_and_true(sent, key.mask, table.rows[key.order])
    # RASP standardizes the columns, and may bend them, so only their correlation is telling.
    unmasked, true = (side / (side.std(axis=0) + 1e-9) for side in sides)
    return bool(np.vdot(unmasked, true) > 4 * np.sqrt(true.size))


def retraining(job: BoostJob) -> Retraining:
    def build(n_features: int, noise: float) -> PerturBoostClassifier:
        return PerturBoostClassifier(job.base, cv=3, noise=noise, random_state=0)

    return Retraining("PerturBoost", build, mask_options={"method": "boost", "base": job.base})


METHOD = MaskedMethod(BoostJob, shape, view, order, retraining)
