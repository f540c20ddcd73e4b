"""The arrays inside a fitted scikit-learn estimator that may be rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from veilml.audit.targets.target import as_pandas
from veilml.core.arrays import Floats, dense
from veilml.core.errors import collecting_warnings
from veilml.models.interface import Interface, is_frame

# Where scikit-learn keeps training rows.
_ROW_ATTRIBUTES = ("support_vectors_", "_fit_X", "X_fit_", "X_train_", "X_")


def count_training_rows(estimator: Any) -> int:
    """The most that one part holds, in whatever units or columns."""
    held = (matrix for name, matrix in _matrices(estimator, set()) if name in _ROW_ATTRIBUTES)
    return max((matrix.shape[0] for matrix in held), default=0)


def possible_rows(steps: Sequence[Any], last: Any, interface: Interface) -> Floats:
    """Every matrix as wide as its step's input, as the features of the last step."""
    width = interface.n_features
    found = [np.empty((0, interface.width))]
    held = (dense(matrix) for _, matrix in _matrices(last, set()) if matrix.shape[1] == width)
    found += [_encoded(rows, interface) for rows in held if len(rows)]
    for index, step in enumerate(steps):
        for _, matrix in _matrices(step, set()):
            if matrix.shape[1] != getattr(step, "n_features_in_", None):
                continue
            rows: Any = dense(matrix)
            if hasattr(step, "feature_names_in_"):
                rows = pd.DataFrame(rows, columns=step.feature_names_in_)
            try:
                for later in steps[index:]:
                    rows = later.transform(rows)
                found.append(_features(rows, interface))
            except (ValueError, TypeError):  # The steps refuse it, so it was no row of theirs.
                continue
    return np.vstack(found)


def _encoded(rows: Floats, interface: Interface) -> Floats:
    return interface.encoding.apply(rows) if interface.encoding else rows


def _features(rows: Any, interface: Interface) -> Floats:
    if interface.schema is None:
        return _encoded(dense(rows.to_numpy() if is_frame(rows) else rows), interface)
    with collecting_warnings():  # They would be about a matrix that the user never saw.
        return dense(interface.features(as_pandas(rows)))


def _matrices(
    value: Any, seen: set[int], name: object = "", depth: int = 0
) -> Iterator[tuple[object, Any]]:
    if id(value) in seen or depth > 12 or isinstance(value, type):
        return
    seen.add(id(value))
    if isinstance(value, np.ndarray | pd.DataFrame) or scipy.sparse.issparse(value):
        matrix = value.to_numpy() if isinstance(value, pd.DataFrame) else value
        if matrix.ndim == 2 and matrix.dtype.kind in "biuf":
            yield name, matrix
        return
    inner = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    for key, item in enumerate(value) if isinstance(value, list | tuple) else list(inner.items()):
        yield from _matrices(item, seen, key, depth + 1)
