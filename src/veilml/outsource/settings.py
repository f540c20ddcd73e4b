"""The owner's choices for a masked job, checked."""

from dataclasses import dataclass
from typing import Any, get_args

from veilml.core import defaults
from veilml.core.errors import LeakError, VeilError, is_count, is_within
from veilml.core.randomness import Seed
from veilml.learn.metrics import check_scoring
from veilml.learn.selection import DEFAULT_CS, DEFAULT_GAMMAS, grid_values
from veilml.learn.svm.kernels import Kernel
from veilml.outsource.svm.landmarks import LandmarkKind, adaptive_counts, automatic_counts


def check_noise(noise: object) -> None:
    if not is_within(noise, 0, 1e99):
        raise VeilError(f"`noise` must be a standard deviation, from 0 to 1e99, not {noise!r}.")


@dataclass(frozen=True)
class SvmSettings:
    """The fields are OutsourcedSVC's arguments, and mean the same."""

    kernel: Any = defaults.SVM_KERNEL
    C: Any = None
    gamma: Any = None
    n_landmarks: Any = "auto"
    landmarks: Any = defaults.LANDMARKS
    noise: float = 0.0
    cv: Any = defaults.CV
    random_state: Seed = None
    degree: int = defaults.POLY_DEGREE
    coef0: float | None = None
    class_weight: Any = None
    scoring: Any = None
    threshold: float | None = None
    releasable: bool = False
    method: Any = "svm"
    tuning: Any = defaults.TUNING
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.landmarks not in get_args(LandmarkKind):
            kinds = ", ".join(map(repr, get_args(LandmarkKind)))
            raise VeilError(f"`landmarks` must be one of {kinds}, not {self.landmarks!r}.")
        if self.tuning not in ("auto", "grid"):
            raise VeilError(f"`tuning` must be 'auto' or 'grid', not {self.tuning!r}.")
        if self.seconds is not None and not is_within(self.seconds, 1e-9, 1e9):
            raise VeilError(f"`seconds` must be a number above 0, not {self.seconds!r}.")
        if self.n_landmarks != "auto" and not is_count(self.n_landmarks):
            raise VeilError(
                f"`n_landmarks` must be 'auto' or a count from 1 up, not {self.n_landmarks!r}."
            )
        if self.method not in ("svm", "geometric"):
            raise VeilError(f"`method` must be 'svm' or 'geometric', not {self.method!r}.")
        check_noise(self.noise)
        if not is_count(self.degree, low=0):
            raise VeilError(f"`degree` must be a positive integer, not {self.degree!r}.")
        if self.coef0 is not None and not is_within(self.coef0, -1e308, 1e308):
            raise VeilError(f"`coef0` must be a finite number or None, not {self.coef0!r}.")
        if self.scoring is not None:
            check_scoring(self.scoring)
        self.make_kernel()
        if self.releasable and self.kernel not in ("rbf", "linear"):
            raise VeilError("Only a model with the rbf or linear kernel can be released.")
        if self.releasable and self.landmarks == "centers":
            raise LeakError(
                "A model with `landmarks='centers'` holds rows, so it is not `releasable`."
            )

    @property
    def is_adaptive(self) -> bool:
        """C, gamma, noise and a releasable model are defined on the plain features."""
        needs_plain_features = (
            self.C is not None
            or self.gamma is not None
            or self.kernel != "rbf"
            or self.releasable
            or self.noise > 0
            or self.method == "geometric"
        )
        return self.tuning == "auto" and not needs_plain_features

    @property
    def landmark_kind(self) -> Any:
        if self.landmarks != "auto":
            return self.landmarks
        return "mixture" if self.is_adaptive else "normal"

    def make_kernel(self) -> Kernel:
        # With coef0 = 0 a polynomial has no lower terms, and a cubic cannot even draw a circle.
        coef0 = float(self.kernel == "poly") if self.coef0 is None else float(self.coef0)
        return Kernel(self.kernel, int(self.degree), coef0)

    def grid(self, n_features: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The values of C and of gamma, which the linear kernel ignores."""
        Cs = grid_values("C", self.C, DEFAULT_CS)
        gammas = grid_values("gamma", self.gamma, DEFAULT_GAMMAS)
        cap = 1 / n_features
        if self.kernel == "linear":
            return Cs, (1.0,)
        if self.releasable and self.gamma is None:
            return Cs, (*(gamma for gamma in gammas if gamma < cap), cap)
        if self.releasable and gammas[-1] > cap:
            raise VeilError(f"A releasable model needs `gamma` of at most 1/n = {cap:.4g}.")
        return Cs, gammas

    def landmark_counts(self, n_rows: int, n_features: int) -> tuple[int, int]:
        """How many landmarks the search starts with, and how many are sent."""
        if self.n_landmarks != "auto":
            return int(self.n_landmarks), int(self.n_landmarks)
        if self.is_adaptive:
            return adaptive_counts(n_rows)
        return automatic_counts(self.make_kernel(), n_rows, n_features)
