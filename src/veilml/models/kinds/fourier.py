"""A linear model on random Fourier features, which is what training on shares gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from veilml.core.arrays import Floats, Matrix, blocks
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads
from veilml.models.kinds.base import Kind
from veilml.models.onnx import layers

if TYPE_CHECKING:
    from veilml.models.onnx.graph import Graph


@dataclass(frozen=True, eq=False, repr=False)
class FourierScorer(Kind):
    """score(x) = weights · (cos a, sin a) + bias, for the angles a = frequencies · x + phases."""

    format_version: ClassVar[int] = 2

    frequencies: Floats
    phases: Floats
    weights: Floats
    biases: Floats
    type: Literal["fourier"] = "fourier"

    def __post_init__(self) -> None:
        count, width = self.frequencies.shape
        shapes = self.phases.shape, self.weights.shape, self.biases.ndim
        if not (count and width) or shapes != ((count,), (self.n_scores, 2 * count), 1):
            raise VeilError("the weights do not fit the frequencies")

    @classmethod
    def of(
        cls, frequencies: Floats, weights: Floats, center: Floats, scale: Floats | float
    ) -> Self:
        """From weights on the features of (x − center) · scale. Zero frequencies make the bias."""
        varies = np.asarray(frequencies.any(axis=1))
        biases = weights[:, : len(varies)][:, ~varies].sum(axis=1)
        scaled = frequencies[varies] * scale
        return cls(scaled, -scaled @ center, weights[:, np.tile(varies, 2)], biases)

    @property
    def n_features(self) -> int:
        return int(self.frequencies.shape[1])

    @property
    def n_scores(self) -> int:
        return len(self.biases)

    def scores(self, features: Matrix) -> Floats:
        def score(block: slice) -> Floats:
            angles = features[block] @ self.frequencies.T + self.phases
            waves = np.hstack([np.cos(angles), np.sin(angles)])
            return np.asarray(waves @ self.weights.T + self.biases)

        return np.vstack(map_threads(score, blocks(features.shape[0], self.weights.shape[1])))

    def to_onnx(self, graph: "Graph", X: str) -> str:
        # onnxruntime has the sine in double precision, but not the cosine.
        phases = np.append(self.phases + np.pi / 2, self.phases)
        angles = layers.affine(graph, X, np.tile(self.frequencies, (2, 1)), phases)
        return layers.affine(graph, graph.op("Sin", angles), self.weights, self.biases)

    def stored_rows(self) -> Floats:
        return np.empty((0, self.n_features))

    def describe(self) -> dict[str, Any]:
        return {"method": "SVM on Fourier features", "frequencies": len(self.frequencies)}
