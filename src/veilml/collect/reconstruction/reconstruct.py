"""reconstruct_density."""

from typing import Any

import numpy as np

from veilml.collect.intervals.evidence import Evidence
from veilml.collect.mechanisms.mechanism import ResponseMechanism, as_numbers
from veilml.collect.mechanisms.randomizer import Randomizer, mechanism_of
from veilml.collect.reconstruction.density import Density
from veilml.collect.reconstruction.problem import Problem, ReconstructionSettings
from veilml.core import defaults
from veilml.core.errors import VeilError, is_count, warn
from veilml.core.randomness import Seed


def reconstruct_density(
    z: Any,
    randomizer: Randomizer,
    bins: Any = None,
    method: str = defaults.RECONSTRUCTION_METHOD,
    *,
    n_bootstrap: int = 0,
    confidence: float = 0.95,
    random_state: Seed = None,
) -> Density:
    """Estimate the distribution of the true values from one column of randomized ones.

    Parameters
    ----------
    z : array-like of shape (n_reports,)
        The reports. Missing numbers are left out.
    randomizer : Randomizer
        The one that made them.
    bins : int or array-like, optional
        A count, or the edges. If not given, 75 bins over the randomizer's bounds or a likely range.
    method : {"qp", "parzen-qp", "em"}, default="qp"
        A penalized quadratic program, Tan and Ng's program, or expectation maximization.
    n_bootstrap : int, default=0
        Any count from 20 to 10,000 fills in `low` and `high`, as `Density.with_band` does.
    confidence : float, default=0.95
        The probability that all of the result's intervals hold.
    random_state : int, optional
        Has no effect, since nothing is resampled.

    Returns
    -------
    Density
        Its confidence intervals are computed when they are asked for.
    """
    mechanism = mechanism_of(randomizer)
    if not (is_count(n_bootstrap, 20, 10_000) or n_bootstrap == 0):
        raise VeilError(f"`n_bootstrap` must be 0, or from 20 to 10,000, not {n_bootstrap!r}.")
    settings = ReconstructionSettings(bins, method, n_bootstrap > 0, confidence)
    if isinstance(mechanism, ResponseMechanism):
        reports = mechanism.codes(_column(np.asarray(z, object)), "z", True).astype(np.float64)
    else:
        reports = _column(as_numbers(z, "z"))
        if (gaps := np.isnan(reports)).any():
            warn(f"z: {gaps.sum():,} missing value(s) are left out.")
            reports = reports[~gaps]
    # The intervals need the order, and it makes up for its cost in all that follows.
    reports = np.sort(reports)
    problem = Problem.of(reports, mechanism, settings, "z")
    below = np.searchsorted(reports, problem.cuts, side="right")
    counts = np.diff(below, prepend=0, append=len(reports)).astype(np.float64)
    evidence = Evidence.of(reports, len(problem.categories or ()))
    return problem.density(counts, randomizer.guarantee, evidence)


def _column(values: Any) -> Any:
    if values.shape[1:] not in ((), (1,)):
        raise VeilError(f"`z` must be one column, and its shape is {values.shape}.")
    return values.ravel()
