"""The rows that no server gets. The protocol does not notice cheating, so they test the model."""

from typing import Any

import numpy as np
from scipy.special import rel_entr

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError, collecting_warnings
from veilml.learn.folds import MAX_FOLDS, assign_folds
from veilml.learn.metrics import positive_classes
from veilml.provider.methods.shares.plan import LEAST_ROWS, Plan

# A tenth of the rows is held back, within these limits, and never over a quarter.
_LEAST_HELD_BACK, _MOST_HELD_BACK = 20, 1000
# A model is refused if its loss on them exceeds the reported one by this fraction of a wrong row's
# loss, and the log of the likelihood ratio for a true difference exceeds this.
_ALLOWED_LOSS = 0.0125
_ALLOWED_EVIDENCE = 7.0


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
    # A row that is surely in the wrong class costs 4 in one score, or in two of several.
    wrong_row = min(4.0, 8 / plan.n_scores)
    rates = np.minimum([loss / wrong_row, reported / wrong_row + _ALLOWED_LOSS], 1)
    sizes = np.array([len(labels), plan.n_scored_rows])
    if rates[0] > rates[1] and _evidence(rates, sizes) > _ALLOWED_EVIDENCE:
        raise VeilError(
            f"The servers report a loss of {reported:.2f}, but the model has {loss:.2f} on the "
            f"{len(labels):,} rows that were held back. One of them may have cheated, so no model "
            "was made. Do not just run it again at the same servers: one that cheats can learn "
            "about the rows from which of its attempts are refused."
        )


def _evidence(rates: Floats, sizes: Ints) -> float:
    """The log of the likelihood ratio that two samples of 0s and 1s have different means.

    Losses between the two extremes vary less, so this errs toward accepting. Unlike a count of
    standard errors, it holds for a few rows too.
    """
    pooled = np.average(rates, weights=sizes)
    return float(sizes @ (rel_entr(rates, pooled) + rel_entr(1 - rates, 1 - pooled)))
