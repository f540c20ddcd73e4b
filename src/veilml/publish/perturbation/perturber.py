"""Perturbation of number columns, as a scikit-learn transformer."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from veilml.core import defaults
from veilml.core.arrays import Floats
from veilml.core.errors import VeilError, check_limit, is_count
from veilml.core.guarantee import Guarantee
from veilml.core.randomness import Entropy
from veilml.core.rotation import draw_rotation
from veilml.models.interface import as_veil_error
from veilml.publish.guarantees import perturbation_guarantee
from veilml.publish.perturbation.key import Method, Motion, Perturbation

MAX_COLUMNS = 5000
MAX_GROUP = 10_000


class Perturber(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Perturbs standardized columns. This is obfuscation: read `guarantee_`.

    Each fit draws a new secret motion, and each transform new noise, from the operating system.
    With a motion, the fitted transformer holds a key, and cannot be pickled.

    Parameters
    ----------
    method : {"geometric", "rotation", "projection", "noise", "condensation"}, default="geometric"
        "geometric" is a rotation, a shift and noise. The last two keep each column's units.
    noise : float, optional
        The standard deviation of Gaussian noise, in units of each column's own. If not given,
        0.05 for "geometric", 0.5 for "noise", and otherwise 0.
    n_components : int, optional
        For "projection", the number of columns to give. If not given, half of them.
    group_size : int, optional
        For "condensation", the rows in a group of neighbors. If not given, 10.

    Attributes
    ----------
    guarantee_ : Guarantee
        What the perturbed columns hide and reveal.
    """

    def __init__(
        self,
        method: str = defaults.PERTURBATION,
        *,
        noise: float | None = None,
        n_components: int | None = None,
        group_size: int | None = None,
    ) -> None:
        self.method = method
        self.noise = noise
        self.n_components = n_components
        self.group_size = group_size

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's mean and standard deviation, and draw a secret motion.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numbers, with no missing value.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self.perturbation_ = self.draw(self._rows(X, reset=True))
        return self

    def transform(self, X: Any) -> Floats:
        """Perturb rows, with fresh noise.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numbers, with no missing value.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out)
        """
        check_is_fitted(self)
        return self.perturbation_.apply(self._rows(X, reset=False), Entropy())

    @property
    def guarantee_(self) -> Guarantee:
        check_is_fitted(self)
        return perturbation_guarantee(self.perturbation_, super().get_feature_names_out().tolist())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        names = super().get_feature_names_out(input_features).tolist()
        return np.array(output_names(self.perturbation_, names), dtype=object)

    def draw(self, rows: Floats) -> Perturbation:
        """What `fit` keeps, for rows that may have NaN."""
        method: Any = self.method
        if method not in get_args(Method):
            raise VeilError(f"The perturbation must be one of {get_args(Method)}, not {method!r}.")
        width = rows.shape[1]
        entropy = Entropy()
        motion = None
        check_limit("columns to perturb", width, MAX_COLUMNS, "Select columns first.")
        count = self._count("n_components", "projection", (width + 1) // 2, 1, width)
        size = self._count("group_size", "condensation", defaults.GROUP_SIZE, 3, MAX_GROUP)
        if method in ("geometric", "rotation", "projection"):
            count = count if method == "projection" else width
            matrix = np.sqrt(width / count) * draw_rotation(width, entropy)[:count]
            shift = 2 * entropy.uniform(count) - 1 if method == "geometric" else np.zeros(count)
            motion = Motion(matrix, shift)
        scaler = StandardScaler().fit(rows)
        return Perturbation(method, scaler.mean_, scaler.scale_, motion, self._noise(), size)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True
        return tags

    def _noise(self) -> float:
        usual = {"geometric": defaults.GEOMETRIC_NOISE, "noise": defaults.ADDITIVE_NOISE}
        noise: object = usual.get(self.method, 0.0) if self.noise is None else self.noise
        if not (isinstance(noise, Real) and 0 <= float(noise) < 1e9):
            raise VeilError(f"`noise` must be a number from 0 up, not {noise!r}.")
        if self.method == "noise" and not noise:
            raise VeilError("With `noise=0`, additive noise would leave the columns as they are.")
        return float(noise)

    def _count(self, name: str, method: str, usual: int, least: int, most: int) -> int:
        given = getattr(self, name)
        if given is None or self.method != method:  # Ignored, so that a grid may vary the method.
            return usual
        if not is_count(given, least, most):
            raise VeilError(f"`{name}` must be a count from {least} to {most:,}, not {given!r}.")
        return int(given)

    def _rows(self, X: Any, reset: bool) -> Floats:
        with as_veil_error():
            return np.asarray(validate_data(self, X, reset=reset, dtype=np.float64))


def perturber_for(
    columns: Sequence[str], perturbation: str | Perturber, **settings: Any
) -> Perturber:
    """From the arguments of `anonymize`. A setting that would have no effect is refused."""
    given = {name: value for name, value in settings.items() if value is not None}
    if not columns and (given or perturbation != defaults.PERTURBATION):
        raise VeilError("The options of a perturbation need `perturb` with its columns.")
    if isinstance(perturbation, Perturber):
        if given:
            raise VeilError(f"Pass `{min(given)}` to the Perturber, and not beside it.")
        return perturbation
    for name, method in (("n_components", "projection"), ("group_size", "condensation")):
        if name in given and perturbation != method:
            raise VeilError(f"`{name}` needs `perturbation={method!r}`.")
    return Perturber(perturbation, **given)


def output_names(perturbation: Perturbation, names: list[str]) -> list[str]:
    if perturbation.method != "projection":
        return names
    return [f"projection_{number}" for number in range(1, perturbation.width + 1)]
