"""A masked or geometric SVM job."""

from functools import partial

import numpy as np

from veilml.audit.attacks.views import Codebook, JobView
from veilml.audit.mitigations import Retraining, kernel_svm
from veilml.audit.scoring.alignment import match_rows, unmasked_and_true
from veilml.audit.scoring.truth import Labeled, Truth
from veilml.audit.targets.masked.methods import MaskedMethod
from veilml.core.arrays import Ints
from veilml.outsource.key import SvmKey
from veilml.provider.methods.svm.messages import SvmJob


def shape(job: SvmJob) -> tuple[int, int]:
    return len(job.rows), job.rows.shape[1] - job.kernel.lifted_width(0)


def view(job: SvmJob, book: Codebook) -> JobView:
    return JobView(
        book,
        job.rows,
        job.landmarks,
        job.labels,
        is_gaussian=job.kernel.name == "rbf",
        is_geometric=job.method == "geometric",
        landmarks_as_rows=job.adaptive.landmarks_as_rows if job.adaptive else None,
    )


def order(job: SvmJob, truth: Truth, key: SvmKey | None) -> Ints | None:
    sent = Labeled(job.rows, job.labels)
    # Matching comes first, because it also serves a table that was sorted anew since.
    matched = match_rows(sent, truth.table, job.kernel.name == "rbf")
    if matched is None and key and _follows_key(sent, key, truth.table):
        return key.order
    return matched


def _follows_key(sent: Labeled, key: SvmKey, table: Labeled) -> bool:
    """Whether the unmasked rows rise and fall with the table's, within each class."""
    if (table.labels[key.order] != sent.labels).any():
        return False
    unmasked, true = unmasked_and_true(sent, key.mask, table.rows[key.order])
    return bool(np.vdot(unmasked, true) > 0.5 * np.vdot(true, true))


def retraining(job: SvmJob) -> Retraining:
    mask_options = {"method": "geometric"} if job.method == "geometric" else {}
    return Retraining(build=partial(kernel_svm, kernel=job.kernel.name), mask_options=mask_options)


def may_be_encoded(job: SvmJob) -> bool:
    return job.adaptive is not None


METHOD = MaskedMethod(SvmJob, shape, view, order, retraining, may_be_encoded)
