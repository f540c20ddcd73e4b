"""Counting equal keys, which is nearly all that the searches do."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from veilml.core.arrays import Bools, Floats, Ints


def classes_of(columns: Iterable[tuple[NDArray[np.integer], int]], n_rows: int) -> tuple[Ints, int]:
    """Numbers the distinct rows, from each column's codes and how many codes it can have."""
    keys = np.zeros(n_rows, np.int64)
    room = 1
    for codes, size in columns:
        if room * size >= 2**63:
            keys, distinct = pd.factorize(keys)
            room = len(distinct)
        keys *= size
        keys += codes
        room *= size
    keys, distinct = pd.factorize(keys)
    return keys, len(distinct)


def one_of_each(classes: Ints, count: int) -> Ints:
    rows = np.empty(count, np.int64)
    rows[classes] = np.arange(len(classes))
    return rows


def totals(keys: Ints, weights: Floats | None, room: int = 0) -> Floats:
    return np.asarray(np.bincount(keys, weights, room), np.float64)


def tally(keys: Ints, room: int, weights: Floats | None = None) -> tuple[Ints, Floats]:
    """The distinct keys in order, and their totals. All keys are below `room`."""
    if room <= 4 * len(keys):
        sums = totals(keys, weights)
        distinct = np.flatnonzero(sums)
        return distinct, sums[distinct]
    if weights is None:
        distinct, counts = np.unique(keys, return_counts=True)
        return distinct, counts.astype(np.float64)
    distinct, which = np.unique(keys, return_inverse=True)
    return distinct, totals(which, weights)


def among(keys: Ints, chosen: Ints, room: int) -> Bools:
    """Which keys are chosen ones. All are below `room`."""
    if room > 32 * len(keys):
        return np.asarray(pd.Series(keys).isin(chosen))
    is_chosen = np.zeros(room, bool)
    is_chosen[chosen] = True
    return is_chosen[keys]


def runs(owners: Ints) -> tuple[Ints, Ints]:
    """Where each run of equal owners starts, and its last place."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    return starts, np.append(starts[1:], len(owners)) - 1
