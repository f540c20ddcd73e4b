"""An estimator's input under declared bounds and classes. No cell can cause a message."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError
from veilml.tables.parsing.numbers import LARGEST


def lenient_numbers(X: Any) -> Any:
    """A column's type is public, and may be refused. A cell that is no number counts as NaN."""
    X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    if isinstance(X, np.ndarray) and X.dtype.kind in "OUS":
        return np.vectorize(_number, [np.float64])(X)
    if not isinstance(X, pd.DataFrame) or all(kind.kind in "biuf" for kind in X.dtypes):
        return X
    for name, kind in X.dtypes.items():
        if kind.kind not in "biuf" and not pd.api.types.is_object_dtype(kind):
            raise VeilError(f"Column {name!r} holds no numbers. Encode it by declared categories.")
    return pd.DataFrame(lenient_numbers(X.to_numpy(object)), columns=X.columns)


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def declared_classes(given: Any) -> NDArray[Any]:
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else []
    if len(listed) < 2 or len({(isinstance(c, str), c is None) for c in listed}) > 1:
        raise VeilError(f"classes must list two or more labels of one type, not {given!r}.")
    classes = np.unique(listed)
    if len(classes) < len(listed) or pd.isna(classes).any():
        raise VeilError(f"classes must list each label once, and no missing value: {given!r}.")
    return classes


def lenient_labels(y: Any, classes: NDArray[Any]) -> Ints:
    if y is None:
        raise VeilError("This estimator requires y to be passed, but the target y is None.")
    # In a list, one stray text would turn every other label into text too.
    y = np.array(y, dtype=object) if isinstance(y, list | tuple) else y
    kind = getattr(y, "dtype", np.dtype(object))
    kind = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    is_text = isinstance(kind, pd.StringDtype) or kind.kind in "US"
    if not pd.api.types.is_object_dtype(kind) and is_text != (classes.dtype.kind in "US"):
        what = "text" if is_text else "numbers"
        raise VeilError(f"y holds {what}, which no label in classes can match.")
    y = column_or_1d(
        y.to_numpy(object) if isinstance(y, pd.Series | pd.DataFrame) else y, warn=True
    )
    codes, values = pd.factorize(y)
    places = {name: at for at, name in enumerate(classes)}
    return np.asarray(np.array([*(places.get(value, -1) for value in values), -1])[codes])


def declared_bounds(given: Any, width: int, names: Any) -> tuple[Floats, Floats]:
    try:
        by_name = (
            end[names] if isinstance(end, pd.Series) and names is not None else end for end in given
        )
        low, high = (np.broadcast_to(np.array(end, dtype=np.float64), width) for end in by_name)
    except (TypeError, ValueError, KeyError, OverflowError):
        raise VeilError(
            f"bounds must be (low, high), each a number or one for each of the {width:,} columns."
        ) from None
    with np.errstate(over="ignore", invalid="ignore"):
        span = high - low
    if not ((low >= -LARGEST) & (high <= LARGEST) & ((span == 0) | (span > 1 / LARGEST))).all():
        raise VeilError("bounds must be finite, and each low at most its high.")
    return low, high
