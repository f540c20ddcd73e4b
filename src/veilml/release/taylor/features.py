"""Taylor features as a scikit-learn transformer."""

from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from veilml.core.arrays import Matrix
from veilml.core.errors import VeilError, check_limit
from veilml.learn.selection import grid_values
from veilml.learn.taylor.expansion import Expansion, check_degree, check_size
from veilml.learn.taylor.monomials import count_monomials, monomials
from veilml.models.interface import as_veil_error

MAX_VALUES = 2_000_000_000


class TaylorFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Features whose inner product is the Gaussian kernel's Taylor series, cut at `degree`.

    They are the monomials of PolynomialFeatures, in the same order, each times a constant and
    exp(−gamma·‖x‖²). A row's features have norm at most 1. Sparse input gives sparse output.

    Parameters
    ----------
    degree : int, default=2
        The highest degree of a monomial.
    gamma : float or "auto", default="auto"
        The kernel's width. "auto" is 1 / n_features.

    Attributes
    ----------
    gamma_ : float
        The value in use.
    n_output_features_ : int
        The binomial coefficient C(n_features + degree, degree).
    """

    def __init__(self, degree: int = 2, gamma: float | str = "auto") -> None:
        self.degree = degree
        self.gamma = gamma

    def fit(self, X: Any, y: Any = None) -> Self:
        degree = check_degree(self.degree)
        gamma: object = self.gamma
        if not (isinstance(gamma, Real) or (isinstance(gamma, str) and gamma == "auto")):
            raise VeilError(f"`gamma` must be 'auto' or a number, not {gamma!r}.")
        n_features = self._rows(X, reset=True).shape[1]
        check_size(n_features, degree, fix="Or select columns first.")
        (self.gamma_,) = grid_values("gamma", 1 / n_features if gamma == "auto" else gamma, ())
        self.n_output_features_ = count_monomials(n_features, degree)
        self._expansion = Expansion(degree, self.gamma_)
        return self

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = self._rows(X, reset=False)
        sparse = scipy.sparse.issparse(X)
        size = (
            self._expansion.sparse_counts(X).sum() if sparse else len(X) * self.n_output_features_
        )
        fix = "Transform fewer rows at a time, or use TaylorSVC, which never writes them out."
        check_limit("feature values", int(size), MAX_VALUES, fix)
        features = self._expansion.features(X)
        return type(X)(features) if sparse else features

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The monomials' names, as PolynomialFeatures spells them: "1", "x0", "x0^2", "x0 x1"."""
        check_is_fitted(self)
        seen = getattr(self, "feature_names_in_", None)
        names = seen if input_features is None else input_features
        if names is None:
            names = [f"x{index}" for index in range(self.n_features_in_)]
        # The wording is scikit-learn's own, which its checks look for.
        if seen is not None and not np.array_equal(seen, names):
            raise VeilError("input_features is not equal to feature_names_in_.")
        if len(names) != self.n_features_in_:
            raise VeilError(f"input_features should have length equal to {self.n_features_in_}.")
        terms = monomials(len(names), self._expansion.degree)
        return np.array(list(terms.names(list(map(str, names)))), dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_expansion")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _rows(self, X: Any, reset: bool) -> Matrix:
        with as_veil_error():
            return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
