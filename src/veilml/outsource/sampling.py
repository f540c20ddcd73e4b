"""Checking a provider's scores on a random sample of the rows."""

import numpy as np

from veilml.core.arrays import Floats, Matrix
from veilml.core.errors import VeilError
from veilml.core.randomness import Entropy
from veilml.models.model import Scorer

# So many rows of each request are scored here too. They catch a provider that gets a tenth of the
# rows wrong with a probability of 96%.
CHECKED_ROWS = 32
WRONG_SCORES = (
    "The provider's scores differ from those worked out here for a sample of the rows, so "
    "none are used. Predict on this machine, or with another provider."
)


def check_sample(scorer: Scorer, rows: Matrix, scores: Floats, slack: float) -> None:
    some = (len(scores) * Entropy().uniform(CHECKED_ROWS)).astype(np.int64)
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.allclose(scores[some], scorer.scores(rows[some]), rtol=1e-6, atol=slack):
            raise VeilError(WRONG_SCORES)
