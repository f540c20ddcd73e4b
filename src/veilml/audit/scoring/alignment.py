"""Which row of a job is which row of the table. Scoring needs that, and no attack is told."""

import numpy as np
import pandas as pd

from veilml.audit.attacks.solvers.margins import split_margins, standardised_rows
from veilml.audit.attacks.solvers.percentiles import ranks
from veilml.audit.attacks.views import RaspView
from veilml.audit.clock import Clock
from veilml.audit.scoring.truth import Labelled, Truth
from veilml.audit.targets.model import view_of_job
from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.outsource.key import AnyKey, BoostKey
from veilml.provider.methods.kinds import AnyJob
from veilml.provider.methods.svm.messages import SvmJob


def job_order(job: AnyJob, truth: Truth, key: AnyKey | None) -> Ints | None:
    table, width = truth.table, job.rows.shape[1]
    width -= job.kernel.lifted_width(0) if isinstance(job, SvmJob) else 2
    if table.rows.shape != (len(job.rows), width):
        raise VeilError(
            f"The job has {len(job.rows):,} rows of {width:,} features, but the table gives "
            f"{len(table):,} of {table.rows.shape[1]:,}. Pass the table that was masked, with the "
            "job's key (--key) or the options that `veilml mask` got."
        )
    view, sent, true = view_of_job(job, truth.codebook), job.rows, table.rows
    if isinstance(view, RaspView) and view.order_preserving:
        sent, true = ranks(standardised_rows(view, Clock.of(1e9))), ranks(true)
    elif isinstance(view, RaspView):
        sent = split_margins(view)[0]
    # Matching also serves a table whose rows were sorted anew since.
    matched = match_rows(Labelled(sent, job.labels), Labelled(true, table.labels), view.is_gaussian)
    if matched is None and key and _follows_key(job, key, table):
        return key.order
    return matched


def _follows_key(job: AnyJob, key: AnyKey, table: Labelled) -> bool:
    """Whether the unmasked rows rise and fall with the table's, within each class."""
    if (table.labels[key.order] != job.labels).any():
        return False
    true = pd.DataFrame(table.rows[key.order])
    true = (true - true.groupby(job.labels).transform("mean")).to_numpy()
    sent = np.linalg.solve(key.mask, job.rows.T).T[:, : true.shape[1]]
    if isinstance(key, BoostKey):  # It standardises the columns, and may bend them.
        sent, true = (side / (side.std(axis=0) + 1e-9) for side in (sent, true))
        return bool(np.vdot(sent, true) > 4 * np.sqrt(true.size))
    return bool(np.vdot(sent, true) > 0.5 * np.vdot(true, true))


def match_rows(masked: Labelled, table: Labelled, is_gaussian: bool) -> Ints | None:
    """A job's order without its key. None if the job has noise, or is of another table.

    The masked columns span the true ones, so each row keeps its leverage in that span.
    """
    rows = table.rows - table.rows.mean(axis=0)
    lifted = np.column_stack([rows, np.vecdot(rows, rows)]) if is_gaussian else rows
    if len(masked) != len(table):
        return None
    ranks, bases = [], []
    for values, labels in ((masked.rows, masked.labels), (lifted, table.labels)):
        basis, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
        basis = basis[:, sizes > 1e-9 * sizes[0]]
        leverage = np.vecdot(basis, basis)
        marks = leverage + basis @ (basis.T @ (np.sqrt(leverage) + np.pi * labels))
        ranks.append(np.lexsort([marks, labels]))
        bases.append(basis)
    order = ranks[1][np.argsort(ranks[0])]
    ours, theirs = bases[1][order], bases[0]
    # With as many columns as rows, any order would fit.
    fits = np.linalg.norm(ours - theirs @ (theirs.T @ ours)) < 1e-5 and theirs.shape[1] + 2 < len(
        table
    )
    return order if fits and (masked.labels == table.labels[order]).all() else None
