"""Goal: each person's value. Knows: one column's reports, and their mechanism."""

import numpy as np

from veilml.audit.attacks.attack import Attack, Given, Knowledge, Values
from veilml.audit.attacks.solvers.guessing import densest
from veilml.audit.attacks.views import ReportsView
from veilml.audit.clock import Clock
from veilml.collect.mechanisms.mechanism import Mechanism, ResponseMechanism
from veilml.collect.mechanisms.randomizer import Randomizer
from veilml.collect.reconstruction.density import Density
from veilml.core.arrays import Floats
from veilml.core.randomness import Entropy

_SIMULATED = 200_000
_GROUPS = 200


def recover(view: ReportsView, given: Given, clock: Clock) -> Values:
    tries = _guess_values(view.reports, view.mechanism, view.prior, view.reach, view.entropy)
    loss = Randomizer._of(view.mechanism).privacy_loss(view.prior)
    return Values({view.column: tries}, f"The privacy loss is about {loss:.2f}.")


def _guess_values(
    reports: Floats, mechanism: Mechanism, prior: Density, reach: float, entropy: Entropy
) -> list[Floats]:
    """Ways to guess each report's value to within `reach`.

    For numbers, the first randomizes values from the prior, and looks at those with a similar
    report. The second undoes the middle noise, which does better where the bins are too coarse.
    """
    if isinstance(mechanism, ResponseMechanism):
        best = (mechanism.matrix * prior.masses).argmax(axis=1)
        return [1.0 * best[reports.astype(np.int64)]]
    values = prior.quantile(entropy.uniform(_SIMULATED))
    cuts = np.quantile(reports, np.arange(1, _GROUPS) / _GROUPS)
    groups = np.searchsorted(cuts, mechanism.simulate(values, entropy))
    members = (values[groups == group] for group in range(_GROUPS))
    guesses = np.array([densest(similar if len(similar) else values, reach) for similar in members])
    middle = mechanism.noise.quantile(0.5)
    undone = reports / (middle or 1) if mechanism.kind == "multiply" else reports
    undone = reports - middle if mechanism.is_additive else undone
    return [guesses[np.searchsorted(cuts, reports)], undone]


ATTACK = Attack(
    "value_guessing",
    "Each person's {column}",
    ReportsView,
    Knowledge.THE_REPORTS,
    recover,
    "Any report tells something. If this is too much, add noise, or lower the epsilon.",
)
