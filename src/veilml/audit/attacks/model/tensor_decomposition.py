"""Goal: the support vectors. Knows: the weights, and not how many support vectors there are."""

import numpy as np

from veilml.audit.attacks.attack import Attack, DoesNotApply, Given, Knowledge, Rows
from veilml.audit.attacks.solvers.decompose import decompose
from veilml.audit.attacks.solvers.moments import moment_tensor
from veilml.audit.attacks.views import ModelView, Weights
from veilml.audit.clock import Clock
from veilml.core.arrays import Floats

_MOST_ENTRIES = 20_000_000


def recover(view: ModelView, given: Given, clock: Clock) -> Rows:
    if not view.weights:
        raise DoesNotApply("It needs a Taylor model.")
    found = []
    finished = True
    for index, weights in enumerate(view.weights):
        # An even split would leave each of many weight vectors too little to finish any.
        vectors, done = _terms(weights, clock.part(1 / min(3, len(view.weights) - index)))
        found.append(weights.rows(vectors[:, 1:] / vectors[:, :1] / weights.stretch))
        finished &= done
        if clock.is_up:
            return Rows(np.vstack(found), finished=finished and index + 1 == len(view.weights))
    return Rows(np.vstack(found), finished=finished)


def _terms(weights: Weights, clock: Clock) -> tuple[Floats, bool]:
    n, degree = len(weights.columns), weights.expansion.degree
    used = max(d for d in range(1, min(degree, 20) + 1) if d == 1 or (n + 1) ** d <= _MOST_ENTRIES)
    tensor = moment_tensor(weights.values, n, used)
    if used > 2 and tensor.any():
        return decompose(tensor, clock, np.random.default_rng(0))
    # A matrix has no unique terms. These are right only if one row outweighs all the others.
    vectors = tensor[None] if used == 1 else np.atleast_2d(tensor.reshape(-1, n + 1)[0])
    if used == 2:
        values, axes = np.linalg.eigh(tensor)
        vectors = np.vstack([vectors, axes.T[np.abs(values).argmax()]])
    return vectors, degree <= 2 or not tensor.any()


ATTACK = Attack(
    "tensor_decomposition",
    "Rows from the weights alone",
    ModelView,
    Knowledge.NOTHING,
    recover,
    "Use a lower degree, or train with differential privacy (`veilml.train` with `epsilon`).",
    effort=6,
)
