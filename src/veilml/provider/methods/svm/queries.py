"""What passes between owner and provider to predict: a query one way, its reply the other."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from veilml.core.arrays import Floats, blocks
from veilml.core.errors import VeilError, check_rules
from veilml.core.guarantee import Guarantee
from veilml.core.threads import map_threads
from veilml.learn.svm.kernels import Kernel
from veilml.provider.limits import Limits, QueryCost
from veilml.provider.methods.base import Message, Query
from veilml.provider.methods.svm.messages import check_size


@dataclass(frozen=True, eq=False, repr=False)
class SvmQuery(Query):
    """Masked rows, and a model whose landmarks are masked to match."""

    guarantee: Guarantee
    rows: Floats
    landmarks: Floats
    kernel: Kernel
    gamma: float
    weights: Floats  # (n_scores, n_landmarks). The biases stay with the owner.

    def __post_init__(self) -> None:
        (n_rows, width), (count, landmark_width) = self.rows.shape, self.landmarks.shape
        n_scores, n_weights = self.weights.shape
        check_size(n_rows, width - self.kernel.lifted_width(0), count, n_scores)
        rules = {
            "rows and landmarks must have one width": 0 < width == landmark_width,
            "there must be rows and weights": n_rows > 0 and n_scores > 0,
            "each landmark needs a weight": 0 < count == n_weights,
        }
        check_rules(self.KIND, rules)

    def describe(self) -> dict[str, Any]:
        return {"rows": len(self.rows), "n_landmarks": len(self.landmarks)}

    def cost(self) -> QueryCost:
        return QueryCost(scoring_bytes(self.rows, len(self.weights)), len(self.landmarks))

    def parts(self, limits: Limits) -> list[Self]:
        """A score is a sum over the landmarks, so a provider can take them a run at a time."""
        size = max(1, limits.landmarks)
        runs = (slice(start, start + size) for start in range(0, len(self.landmarks), size))
        return [
            replace(self, landmarks=self.landmarks[run], weights=self.weights[:, run])
            for run in runs
        ]

    def answer(self) -> "Reply":
        return reply_with(self.guarantee, self.scores())

    def scores(self) -> Floats:
        def score(block: slice) -> Floats:
            with np.errstate(over="ignore", invalid="ignore"):
                inner = self.rows[block] @ self.landmarks.T
                return self.kernel.apply(inner, self.gamma) @ self.weights.T

        return np.vstack(map_threads(score, blocks(len(self.rows), len(self.landmarks))))


@dataclass(frozen=True, eq=False, repr=False)
class Reply(Message):
    KIND: ClassVar[str] = "reply"

    guarantee: Guarantee
    scores: Floats  # (n_rows, n_scores)

    def __post_init__(self) -> None:
        check_rules(self.KIND, {"the scores must be a matrix": self.scores.ndim == 2})

    def describe(self) -> dict[str, Any]:
        return {"rows": len(self.scores)}


def scoring_bytes(rows: Floats, n_scores: int) -> int:
    """The rows and their scores, which are copied as they are joined, encoded and handed over."""
    return 8 * (rows.size + 4 * len(rows) * n_scores)


def reply_with(guarantee: Guarantee, scores: Floats) -> Reply:
    if not np.isfinite(scores).all():
        raise VeilError("The values in a row are too large to score.")
    return Reply(guarantee, scores)
