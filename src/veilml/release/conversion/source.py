"""A kernel SVM to convert, in one form whatever it came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from veilml.core.arrays import Floats, Ints, Matrix, blocks, dense, squared_norms
from veilml.core.errors import LeakError, VeilError
from veilml.core.threads import map_threads
from veilml.learn.calibration import Calibration
from veilml.models.interface import Interface
from veilml.models.kinds.landmark import LandmarkScorer
from veilml.models.kinds.voting import Voting
from veilml.models.model import Model
from veilml.models.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Source:
    """score(x) = Σᵢ coefficientᵢ · k(scaling(x), vectorᵢ) + bias, for each row of coefficients."""

    interface: Interface
    scaling: Scaling
    vectors: Matrix
    coefficients: Floats
    biases: Floats
    # None for the linear kernel.
    gamma: float | None
    voting: Voting | None = None
    outsourced: Model | None = None
    # As the source has them, which a file's plain labels may not match.
    classes: Any = None
    calibration: Calibration | None = None
    threshold: float | None = None
    # Whether the source gives probabilities in a way that a model cannot hold.
    loses_probabilities: bool = False

    def scores(self, X: Matrix) -> Floats:
        """By the exact kernel, for rows that are already scaled."""
        vectors = self.vectors
        width = vectors.shape[1]

        def score(block: slice) -> Floats:
            if self.gamma is None:
                return dense(X[block][:, :width] @ vectors.T) @ self.coefficients.T
            return np.exp(-self.gamma * squared_distances(X[block], vectors)) @ self.coefficients.T

        if vectors.shape[0] * width <= 1 << 24:  # BLAS beats a sparse product by far.
            vectors = dense(vectors)
        return np.vstack(map_threads(score, blocks(X.shape[0], vectors.shape[0]))) + self.biases


def squared_distances(X: Matrix, vectors: Matrix) -> Floats:
    """The vectors count as zero in any columns that only X has."""
    known = X[:, : vectors.shape[1]]
    if isinstance(vectors, np.ndarray):
        known = dense(known)
    distances = squared_norms(X)[:, None] + squared_norms(vectors) - 2 * dense(known @ vectors.T)
    return np.maximum(distances, 0, out=distances)


def check_kernel(name: object) -> None:
    if name not in ("rbf", "linear"):
        raise VeilError(
            f"Only the Gaussian (rbf) and linear kernels can be converted, and this is {name!r}."
        )


def pair_coefficients(table: Floats, counts: Ints) -> Floats:
    """From LIBSVM's table, with a row for each other class, to a row for each pair of classes."""
    owners = np.repeat(np.arange(len(counts)), counts)
    pairs = zip(*np.triu_indices(len(counts), 1), strict=True)
    return np.array([table[j - 1] * (owners == i) + table[i] * (owners == j) for i, j in pairs])


def outsourced_source(model: Model, scaling: Scaling | None = None) -> Source:
    scorer = model.scorer
    if not isinstance(scorer, LandmarkScorer):
        raise VeilError(
            f"This is a {scorer.describe()['method']}, which has no support vectors to remove. "
            "Hand it out as it is, after reading its guarantee."
        )
    check_kernel(scorer.kernel.name)
    if scorer.near_rows:
        raise LeakError(
            "This model's landmarks are centers of clusters, and so rows or nearly, which its "
            "Taylor weights could disclose. Train it again without `landmarks='centers'`."
        )
    return Source(
        interface=model.interface,
        scaling=scaling or Scaling.none(scorer.n_features),
        vectors=scorer.landmarks + scorer.centre,
        coefficients=scorer.weights,
        biases=scorer.biases,
        gamma=scorer.gamma if scorer.kernel.name == "rbf" else None,
        outsourced=model,
        calibration=model.calibration,
        threshold=model.threshold,
    )
