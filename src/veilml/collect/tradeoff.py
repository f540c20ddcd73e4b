"""The curve of information loss against privacy loss, by simulation."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from veilml.collect import guarantees
from veilml.collect.measures import for_loss, information_loss, law_of
from veilml.collect.reconstruction.bins import edges_for
from veilml.collect.reconstruction.problem import Problem, ReconstructionSettings, counted
from veilml.core import progress
from veilml.core.errors import VeilError, check_limit, collecting_warnings
from veilml.core.randomness import Entropy, Seed, generator

_MOST_AT_ONCE = 10**8
_MOST_VALUES = 10**10


def tradeoff_curve(
    prior: Any,
    n_values: int,
    kind: Any = "add",
    noise: str = "uniform",
    *,
    losses: Sequence[float] = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    bins: Any = None,
    method: str = "qp",
    repeats: int = 10,
    random_state: Seed = None,
) -> pd.DataFrame:
    """What each privacy loss would cost, before any value is collected.

    Parameters
    ----------
    prior : a SciPy distribution or a sample, from which `n_values` true values are drawn
    kind, noise : as in `Randomizer.for_privacy_loss`
    losses : the privacy losses to try
    bins, method : as in `reconstruct_density`. A count of bins spans the prior.
    repeats : the simulations for each loss
    random_state : steers the simulations

    Returns
    -------
    A row for each loss, with `privacy_loss`, `noise`, and the mean `information_loss` with its
    `deviation`.
    """
    if not all(isinstance(count, Integral) and int(count) > 0 for count in (n_values, repeats)):
        raise VeilError("n_values and repeats must be whole numbers from 1 up.")
    check_limit("values in all repeats", int(n_values) * int(repeats), _MOST_VALUES, "Use fewer.")
    check_limit("values", int(n_values), _MOST_AT_ONCE, "Use fewer.")
    law, entropy = law_of(prior), Entropy(generator(random_state).bytes)
    edges = edges_for(law.quantile(np.array([1e-4, 1 - 1e-4])), None, bins, "The prior")
    settings, rows = ReconstructionSettings(edges, method), []
    advance = progress.stage("Simulating", np.size(losses))
    for loss in np.ravel(losses).tolist():
        mechanism, found = for_loss(loss, law, kind, noise, None), []
        for _ in range(repeats):
            values = law.quantile(entropy.uniform(n_values)).clip(edges[0], edges[-1])
            reports = mechanism.simulate(values, entropy)
            with collecting_warnings():  # They would be about values that nobody has.
                problem = Problem.of(reports, mechanism, settings, "The simulation")
            estimate = problem.density(
                counted(reports, problem.cuts), guarantees.of_values(mechanism)
            )
            found.append(information_loss(law, estimate))
        rows.append((loss, mechanism.noise.text, np.mean(found), np.std(found)))
        advance()
    return pd.DataFrame(rows, columns=["privacy_loss", "noise", "information_loss", "deviation"])
