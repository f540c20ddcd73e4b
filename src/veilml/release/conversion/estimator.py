"""convert_svc, and the scikit-learn classifier that it returns."""

import os
from typing import Any, NoReturn

import numpy as np
from sklearn.utils.metaestimators import available_if

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.models.estimator import ModelClassifier
from veilml.models.model import Model
from veilml.release.conversion.expansion import convert, file_source
from veilml.release.conversion.sklearn_source import estimator_source
from veilml.release.conversion.source import outsourced_source


class ConvertedSVC(ModelClassifier):
    """The result of `convert_svc`. It keeps no reference to its source.

    Attributes
    ----------
    degree_, gamma_ : of the expansion; 1 and None for a linear kernel
    agreement_ : the share of X, or else of the support vectors, that get the source's label
    guarantee_ : what the model tells whoever gets it
    model_ : the result as plain data, which `veilml.save` writes
    """

    degree_: int
    gamma_: float | None
    agreement_: float

    def fit(self, X: Any, y: Any) -> NoReturn:
        raise VeilError("A converted model cannot be fitted. Convert another, or use TaylorSVC.")

    @available_if(lambda self: self.model_.calibration is not None)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self.model_.predict_proba(X)

    def _scores(self, X: Any) -> Floats:
        return self.model_.scores(self.model_.interface.features(X))


def convert_svc(
    source: Any, degree: int | str = "auto", accept_leak: bool = False, X: Any = None
) -> ConvertedSVC:
    """Rewrite a Gaussian or linear SVM as a classifier that stores no support vector.

    Parameters
    ----------
    source : a fitted SVC or OutsourcedSVC, also at the end of a Pipeline of scalers or as a
        search's best estimator; a loaded outsourced model; or the path of that or a LIBSVM model
    degree : of the Taylor expansion. "auto" is 2, or the highest up to 5 at which the weights are
        too few to give the support vectors back.
    accept_leak : allow a higher degree than that, which otherwise raises LeakError
    X : rows, as the source takes them, on which to measure `agreement_`
    """
    if isinstance(source, str | os.PathLike):
        plain = file_source(source)
    else:
        plain = outsourced_source(source) if isinstance(source, Model) else estimator_source(source)
    conversion, converted = convert(plain, degree, accept_leak, X), ConvertedSVC()
    converted.model_, interface = conversion.model, plain.interface
    converted.classes_ = (
        conversion.model.classes_ if plain.classes is None else plain.classes.copy()
    )
    converted.degree_, converted.gamma_ = conversion.degree, plain.gamma
    converted.agreement_ = conversion.agreement
    converted.n_features_in_ = len(interface.columns) or interface.n_features
    if interface.columns:
        converted.feature_names_in_ = np.array(interface.columns, dtype=object)
    return converted
