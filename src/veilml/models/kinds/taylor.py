"""Decision functions that hold weights and no rows: on Taylor features, and linear."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from veilml.core.arrays import Floats, Ints, Matrix, blocks, squared_norms
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads
from veilml.learn.taylor.expansion import Expansion, check_degree, envelope
from veilml.learn.taylor.monomials import count_monomials, monomials
from veilml.models.kinds.base import Kind
from veilml.models.onnx import layers
from veilml.models.scaling import Scaling

if TYPE_CHECKING:
    from veilml.models.onnx.graph import Graph


@dataclass(frozen=True, eq=False, repr=False)
class TaylorScorer(Kind):
    """score(x) = weights·φ(scaling(x[columns])) + bias, for each weight vector."""

    FADES_WITH_DISTANCE: ClassVar[bool] = True

    n_features: int
    scaling: Scaling
    degree: int
    gamma: float
    weights: Floats
    biases: Floats
    # The columns that selection kept; None for all.
    columns: Ints | None = None
    # Whether each row's features are scaled to length 1, as differential privacy needs.
    unit: bool = False
    type: Literal["taylor"] = "taylor"

    def __post_init__(self) -> None:
        width = check_columns(self.n_features, self.columns, self.scaling)
        count = count_monomials(width, check_degree(self.degree))
        fits = self.biases.ndim == 1 and self.weights.shape == (self.n_scores, count)
        if not fits or not 0 <= self.gamma < np.inf:
            raise VeilError("the weights do not fit the degree and the columns")

    @property
    def n_scores(self) -> int:
        return len(self.biases)

    def scores(self, features: Matrix) -> Floats:
        expansion, width = Expansion(self.degree, self.gamma, self.unit), self.n_features
        # A LIBSVM model has no width: its support vectors are zero in all later columns.
        known = features if features.shape[1] == width else features[:, :width]
        known = known if self.columns is None else known[:, self.columns]
        scores = expansion.scores(known, self.weights, self.scaling.apply).T
        if features.shape[1] > width:
            scores = scores * envelope(self.gamma * squared_norms(features[:, width:]))[:, None]
        return scores + self.biases

    def to_onnx(self, graph: "Graph", X: str) -> str:
        """By Horner's rule, so that the features of the highest degree are never made."""
        X = layers.scaled(graph, X, self.scaling, self.columns)
        terms = monomials(len(self.scaling.scale), self.degree)
        u, lower = layers.expanded(graph, X, self.gamma, terms, self.degree - 1, self.unit)
        table = terms.horner_table(self.weights).reshape(-1, terms.n_lower)
        by_column = graph.op(
            "Reshape", graph.op("MatMul", lower, table.T), [-1, self.n_scores, terms.n]
        )
        higher = graph.sum(graph.op("Mul", by_column, graph.op("Unsqueeze", u, [1])), keep=False)
        constant = graph.op("Gather", lower, [0], axis=1)
        return graph.op(
            "Add", higher, layers.affine(graph, constant, self.weights[:, :1], self.biases)
        )

    def stored_rows(self) -> Floats:
        return np.empty((0, self.n_features))

    def linear_form(self, cut: float) -> tuple[Floats, Floats] | None:
        """At degree 1, score(z) = envelope(z)·(w₀ + √(2γ)·w·z) + bias, with a positive envelope."""
        if self.degree != 1 or (self.biases != cut).any():  # A bias bends the boundary.
            return None
        slopes = np.sqrt(2 * self.gamma) * self.weights[:, 1:]
        weights = np.zeros((self.n_scores, self.n_features))
        weights[:, slice(None) if self.columns is None else self.columns] = (
            slopes * self.scaling.scale
        )
        return weights, self.weights[:, 0] + slopes @ self.scaling.shift

    def describe(self) -> dict[str, Any]:
        facts = {"method": "Taylor SVM", "degree": self.degree, "gamma": self.gamma}
        selected = None if self.columns is None else len(self.columns)
        return facts | {"weights": self.weights.size, "selected_features": selected}


@dataclass(frozen=True, eq=False, repr=False)
class LinearScorer(Kind):
    """score(x) = weights·x + bias, for each weight vector, with x held within `limits`."""

    weights: Floats
    biases: Floats
    limits: Floats | None = None
    type: Literal["linear"] = "linear"

    def __post_init__(self) -> None:
        limits = (2, self.n_features) if self.limits is None else self.limits.shape
        fits = self.biases.ndim == 1 and self.weights.shape[:-1] == self.biases.shape
        if not fits or limits != (2, self.n_features):
            raise VeilError("the weights do not fit the biases and the limits")

    @property
    def n_features(self) -> int:
        return int(self.weights.shape[-1])

    @property
    def n_scores(self) -> int:
        return len(self.biases)

    @property
    def scaling(self) -> Scaling:
        return Scaling(np.ones(self.n_features), np.zeros(self.n_features), self.limits)

    def scores(self, features: Matrix) -> Floats:
        known = features[:, : self.n_features]
        if self.limits is None:
            return np.asarray(known @ self.weights.T + self.biases)
        parts = map_threads(
            lambda block: self.scaling.apply(known[block]) @ self.weights.T, blocks(*known.shape)
        )
        return np.asarray(np.vstack(parts) + self.biases)

    def to_onnx(self, graph: "Graph", X: str) -> str:
        X = layers.scaled(graph, X, self.scaling)
        return layers.affine(graph, X, self.weights, self.biases)

    def stored_rows(self) -> Floats:
        return np.empty((0, self.n_features))

    def linear_form(self, cut: float) -> tuple[Floats, Floats]:
        return self.weights.copy(), self.biases - cut

    def describe(self) -> dict[str, Any]:
        return {"method": "linear SVM", "weights": self.weights.size}


def check_columns(n_features: int, columns: Ints | None, scaling: Scaling) -> int:
    """Returns the number of columns in use."""
    width = n_features if columns is None else len(columns)
    inside = columns is None or (
        columns.ndim == 1 and ((columns >= 0) & (columns < n_features)).all()
    )
    if not inside or len(scaling.scale) != width:
        raise VeilError("the selected columns do not fit the model")
    return width
