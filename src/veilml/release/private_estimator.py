"""The differentially private SVM as a scikit-learn classifier."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from veilml.core.arrays import Ints
from veilml.core.errors import LeakError, VeilError
from veilml.core.files import PathLike
from veilml.models.classifier import ModelClassifier
from veilml.models.interface import Interface, as_veil_error
from veilml.privacy.ledger import Account
from veilml.privacy.noise import Noise
from veilml.privacy.standardise import Box
from veilml.release.private import Bounds, PrivateSettings, train_private
from veilml.tables.numbers import LARGEST


class PrivateSVC(ModelClassifier):
    """A Gaussian-kernel SVM with (epsilon, delta)-differential privacy for one replaced row.

    The defaults need no tuning, and every fit spends epsilon anew. No warning or error depends on
    the rows' values: those outside the bounds are clipped, NaN counts as the middle of its
    bounds, and a row whose label is not in `classes` gets no weight.

    Parameters
    ----------
    epsilon : the privacy loss of one fit. Smaller is more private.
    delta : 0 for pure epsilon. Above 0 the noise is Gaussian, which suits wide tables.
    bounds : (low, high), each a number or one for each column. From public knowledge only.
    classes : all the labels that a row could have. From public knowledge only.
    degree, gamma, C : "auto" chooses by the numbers of rows and columns, and by epsilon.
        Gamma applies to the privately standardised columns.
    class_weight : None, or a dict from class to weight. Weights are divided by their maximum.
    ledger : a file that adds up the epsilon of all fits on one table
    budget, delta_budget : the totals that a new ledger allows

    Attributes
    ----------
    degree_, gamma_, C_ : the numbers in use
    guarantee_ : the claim, with `epsilon`, `delta`, and the `shares` that add up to them
    model_ : the result as plain data, which `veilml.save` writes
    """

    _noise = Noise()

    def __init__(
        self,
        epsilon: float = 1.0,
        delta: float = 0.0,
        bounds: Any = None,
        classes: Any = None,
        *,
        degree: int | str = "auto",
        gamma: float | str = "auto",
        C: float | str = "auto",
        class_weight: Any = None,
        ledger: PathLike | None = None,
        budget: float | None = None,
        delta_budget: float | None = None,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.bounds = bounds
        self.classes = classes
        self.degree = degree
        self.gamma = gamma
        self.C = C
        self.class_weight = class_weight
        self.ledger = ledger
        self.budget = budget
        self.delta_budget = delta_budget

    def fit(self, X: Any, y: Any) -> Self:
        self.__dict__.pop("model_", None)  # If this fit fails, the last must not answer for it.
        settings = PrivateSettings(*(getattr(self, f.name) for f in fields(PrivateSettings)))
        account = Account(self.ledger, self.budget, self.delta_budget)
        if self.bounds is None or self.classes is None:
            raise LeakError(
                "Bounds and classes taken from the rows would give rows away. Pass "
                "bounds=(low, high) and classes=[...] from public knowledge; or, for a table, "
                "fill in `veilml schema --blank` and run `veilml train --epsilon`."
            )
        classes = _classes(self.classes)
        with as_veil_error():
            X = validate_data(
                self, _numbers(X), accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
            )
            labels = _labels(y, classes)
            check_consistent_length(X, labels)
        names = getattr(self, "feature_names_in_", None)
        bounds = _bounds(self.bounds, X.shape[1], names)
        interface = Interface.of_arrays(classes, X.shape[1], names)
        interface = replace(interface, fills=tuple(((bounds.low + bounds.high) / 2).tolist()))
        self.model_, plan = train_private(
            X, labels, interface, bounds, settings, account, self._noise
        )
        self.classes_, self.C_ = classes, plan.perturbation.C
        self.degree_, self.gamma_ = plan.expansion.degree, plan.expansion.gamma
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.non_deterministic = True
        return tags


def _numbers(X: Any) -> Any:
    """A column's type is public, and may be refused. A cell that is no number counts as NaN."""
    X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
    if isinstance(X, np.ndarray) and X.dtype.kind in "OUS":
        return np.vectorize(_number, [np.float64])(X)
    if not isinstance(X, pd.DataFrame) or all(kind.kind in "biuf" for kind in X.dtypes):
        return X
    for name, kind in X.dtypes.items():
        if kind.kind not in "biuf" and not pd.api.types.is_object_dtype(kind):
            raise VeilError(f"Column {name!r} holds no numbers. Encode it by declared categories.")
    return pd.DataFrame(_numbers(X.to_numpy(object)), columns=X.columns)


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _classes(given: Any) -> NDArray[Any]:
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else []
    if len(listed) < 2 or len({(isinstance(c, str), c is None) for c in listed}) > 1:
        raise VeilError(f"classes must list two or more labels of one type, not {given!r}.")
    classes = np.unique(listed)
    if len(classes) < len(listed) or pd.isna(classes).any():
        raise VeilError(f"classes must list each label once, and no missing value: {given!r}.")
    return classes


def _labels(y: Any, classes: NDArray[Any]) -> Ints:
    if y is None:
        raise VeilError("PrivateSVC requires y to be passed, but the target y is None.")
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


def _bounds(given: Any, width: int, names: Any) -> Bounds:
    try:
        by_name = (
            end[names] if isinstance(end, pd.Series) and names is not None else end for end in given
        )
        low, high = (np.broadcast_to(np.array(end, dtype=np.float64), width) for end in by_name)
    except (TypeError, ValueError, KeyError):
        raise VeilError(
            f"bounds must be (low, high), each a number or one for each of the {width:,} columns."
        ) from None
    span = high - low
    if not ((low >= -LARGEST) & (high <= LARGEST) & ((span == 0) | (span > 1 / LARGEST))).all():
        raise VeilError("bounds must be finite, and each low at most its high.")
    return Bounds(low, high, Box.of_numbers(width))
