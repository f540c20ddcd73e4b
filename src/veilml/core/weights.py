"""Weights of rows. A row of weight 3 counts as three rows, and a row of weight 0 as none."""

from typing import Any

import numpy as np
from pydantic import SerializerFunctionWrapHandler, model_serializer

from veilml.core.arrays import Bools, Floats
from veilml.core.errors import VeilError

WEIGHT_RULE = "A weight must be 0, or a number from 1e-9 to 1e9."
ALL_ZERO = "Every weight is zero, so there is no row to learn from."


class Weighted:
    """A base for records with the optional field `row_weights`."""

    row_weights: Floats | None

    @property
    def format_version(self) -> int:
        """An older release must refuse a record with weights, and not ignore them."""
        return 1 if self.row_weights is None else 2

    @model_serializer(mode="wrap")
    def _without_unused_field(self, dump: SerializerFunctionWrapHandler) -> Any:
        content = dump(self)
        if self.row_weights is None:
            del content["row_weights"]
        return content


def is_weight(values: Floats) -> Bools:
    """Far outside this range, the solvers' sums overflow or lose a row to rounding."""
    return np.asarray((values == 0) | ((values >= 1e-9) & (values <= 1e9)))


def are_sound(weights: Floats | None, n_rows: int) -> bool:
    """Whether a record has sound weights. It holds no row of weight 0."""
    if weights is None:
        return True
    return weights.shape == (n_rows,) and bool(is_weight(weights).all() and weights.all())


def check_sample_weight(given: Any, n_rows: int) -> Floats:
    """A copy of the argument `sample_weight`, as floats."""
    try:
        weights = np.asarray(given).astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise VeilError("`sample_weight` must hold numbers, with none missing.") from None
    if weights.shape != (n_rows,):
        raise VeilError(
            f"`sample_weight` needs one number for each of the {n_rows:,} rows, but it has the "
            f"shape {weights.shape}."
        )
    valid = is_weight(weights)
    if not valid.all():
        row = int(valid.argmin())
        raise VeilError(f"`sample_weight` is {weights[row]:g} at position {row}. {WEIGHT_RULE}")
    if not weights.any():
        raise VeilError(ALL_ZERO)
    return weights
