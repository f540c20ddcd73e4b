"""The best guess at a value, given a sample of such values."""

import numpy as np

from veilml.core.arrays import Floats


def densest(values: Floats, reach: float) -> float:
    """The point that has the most values within reach."""
    values = np.sort(values)
    ends = np.searchsorted(values, values + 2 * reach, side="right")
    start = int(np.argmax(ends - np.arange(len(values))))
    return float(values[start] + values[ends[start] - 1]) / 2
