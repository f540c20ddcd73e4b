"""The values of epsilon and delta that veilml takes, and what they rest on."""

from numbers import Real
from typing import Any

from veilml.core.errors import VeilError

# Beyond these, the noise would swamp the solver's arithmetic, or vanish in its rounding.
LEAST_EPSILON, MOST_EPSILON = 1e-4, 1e9
LEAST_DELTA = 1e-30
# Among the assumptions of every guarantee that rests on `noise`.
OPENDP_ASSUMPTION = (
    "OpenDP's samplers and accounting are right. OpenDP marks those used here as contributed "
    '("contrib"), which means that it has not yet vetted them.'
)


def check_epsilon(epsilon: Any, name: str = "epsilon") -> float:
    if not (_is_number(epsilon) and LEAST_EPSILON <= epsilon <= MOST_EPSILON):
        raise VeilError(
            f"`{name}` must be a number from {LEAST_EPSILON:g} to {MOST_EPSILON:g}, "
            f"not {epsilon!r}."
        )
    return float(epsilon)


def check_delta(delta: Any, name: str = "delta") -> float:
    if not (_is_number(delta) and (delta == 0 or LEAST_DELTA <= delta < 1)):
        raise VeilError(f"`{name}` must be 0, or from {LEAST_DELTA:g} to under 1, not {delta!r}.")
    return float(delta)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
