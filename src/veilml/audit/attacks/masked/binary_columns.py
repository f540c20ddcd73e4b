"""Goal: the yes/no and category columns. Knows: the job.

The masked columns span the true ones. So a true yes/no column is a vector of two values in that
span, which turns of thresholding and projecting find from a good start.
"""

import numpy as np

from veilml.audit.attacks.attack import Attack, Columns, DoesNotApply, Given, Knowledge
from veilml.audit.attacks.solvers.unfold import split_product
from veilml.audit.attacks.views import JobView
from veilml.audit.clock import Clock
from veilml.core.arrays import Bools, Floats

_MOST_ROWS = 4000
_STARTS = 400


def recover(view: JobView, given: Given, clock: Clock) -> Columns:
    if not (view.codebook.plain or view.codebook).two_valued.any():
        raise DoesNotApply("The table has no category or yes/no column.")
    points, rng = split_product(view)[0], np.random.default_rng(0)
    sample = points[:_MOST_ROWS] - points[:_MOST_ROWS].mean(axis=0)
    basis, values, back = np.linalg.svd(sample, full_matrices=False)
    kept = values > 1e-9 * values[0]
    basis, back = basis[:, kept], back[kept].T / values[kept]
    # A row that stands out points toward its own rare categories.
    outliers = basis[np.argsort(-np.vecdot(basis, basis))[:_STARTS]].T
    marks = _settle(basis, basis @ np.hstack([outliers, _flat_directions(basis, rng)]), clock)
    for _ in range(3 if marks.size else 0):
        # Categories of one column come out merged, and the parts of two merges are finer.
        first, second = (marks[:, rng.integers(marks.shape[1], size=_STARTS)] for _ in range(2))
        parts = 1.0 * (first & (second ^ (rng.random(_STARTS) < 0.5)))
        more = _settle(basis, basis @ (basis.T @ parts), clock)
        marks = _distinct(np.hstack([marks, more]))
    directions = back @ (basis.T @ marks)
    cuts = _cuts(sample @ directions, marks)
    return Columns((points - points[:_MOST_ROWS].mean(axis=0)) @ directions > cuts)


def _flat_directions(basis: Floats, rng: np.random.Generator) -> Floats:
    """Toward the least fourth moment, which an even yes/no column has; or the greatest third."""
    white = basis * np.sqrt(len(basis))
    axes = rng.normal(size=(basis.shape[1], _STARTS))
    half = _STARTS // 2
    for _ in range(25):
        axes /= np.linalg.norm(axes, axis=0)
        values = white @ axes
        values[:, :half] = np.tanh(3 * values[:, :half])
        values[:, half:] = values[:, half:].clip(0, 3) ** 2
        axes = white.T @ values / len(white) - 0.5 * axes * (np.arange(_STARTS) < half)
    return axes


def _settle(basis: Floats, values: Floats, clock: Clock) -> Bools:
    values = values * np.where((values * values * values).sum(axis=0) < 0, -1, 1)
    marks = np.hstack([values > 0, values > values.max(axis=0) / 2])
    for _ in range(20):
        clock.check()
        marks = _distinct(marks)
        values = basis @ (basis.T @ marks)
        marks = values > _cuts(values, marks)
    marks = _distinct(marks)
    explained = np.square(basis.T @ marks).sum(axis=0) / (len(marks) * marks.var(axis=0))
    return np.asarray(marks[:, np.argsort(-explained)[: min(_STARTS, np.sum(explained > 0.7))]])


def _cuts(values: Floats, marks: Bools) -> Floats:
    """Halfway between the two groups' means."""
    ones, total = marks.sum(axis=0), (values * marks).sum(axis=0)
    return np.asarray((total / ones + (values.sum(axis=0) - total) / (len(marks) - ones)) / 2)


def _distinct(marks: Bools) -> Bools:
    """With the rarer value as yes, and without constant columns."""
    marks = marks ^ (2 * marks.sum(axis=0) > len(marks))
    tags = np.random.default_rng(0).integers(1 << 32, size=len(marks)).astype(np.float64) @ marks
    return np.asarray(marks[:, np.unique(tags, return_index=True)[1][int((tags == 0).any()) :]])


ATTACK = Attack(
    "binary_columns",
    "Yes/no and category columns",
    JobView,
    Knowledge.NOTHING,
    recover,
    "The provider can read these columns, and a public count often gives their names. Leave "
    "sensitive ones out (`drop`). Small noise does not hide them.",
    needs_encoding=False,
)
