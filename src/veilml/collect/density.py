"""What `reconstruct_density` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee


@dataclass(frozen=True, eq=False, repr=False)
class Density:
    """A histogram of the true values. For categories, each has a bin of width 1."""

    # Per unit of x.
    density: Floats
    edges: Floats
    guarantee: Guarantee
    n_values: int
    method: str
    # The penalty of "qp", the bandwidth of "parzen-qp", or the steps of "em".
    smoothing: float
    # The band, for each bin by itself, if one was asked for.
    low: Floats | None = None
    high: Floats | None = None
    categories: tuple[str, ...] | None = None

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
        return np.interp(x, self.edges, np.append(0, self.masses.cumsum()))

    def quantile(self, q: Any) -> Any:
        """For a share from 0 to 1, or an array of them."""
        self._check_numbers()
        levels = np.asarray(q if np.asarray(q).dtype.kind in "iuf" else -1, dtype=np.float64)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise VeilError(f"A quantile is a share from 0 to 1, not {q!r}.")
        used = np.flatnonzero(self.masses > 0)
        shares, widths = self.masses[used], np.diff(self.edges)[used]
        at = np.searchsorted(shares.cumsum(), levels).clip(max=len(used) - 1)
        short = ((shares.cumsum()[at] - levels) / shares[at]).clip(0, 1)
        return self.edges[used[at] + 1] - short * widths[at]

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
