"""Local expansions: each cell of the space has a Taylor model about its own centre."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from veilml.core.arrays import Floats, Ints, Matrix, dense
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads
from veilml.learn.clusters import members, nearest
from veilml.learn.taylor.expansion import Expansion, check_degree
from veilml.learn.taylor.monomials import count_monomials
from veilml.models.kinds.taylor import check_columns
from veilml.models.scaling import Scaling


@dataclass(frozen=True, eq=False, repr=False)
class LocalScorer:
    """A row goes to the nearest centre, whose model sees the columns that vary in that cell."""

    n_features: int
    scaling: Scaling
    degree: int
    gamma: float
    centres: Floats
    varying: Ints  # 0 or 1, by cell and column.
    weights: Floats  # By weight vector: the cells' weights, one after the other.
    biases: Floats  # By cell and weight vector.
    columns: Ints | None = None
    type: Literal["local"] = "local"

    def __post_init__(self) -> None:
        width = check_columns(self.n_features, self.columns, self.scaling)
        check_degree(self.degree)
        if not (
            self.biases.ndim == 2
            and self.centres.shape == self.varying.shape == (max(1, len(self.biases)), width)
            and np.isin(self.varying, (0, 1)).all()
            and self.weights.shape == (self.n_scores, sum(self._counts()))
            and 0 <= self.gamma < np.inf
        ):
            raise VeilError("the weights do not fit the cells")

    @property
    def n_scores(self) -> int:
        return int(self.biases.shape[1])

    def cell_weights(self) -> list[Floats]:
        return np.split(self.weights, np.cumsum(self._counts())[:-1], axis=1)

    def scores(self, features: Matrix) -> Floats:
        features = features if self.columns is None else features[:, self.columns]
        cells = members(nearest(features, self.centres, self.scaling.apply), len(self.centres))
        scores = np.empty((features.shape[0], self.n_scores))
        expansion, weights = Expansion(self.degree, self.gamma), self.cell_weights()

        def fill(cell: int) -> None:
            rows, varying = cells[cell], self.varying[cell].nonzero()[0]
            offsets = dense(self.scaling.apply(features[rows])[:, varying])
            offsets -= self.centres[cell, varying]
            scores[rows] = expansion.scores(offsets, weights[cell]).T + self.biases[cell]

        map_threads(fill, [cell for cell, rows in enumerate(cells) if len(rows)])
        return scores

    def describe(self) -> dict[str, Any]:
        facts = {"method": "local Taylor SVM", "degree": self.degree, "gamma": self.gamma}
        selected = None if self.columns is None else len(self.columns)
        sizes = {"cells": len(self.centres), "weights": self.weights.size}
        return facts | sizes | {"selected_features": selected}

    def _counts(self) -> list[int]:
        widths = np.count_nonzero(self.varying, axis=1).tolist()
        return [count_monomials(width, self.degree) for width in widths]
