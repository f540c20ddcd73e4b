"""The rows that no server gets. The protocol does not notice cheating, so they test the model."""

from typing import Any

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError, collecting_warnings
from veilml.learn.folds import MAX_FOLDS, assign_folds
from veilml.learn.metrics import positive_classes
from veilml.provider.methods.shares.plan import LEAST_ROWS, Plan

# A tenth of the rows is held back, within these limits, and never over a quarter.
_LEAST_HELD_BACK, _MOST_HELD_BACK = 20, 1000
# A model is refused if its loss on them exceeds the reported one by this much, plus this many
# standard errors.
_ALLOWED_LOSS, _ALLOWED_ERRORS = 0.05, 4


def hold_back(labels: Ints, groups: Any, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The rows to train on, and the others. Each class has its part, and no group is split."""
    if len(labels) < 2 * LEAST_ROWS:
        raise VeilError(
            f"Training on shares needs {2 * LEAST_ROWS} rows or more, not {len(labels)}."
        )
    wanted = np.clip(len(labels) // 10, _LEAST_HELD_BACK, _MOST_HELD_BACK)
    with collecting_warnings():  # They are about cross-validation, which this is not.
        folds = assign_folds(int(np.clip(len(labels) // wanted, 4, MAX_FOLDS)), labels, groups, rng)
    # The rarest classes and the largest groups are dealt first, so the last fold spares them.
    is_held_back = folds == folds.max()
    return np.flatnonzero(~is_held_back), np.flatnonzero(is_held_back)


def check_held_back(scores: Floats, labels: Ints, plan: Plan, reported: float) -> None:
    """Refuse a model whose loss on these rows is far above the one that the servers report."""
    signs = np.where(labels[:, None] == np.array(positive_classes(plan.n_classes)), 1.0, -1.0)
    loss = float(np.square(1 - (signs * scores).clip(-1, 1)).mean())
    # A row's loss lies between 0 and 4, and in practice its variance is under twice its mean.
    variance = 2 * (reported + _ALLOWED_LOSS) * (1 / len(labels) + 1 / plan.n_scored_rows)
    if loss > reported + _ALLOWED_LOSS + _ALLOWED_ERRORS * np.sqrt(variance):
        raise VeilError(
            f"The servers report a loss of {reported:.2f}, but the model has {loss:.2f} on the "
            f"{len(labels):,} rows that were held back. One of them may have cheated, so no model "
            "was made. Do not just run it again at the same servers: one that cheats can learn "
            "about the rows from which of its attempts are refused."
        )
