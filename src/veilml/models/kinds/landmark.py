"""The reduced SVM's decision function."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from veilml.core.arrays import Floats, Matrix, blocks, dense
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads
from veilml.learn.svm.kernels import Kernel


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkScorer:
    """score(x) = Σⱼ weightⱼ · k(x − centre, landmarkⱼ) + bias, for each positive class."""

    kernel: Kernel
    gamma: float
    centre: Floats
    landmarks: Floats
    weights: Floats
    biases: Floats
    type: Literal["landmark"] = "landmark"

    def __post_init__(self) -> None:
        count, width = self.landmarks.shape
        shapes = self.centre.shape, self.weights.shape, self.biases.ndim
        if not count or shapes != ((width,), (self.n_scores, count), 1):
            raise VeilError("the weights do not fit the landmarks")

    @property
    def n_features(self) -> int:
        return len(self.centre)

    @property
    def n_scores(self) -> int:
        return len(self.biases)

    def scores(self, features: Matrix) -> Floats:
        lifted = self.kernel.lift_landmarks(self.landmarks).T

        def score(block: slice) -> Floats:
            inner = self.kernel.lift_rows(dense(features[block]), self.centre) @ lifted
            return self.kernel.apply(inner, self.gamma) @ self.weights.T + self.biases

        return np.vstack(map_threads(score, blocks(features.shape[0], max(lifted.shape))))

    def describe(self) -> dict[str, Any]:
        return {
            "method": "reduced SVM",
            "kernel": self.kernel.name,
            "n_landmarks": len(self.landmarks),
        }
