"""Which row of a job is which row of the table. Scoring needs that, and no attack is told."""

import numpy as np
import pandas as pd

from veilml.audit.scoring.truth import Labeled
from veilml.core.arrays import Floats, Ints


def unmasked_and_true(sent: Labeled, mask: Floats, true_rows: Floats) -> tuple[Floats, Floats]:
    """A job's rows without their linear mask, and the true rows less their class's mean."""
    true = pd.DataFrame(true_rows)
    centered = (true - true.groupby(sent.labels).transform("mean")).to_numpy()
    unmasked = np.asarray(np.linalg.solve(mask, sent.rows.T).T, np.float64)
    return unmasked[:, : centered.shape[1]], centered


def match_rows(masked: Labeled, table: Labeled, is_gaussian: bool) -> Ints | None:
    """A job's order without its key. None if the job has noise, or is of another table.

    The masked columns span the true ones, so each row keeps its leverage in that span.
    """
    rows = table.rows - table.rows.mean(axis=0)
    lifted = np.column_stack([rows, np.vecdot(rows, rows)]) if is_gaussian else rows
    if len(masked) != len(table):
        return None
    ranks = []
    bases = []
    for values, labels in ((masked.rows, masked.labels), (lifted, table.labels)):
        basis, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
        basis = basis[:, sizes > 1e-9 * sizes[0]]
        leverage = np.vecdot(basis, basis)
        marks = leverage + basis @ (basis.T @ (np.sqrt(leverage) + np.pi * labels))
        ranks.append(np.lexsort([marks, labels]))
        bases.append(basis)
    order = ranks[1][np.argsort(ranks[0])]
    true_basis = bases[1][order]
    masked_basis = bases[0]
    if masked_basis.shape[1] + 2 >= len(table):  # With as many columns as rows, any order fits.
        return None
    fits = np.linalg.norm(true_basis - masked_basis @ (masked_basis.T @ true_basis)) < 1e-5
    return order if fits and (masked.labels == table.labels[order]).all() else None
