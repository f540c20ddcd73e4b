"""Where to expand the kernel. It ignores a shift, but its series is best near the center."""

import numpy as np

from veilml.core.arrays import Floats, Matrix, dense


def column_ranges(X: Matrix) -> tuple[Floats, Floats]:
    return dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()


def rounded_center(X: Matrix) -> Floats:
    """The mean, to a power of ten that goes 5 to 50 times into each column's range.

    Rounding tells less of the rows, and leaves a column that is nearly all zeros at zero.
    """
    low, high = column_ranges(X)
    mean = np.asarray(X.mean(axis=0)).ravel()
    varies = high - low > 1e-12 * np.abs(mean) + 1e-100
    steps = 10 ** np.floor(np.log10(np.where(varies, high - low, 1) / 5))
    return np.where(varies, np.round(mean / steps) * steps, mean) + 0.0
