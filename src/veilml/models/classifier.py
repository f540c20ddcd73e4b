"""What scikit-learn asks of a fitted classifier, for a model that was loaded from a file.

scikit-learn is imported only when it calls, so `veilml predict` starts without it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError, warn

if TYPE_CHECKING:
    from veilml.models.model import Model


class UnavailableError(VeilError, AttributeError):
    """The model lacks this member. scikit-learn asks with `hasattr`, which then gives False."""


class if_calibrated:
    """Decorates a method that exists only if the model has probabilities."""

    def __init__(self, method: Callable[..., Floats]) -> None:
        self.method = method

    def __get__(self, model: Any, owner: type) -> Callable[..., Floats]:
        if model is None:
            return self.method
        model.required_calibration()
        return MethodType(self.method, model)


class FittedClassifier:
    """A classifier that is fitted once and for all."""

    @property
    def classes_(self) -> NDArray[Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> NoReturn:
        """Refuse, since a model holds no way to train. scikit-learn requires the method."""
        # If this did nothing, cross-validation would score the model on its own training rows.
        raise VeilError(
            "A loaded model cannot be fitted again. To use it as it is, as in "
            "CalibratedClassifierCV, wrap it: sklearn.frozen.FrozenEstimator(model)."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        if not np.array_equal(self.classes_, np.sort(self.classes_)):
            warn(
                "This model's classes are not in sorted order, which scikit-learn assumes, so its "
                "AUC, log loss and calibration would be wrong. Pass it "
                "model.with_sorted_classes()."
            )
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True),
        )


@dataclass(frozen=True, eq=False)
class SortedClasses(FittedClassifier):
    """A model that lists its classes, scores and probabilities in sorted order."""

    model: "Model"

    @property
    def classes_(self) -> NDArray[Any]:
        return self.model.classes_[self._order]

    @property
    def n_features_in_(self) -> int:
        return self.model.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return self.model.feature_names_in_

    def predict(self, X: Any) -> NDArray[Any]:
        return self.model.predict(X)

    def decision_function(self, X: Any) -> Floats:
        model = self.model
        scores = model.scores(model.interface.features(X))
        if len(self._order) > 2:
            return model.class_decisions(scores)[:, self._order]
        return model.decisions(scores) if self._order[0] == 0 else -model.decisions(scores)

    @if_calibrated
    def predict_proba(self, X: Any) -> Floats:
        return self.model.predict_proba(X)[:, self._order]

    def score(self, X: Any, y: Any) -> float:
        return self.model.score(X, y)

    def required_calibration(self) -> Any:
        return self.model.required_calibration()

    @property
    def _order(self) -> Ints:
        return np.argsort(self.model.classes_)
