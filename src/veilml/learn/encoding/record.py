"""A learned encoding as plain data."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import issparse

from veilml.core.arrays import Floats, Ints, Matrix, blocks, dense
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads

# For the guarantee of any file that holds an encoding.
REVEALS = (
    "The encoding, learned from the rows: each numeric column's mean, spread and up to 12 means of "
    "5 or more neighboring values, how common each category and missing value is, the class mix of "
    "rare categories, and which combinations of columns tell the classes apart. These are not "
    "rounded, so one row's extreme value can be worked out from them."
)


@dataclass(frozen=True, eq=False, repr=False)
class Encoding:
    """z = curves(x) · curve_weights + flags(x) · flag_weights + x · linear_weights + offset.

    A missing value arrives as NaN. It sets its feature's flag, and otherwise counts as its fill.
    """

    format_version: ClassVar[int] = 2

    # One for each input feature.
    fills: Floats
    # Curve i is the piecewise linear function of the feature curved[i] that has the values
    # heights[i] at the rising knots[i], and is flat beyond them.
    curved: Ints
    knots: Floats
    heights: Floats
    curve_weights: Floats
    # The features that have a flag for a missing value.
    flagged: Ints
    flag_weights: Floats
    # The features that enter as they are: those with two values, such as a category's.
    linear: Ints
    linear_weights: Floats
    offset: Floats

    def __post_init__(self) -> None:
        parts = (
            (self.curved, self.curve_weights),
            (self.flagged, self.flag_weights),
            (self.linear, self.linear_weights),
        )
        fits = (
            self.fills.ndim == self.offset.ndim == 1
            and self.n_outputs > 0
            and all(weights.shape == (*inputs.shape, self.n_outputs) for inputs, weights in parts)
            and all(((inputs >= 0) & (inputs < self.n_inputs)).all() for inputs, _ in parts)
            and all(inputs.ndim == 1 for inputs, _ in parts)
            and self.knots.ndim == 2
            and self.knots.shape == self.heights.shape
            and self.knots.shape[0] == len(self.curved)
            and self.knots.shape[1] > 1
            and (np.diff(self.knots) > 0).all()
        )
        if not fits:
            raise VeilError("the parts of the encoding do not fit each other")

    @property
    def n_inputs(self) -> int:
        return len(self.fills)

    @property
    def n_outputs(self) -> int:
        return len(self.offset)

    def apply(self, features: Matrix) -> Floats:
        encoded = np.empty((features.shape[0], self.n_outputs))

        def work(block: slice) -> None:
            encoded[block] = self._apply(features[block])

        stored = features.nnz // max(1, features.shape[0]) if issparse(features) else self.n_inputs
        map_threads(work, blocks(len(encoded), stored + len(self.curved) + self.n_outputs))
        return encoded

    def _apply(self, features: Matrix) -> Floats:
        flags = np.isnan(dense(features[:, self.flagged]))
        features = filled(features, self.fills)
        curves = evaluate_curves(features, self.curved, self.knots, self.heights)
        encoded = curves @ self.curve_weights + flags @ self.flag_weights + self.offset
        return np.asarray(encoded + features[:, self.linear] @ self.linear_weights)


def evaluate_curves(features: Matrix, curved: Ints, knots: Floats, heights: Floats) -> Floats:
    columns = np.array(dense(features[:, curved]).T, order="C")
    for column, places, values in zip(columns, knots, heights, strict=True):
        column[:] = np.interp(column, places, values)
    return columns.T


def filled(features: Matrix, fills: Floats) -> Matrix:
    """Dense or sparse features, with each NaN replaced by its feature's fill."""
    values = features.data if issparse(features) else features
    is_missing = np.isnan(values)
    if not is_missing.any():
        return features
    if not issparse(features):
        return np.where(is_missing, fills, features)
    features = features.tocsr(copy=True)
    features.data = np.where(np.isnan(features.data), fills[features.indices], features.data)
    return features
