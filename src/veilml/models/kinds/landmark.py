"""The reduced SVM's decision function."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from veilml.core.arrays import Floats, Matrix, blocks, dense
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads
from veilml.learn.svm.kernels import Kernel
from veilml.models.kinds.base import Kind
from veilml.models.onnx import layers

if TYPE_CHECKING:
    from veilml.models.onnx.graph import Graph


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkScorer(Kind):
    """score(x) = Σⱼ weightⱼ · k(x − centre, landmarkⱼ) + bias, for each positive class."""

    FADES_WITH_DISTANCE: ClassVar[bool] = True

    kernel: Kernel
    gamma: float
    centre: Floats
    landmarks: Floats
    weights: Floats
    biases: Floats
    type: Literal["landmark"] = "landmark"
    # Whether the landmarks are centers of clusters, many of which are rows or near them.
    near_rows: bool = False

    def __post_init__(self) -> None:
        count, width = self.landmarks.shape
        shapes = self.centre.shape, self.weights.shape, self.biases.ndim
        if not count or shapes != ((width,), (self.n_scores, count), 1):
            raise VeilError("the weights do not fit the landmarks")

    @property
    def format_version(self) -> int:
        """A reader of version 1 would release a model whose landmarks are rows."""
        return 2 if self.near_rows else 1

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

    def to_onnx(self, graph: "Graph", X: str) -> str:
        return layers.affine(graph, self._kernel_to_onnx(graph, X), self.weights, self.biases)

    def stored_rows(self) -> Floats:
        return self.landmarks + self.centre

    def linear_form(self, cut: float) -> tuple[Floats, Floats] | None:
        weights = self.weights @ self.landmarks
        biases = self.biases - cut
        if self.kernel.name == "poly" and self.kernel.degree == 1:
            weights = self.gamma * weights
            biases = biases + self.kernel.coef0 * self.weights.sum(axis=1)
        elif self.kernel.name != "linear":
            return None
        return weights, biases - weights @ self.centre

    def describe(self) -> dict[str, Any]:
        return {
            "method": "reduced SVM",
            "kernel": self.kernel.name,
            "n_landmarks": len(self.landmarks),
        }

    def _kernel_to_onnx(self, graph: "Graph", X: str) -> str:
        # Gamma goes into the landmarks: onnxruntime would fold a lone factor in single precision.
        kernel = self.kernel
        gamma = self.gamma
        landmarks = self.landmarks
        X = graph.op("Sub", X, self.centre)
        if kernel.name == "linear":
            return graph.op("MatMul", X, landmarks.T)
        if kernel.name == "rbf":
            near = layers.affine(
                graph, X, 2 * gamma * landmarks, -gamma * np.vecdot(landmarks, landmarks)
            )
            return graph.op(
                "Exp", graph.op("Sub", near, graph.op("Mul", graph.squared_norms(X), gamma))
            )
        inner = layers.affine(
            graph, X, gamma * landmarks, np.full(len(landmarks), kernel.coef0, np.float64)
        )
        if kernel.name == "poly":
            return graph.op("Pow", inner, float(kernel.degree))
        return graph.op("Tanh", inner)
