"""The differentially private SVM as a scikit-learn classifier."""

from dataclasses import fields, replace
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils.validation import check_consistent_length, validate_data

from veilml.core.errors import LeakError
from veilml.core.files import PathLike
from veilml.models.declared import (
    declared_bounds,
    declared_classes,
    lenient_labels,
    lenient_numbers,
)
from veilml.models.estimator import ModelClassifier
from veilml.models.interface import Interface, as_veil_error
from veilml.privacy.bounds import Bounds
from veilml.privacy.ledger import Account, Whereabouts
from veilml.privacy.noise import Noise
from veilml.privacy.standardize import Box
from veilml.release.private.svm import PrivateSettings, train_private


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
    ledger : a file that adds up the epsilon of all fits on one table. A relative path is
        refused once it leads elsewhere, as after a change of folder
    budget, delta_budget : the totals that a new ledger allows

    Attributes
    ----------
    degree_, gamma_, C_ : the numbers in use
    guarantee_ : the claim, with `epsilon`, `delta`, and the `shares` that add up to them
    model_ : the result as plain data, which `veilml.save` writes
    """

    _noise = Noise()
    # The default marks a pickle from before the ledger's place was kept.
    _ledger_was: Whereabouts | Literal["unknown"] | None = "unknown"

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
        self._ledger_was = Whereabouts.of(ledger)

    def fit(self, X: Any, y: Any) -> Self:
        self.__dict__.pop("model_", None)  # If this fit fails, the last must not answer for it.
        settings = PrivateSettings(*(getattr(self, f.name) for f in fields(PrivateSettings)))
        account = Account(self.ledger, self.budget, self.delta_budget)
        self._check_ledger()
        if self.bounds is None or self.classes is None:
            raise LeakError(
                "Bounds and classes taken from the rows would give rows away. Pass "
                "bounds=(low, high) and classes=[...] from public knowledge; or, for a table, "
                "fill in `veilml schema --blank` and run `veilml train --epsilon`."
            )
        classes = declared_classes(self.classes)
        with as_veil_error():
            X = validate_data(
                self,
                lenient_numbers(X),
                accept_sparse="csr",
                dtype=np.float64,
                ensure_all_finite=False,
            )
            labels = lenient_labels(y, classes)
            check_consistent_length(X, labels)
        names = getattr(self, "feature_names_in_", None)
        low, high = declared_bounds(self.bounds, X.shape[1], names)
        bounds = Bounds(low, high, Box.of_numbers(len(low)))
        interface = Interface.of_arrays(classes, X.shape[1], names)
        interface = replace(interface, fills=tuple(((bounds.low + bounds.high) / 2).tolist()))
        self.model_, plan = train_private(
            X, labels, interface, bounds, settings, account, self._noise
        )
        self._ledger_was = Whereabouts.of(self.ledger, charged=True)
        self.classes_, self.C_ = classes, plan.perturbation.C
        self.degree_, self.gamma_ = plan.expansion.degree, plan.expansion.gamma
        return self

    def _known_ledger(self) -> Whereabouts | None:
        """None if the ledger's path is full, or was changed since it was last used."""
        known, now = self._ledger_was, Whereabouts.of(self.ledger)
        if now is None or known is None:
            return None
        if isinstance(known, str):
            return Whereabouts(now.name, None, charged=hasattr(self, "classes_"))
        return known if known.name == now.name else None

    def _check_ledger(self) -> None:
        if known := self._known_ledger():
            known.check()

    def set_params(self, **params: Any) -> Self:
        known = self._known_ledger()
        super().set_params(**params)
        if known is None or known.name != str(self.ledger):
            self._ledger_was = Whereabouts.of(self.ledger)
        return self

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        twin._ledger_was = self._known_ledger() or twin._ledger_was
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.non_deterministic = True
        return tags
