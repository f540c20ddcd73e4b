"""reconstruct_density."""

from typing import Any

import numpy as np

from veilml.collect.density import Density
from veilml.collect.mechanism import ResponseMechanism, as_numbers
from veilml.collect.problem import Problem, Settings, counted
from veilml.collect.randomizer import Randomizer, mechanism_of
from veilml.core.errors import VeilError, warn
from veilml.core.randomness import Seed


def reconstruct_density(
    z: Any,
    randomizer: Randomizer,
    bins: Any = None,
    method: str = "qp",
    *,
    n_bootstrap: int = 0,
    confidence: float = 0.95,
    random_state: Seed = None,
) -> Density:
    """Estimate the distribution of the true values from randomised ones.

    Parameters
    ----------
    z : one column of reports. Missing numbers are left out.
    randomizer : the one that made them
    bins : the edges, or a count. By default 75, over the randomizer's bounds or a likely range.
    method : "qp" (the penalised programme), "parzen-qp" (Tan and Ng's) or "em"
    n_bootstrap : the resamples for a band in `low` and `high`; 200 is usual
    confidence : the share of resamples within the band
    random_state : steers the resamples

    Returns
    -------
    A result with `density` (per unit of x), `edges`, `masses`, `mean()`, `quantile(q)`, `cdf(x)`,
    `to_frame()` and `save_plot(path)`. For randomised response, it has `categories`.
    """
    mechanism = mechanism_of(randomizer)
    settings = Settings(bins, method, n_bootstrap, confidence, random_state)
    if isinstance(mechanism, ResponseMechanism):
        reports = mechanism.codes(_column(np.asarray(z, object)), "z", True).astype(np.float64)
    else:
        reports = _column(as_numbers(z, "z"))
        if (gaps := np.isnan(reports)).any():
            warn(f"z: {gaps.sum():,} missing value(s) are left out.")
            reports = reports[~gaps]
    problem = Problem.of(reports, mechanism, settings, "z")
    return problem.density(counted(reports, problem.cuts), randomizer.guarantee)


def _column(values: Any) -> Any:
    if values.shape[1:] not in ((), (1,)):
        raise VeilError(f"z must be one column, and its shape is {values.shape}.")
    return values.ravel()
