"""Taylor weights as the moments that they are: T = Σᵢ cᵢ (1, uᵢ)^⊗d, over the support vectors."""

from typing import Any

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.learn.taylor.monomials import count_monomials, monomials


def moment_tensor(weights: Floats, n: int, degree: int) -> Floats:
    """From the leading weights, since those up to any degree are a model of that degree."""
    terms = monomials(n, degree)
    products = _products(n, degree)
    places: Any = 0
    for _ in range(degree):
        places = products[:, places]
    return np.asarray((weights[: terms.count] / terms.norms)[places])


def _products(n: int, degree: int) -> Ints:
    """Where each of (1, u) times each monomial of a lower degree is among the monomials."""
    terms = monomials(n, degree)
    # Random tags add up as exponents do, so a product is found by its tag.
    variable_tags = np.random.default_rng(0).integers(1 << 55, size=n)
    (first, rest), tags = terms.factors, np.zeros(terms.count, dtype=np.int64)
    for t in range(1, degree + 1):
        run = slice(count_monomials(n, t - 1) - 1, count_monomials(n, t) - 1)
        tags[1:][run] = variable_tags[first[run]] + tags[rest[run]]
    order = np.argsort(tags)
    wanted = np.append(0, variable_tags)[:, None] + tags[: terms.n_lower]
    return np.asarray(order[np.searchsorted(tags[order], wanted)].astype(np.int32))
