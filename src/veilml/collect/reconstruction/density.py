"""What `reconstruct_density` returns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from veilml.collect.intervals.column import Intervals
from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee


@dataclass(frozen=True, eq=False, repr=False)
class Density:
    """A histogram of the true values. For categories, each has a bin of width 1.

    The histogram is a smoothed estimate. The methods that end in `_interval` say how far off it
    may be. They assume no smoothness, and all hold together at the level `confidence`.
    """

    # Per unit of x.
    density: Floats
    edges: Floats
    guarantee: Guarantee
    n_values: int
    method: str
    # The penalty of "qp", the bandwidth of "parzen-qp", or the steps of "em".
    smoothing: float
    # The confidence band of the density, if one was asked for.
    low: Floats | None = None
    high: Floats | None = None
    categories: tuple[str, ...] | None = None
    confidence: float = 0.95
    _intervals: Intervals | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A lambda cannot be pickled, and must not keep the histogram from it.
        if self._intervals is None or self._intervals.holds_code:
            return vars(self) | {"_intervals": None}
        # A fresh copy leaves out the cached linear program, which is large.
        return vars(self) | {"_intervals": replace(self._intervals)}

    def __repr__(self) -> str:
        return f"<veilml density: {len(self.density)} bins, from {self.n_values:,} values>"

    @property
    def masses(self) -> Floats:
        """Each bin's share of the values."""
        return self.density * np.diff(self.edges)

    def mean(self) -> float:
        self._check_numbers()
        return float(self.masses @ (self.edges[:-1] + self.edges[1:]) / 2)

    def cdf(self, x: Any) -> Any:
        self._check_numbers()
        return np.interp(_values(x), self.edges, np.append(0, self.masses.cumsum()))

    def quantile(self, q: Any) -> Any:
        """For a share from 0 to 1, or an array of them."""
        self._check_numbers()
        levels = _levels(q)
        used = np.flatnonzero(self.masses > 0)
        shares, widths = self.masses[used], np.diff(self.edges)[used]
        at = np.searchsorted(shares.cumsum(), levels).clip(max=len(used) - 1)
        short = ((shares.cumsum()[at] - levels) / shares[at]).clip(0, 1)
        return self.edges[used[at] + 1] - short * widths[at]

    @property
    def limits(self) -> tuple[float, float]:
        """The randomizer's bounds, or −inf and inf. An interval this wide tells nothing."""
        return self._known().limits

    def mean_interval(self) -> tuple[float, float]:
        """A confidence interval for the mean of the true values.

        Without bounds, it cannot allow for rare, far values that no respondent had.

        Returns
        -------
        low, high : float
            They equal `limits` if the reports cannot tell.
        """
        low, high = _around(self.mean(), self._known().mean(), self.limits)
        return float(low), float(high)

    def quantile_interval(self, q: Any) -> tuple[Any, Any]:
        """Confidence intervals for quantiles of the true values.

        Parameters
        ----------
        q : float or array of floats from 0 to 1

        Returns
        -------
        low, high : in the shape of `q`
            An end that the reports cannot tell is that of `limits`.
        """
        return _around(self.quantile(q), self._known().quantiles(_levels(q).ravel()), self.limits)

    def cdf_interval(self, x: Any) -> tuple[Any, Any]:
        """Confidence intervals for the fraction of true values at or below `x`.

        Parameters
        ----------
        x : float or array of floats

        Returns
        -------
        low, high : in the shape of `x`
        """
        return _around(self.cdf(x), self._known().cdf(_values(x).ravel()))

    def mass_interval(self) -> tuple[Floats, Floats]:
        """Confidence intervals for `masses`, the fraction of values in each bin or category.

        Returns
        -------
        low, high : arrays in the shape of `masses`
        """
        return _around(self.masses, self._known().masses)

    def with_band(self) -> Self:
        """A copy whose `low` and `high` are `mass_interval()`, per unit of x."""
        low, high = np.array(self.mass_interval()) / np.diff(self.edges)
        return replace(self, low=np.minimum(low, self.density), high=np.maximum(high, self.density))

    def to_frame(self) -> pd.DataFrame:
        """A row for each bin."""
        ends = {"start": self.edges[:-1], "end": self.edges[1:]}
        columns: dict[str, Any] = {"category": self.categories} if self.categories else ends
        columns |= {"share": self.masses, "density": self.density}
        if self.low is not None:
            columns |= {"low": self.low, "high": self.high}
        return pd.DataFrame(columns)

    def save_plot(self, path: PathLike) -> None:
        """As PNG, SVG or PDF, by the name's ending."""
        from veilml.collect.plots import plot_densities  # Matplotlib is slow to import.

        plot_densities({"value": {"Reconstructed": self}}, {}, path)

    def _check_numbers(self) -> None:
        if self.categories:
            raise VeilError("Categories have no mean or quantiles. Read `masses`.")

    def _known(self) -> Intervals:
        if self._intervals is None:
            raise VeilError(
                "This result was stored without what its intervals need. Call reconstruct_density "
                "on the reports again."
            )
        return self._intervals


def _values(x: Any) -> Floats:
    try:
        return np.asarray(x, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise VeilError("x must be a number that a float can hold, or an array of them.") from None


def _levels(q: Any) -> Floats:
    levels = np.asarray(q if np.asarray(q).dtype.kind in "iuf" else -1, dtype=np.float64)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise VeilError(f"A quantile is a share from 0 to 1, not {q!r}.")
    return levels


def _around(estimate: Any, ends: Floats, limits: tuple[float, float] = (0, 1)) -> tuple[Any, Any]:
    """Smoothing can move an estimate out of its interval, which is then widened to hold it."""
    low, high = ends.reshape(2, *np.shape(estimate))
    estimate = np.clip(estimate, *limits)
    return np.minimum(low, estimate), np.maximum(high, estimate)
