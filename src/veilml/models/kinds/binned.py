"""A sum of step functions, one for each feature, which is what naive Bayes on bins is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from veilml.core.arrays import Floats, Ints, Matrix, blocks, dense
from veilml.core.errors import VeilError
from veilml.models.kinds.base import Kind
from veilml.models.kinds.boosted import HalfSpaces
from veilml.models.onnx import layers
from veilml.models.scaling import Scaling

if TYPE_CHECKING:
    from veilml.models.onnx.graph import Graph


@dataclass(frozen=True, eq=False, repr=False)
class BinnedScorer(Kind):
    """score(x) = Σⱼ stepⱼ · (1 if x[columnⱼ] > cutⱼ, else 0) + bias, for each class."""

    n_features: int
    # Sorted by column, and then by cut.
    columns: Ints
    cuts: Floats
    steps: Floats
    biases: Floats
    type: Literal["binned"] = "binned"

    def __post_init__(self) -> None:
        fits = self.cuts.shape == self.columns.shape == self.steps.shape[1:]
        if not (fits and self.biases.ndim == 1 and self.steps.shape[:1] == self.biases.shape):
            raise VeilError("the steps do not fit the cuts")
        in_order = (np.diff(np.lexsort((self.cuts, self.columns))) == 1).all()
        if not (
            in_order
            and np.array_equal(
                np.unique(self.columns), np.arange(min(self.n_features, len(self.cuts) + 1))
            )
        ):
            raise VeilError("the cuts do not fit the columns")

    @property
    def n_scores(self) -> int:
        return len(self.biases)

    @property
    def half_spaces(self) -> HalfSpaces:
        return HalfSpaces(Scaling.none(self.n_features), self.cuts, columns=self.columns)

    def scores(self, features: Matrix) -> Floats:
        starts = np.searchsorted(self.columns, np.arange(self.n_features + 1))
        heights = np.vstack([0 * self.biases, self.steps.T]).cumsum(axis=0)
        scores = np.tile(self.biases - heights[starts[:-1]].sum(axis=0), (features.shape[0], 1))
        for block in blocks(*features.shape):
            for column, values in enumerate(dense(features[block]).T):
                cuts = self.cuts[starts[column] : starts[column + 1]]
                scores[block] += heights[starts[column] + np.searchsorted(cuts, values)]
        return scores

    def to_onnx(self, graph: "Graph", X: str) -> str:
        halves = self.steps / 2
        answers = self.half_spaces.to_onnx(graph, X)
        return layers.affine(graph, answers, halves, self.biases + halves.sum(axis=1))

    def stored_rows(self) -> Floats:
        return np.empty((0, self.n_features))

    def describe(self) -> dict[str, Any]:
        return {"method": "naive Bayes model"}
