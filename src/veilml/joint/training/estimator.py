"""Joint training as a scikit-learn classifier."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from veilml.core.arrays import Floats, Ints, dense
from veilml.core.errors import LeakError, VeilError
from veilml.crypto.aggregation import LEAST_HOLDERS
from veilml.joint import inputs
from veilml.joint.knn.tokens import TableTokens
from veilml.joint.parties import local
from veilml.joint.parties.holder import Holding
from veilml.joint.training.coordinator import JointSettings, train
from veilml.models.declared import (
    declared_bounds,
    declared_classes,
    lenient_labels,
    lenient_numbers,
)
from veilml.models.estimator import ModelClassifier
from veilml.models.interface import Interface, as_veil_error
from veilml.models.scaling import Scaling


class JointSVC(ModelClassifier):
    """A Taylor SVM from three or more holders' rows, of which the coordinator sees only sums.

    It runs the holders and the coordinator in this process, with the messages that
    `veilml joint train` sends. Like SVC, it expects scaled features, unless it has `bounds`.

    Parameters
    ----------
    degree : "auto" is 2, or with `epsilon` the highest that the noise allows
    gamma : "auto" is 1 / n_features, or with `epsilon` 3 / n_features on standardised columns
    C : a number
    exact : use the squared hinge, as TaylorSVC does, and not least squares. It takes many rounds,
        which can show rows to the coordinator.
    epsilon, delta : train with differential privacy. delta is at most 1e-6 if not given.
    bounds : (low, high), each a number or one for each column. Needed with `epsilon`.
    classes : all labels. Needed with `epsilon`.
    colluders : with `epsilon`, the most holders that may side with the coordinator
    accept_leak : without `epsilon`, train at degree 1 or 2 on so few rows that the sums can give
        them to the coordinator, with a LeakWarning. Here the caller has all rows, so it is on.
        False refuses, as `veilml joint holder` does without --accept-leak.

    Attributes
    ----------
    guarantee_ : who learns what
    model_ : the result as plain data, which `veilml.save` writes
    """

    accept_leak = True  # For older pickles.

    def __init__(
        self,
        degree: Any = "auto",
        gamma: Any = "auto",
        C: float = 1.0,
        *,
        exact: bool = False,
        epsilon: float | None = None,
        delta: float | None = None,
        bounds: Any = None,
        classes: Any = None,
        colluders: int = 1,
        accept_leak: bool = True,
    ) -> None:
        self.degree = degree
        self.gamma = gamma
        self.C = C
        self.exact = exact
        self.epsilon = epsilon
        self.delta = delta
        self.bounds = bounds
        self.classes = classes
        self.colluders = colluders
        self.accept_leak = accept_leak

    def fit(self, X: Any, y: Any = None) -> Self:
        """Takes a list with a pair (X, y) for each holder, or one X and y to deal out to three."""
        self.__dict__.pop("model_", None)
        settings = JointSettings(
            **{field.name: getattr(self, field.name) for field in fields(JointSettings)}
        )
        if self.epsilon is not None and (self.bounds is None or self.classes is None):
            raise LeakError(
                "Bounds and classes taken from the rows would give rows away. Pass bounds and "
                "classes from public knowledge."
            )
        tables, labels = self._read(inputs.pairs_of(X) if y is None else [(X, y)])
        if y is not None:
            if len(tables[0]) < LEAST_HOLDERS:
                raise VeilError(f"{len(tables[0])} sample(s) are too few for three holders.")
            tables = np.array_split(tables[0], LEAST_HOLDERS)
            labels = np.array_split(labels[0], LEAST_HOLDERS)
        width, names = self.n_features_in_, getattr(self, "feature_names_in_", None)
        interface, scaling = Interface.of_arrays(self.classes_, width, names), Scaling.none(width)
        if self.bounds is not None:
            scaling = Scaling.of_bounds(*(ends := declared_bounds(self.bounds, width, names)))
            interface = replace(interface, fills=tuple(np.mean(ends, axis=0).tolist()))
            # Clip first: scaling would overflow on a huge cell, or turn an infinite one into NaN.
            tables = [table.clip(*ends) for table in tables]
        holdings = [
            Holding(own, codes, scaling.apply(interface.filled(own)))
            for own, codes in zip(tables, labels, strict=True)
        ]
        agreed: dict[str, Any] = {"n_features": width, "tokens": TableTokens.of([0] * width, 2)}
        caller = local.gather(
            holdings,
            accept_leak=self.accept_leak,
            n_classes=len(self.classes_),
            colluders=self.colluders,
            **agreed,
        )
        model = train(caller, interface, settings)
        scorer: Any = model.scorer
        scaling = scaling.then(scorer.scaling.scale, scorer.scaling.shift)
        scaling = (
            scaling if self.epsilon is None else replace(scaling, limits=scorer.scaling.limits)
        )
        self.model_ = replace(model, scorer=replace(scorer, scaling=scaling))
        self.degree_, self.gamma_ = scorer.degree, scorer.gamma
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.bounds is not None
        tags.non_deterministic = self.epsilon is not None
        return tags

    def _read(self, pairs: list[tuple[Any, Any]]) -> tuple[list[Floats], list[Ints]]:
        tables: list[Floats] = []
        finite = False if self.epsilon else "allow-nan" if self.bounds is not None else True
        for X, _ in pairs:
            X = inputs.in_order_of(getattr(self, "feature_names_in_", None), X) if tables else X
            X = X if self.epsilon is None else lenient_numbers(X)
            with as_veil_error():
                rules = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": finite}
                tables.append(dense(validate_data(self, X, reset=not tables, **rules)))
        if self.classes is None:
            self.classes_, labels = inputs.coded_labels([y for _, y in pairs], None)
        else:
            self.classes_ = declared_classes(self.classes)
            labels = [lenient_labels(y, self.classes_) for _, y in pairs]
        for at, own in enumerate(tables):
            inputs.check_rows(own, labels[at], at)
            if self.epsilon is None and labels[at].min() < 0:
                raise VeilError(f"Holder {at + 1} has a label that is not in classes.")
        return tables, labels
