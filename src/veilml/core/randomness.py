"""Two sources of randomness: the system's for secrets, and a seeded one for experiments."""

import os
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError

Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


class Entropy:
    """Draws every value from the operating system, so no generator's state can be inferred.

    Only tests pass `source`.
    """

    def __init__(self, source: Callable[[int], bytes] = os.urandom) -> None:
        self._source = source

    def token(self) -> str:
        return self._source(16).hex()

    def uniform(self, *shape: int) -> Floats:
        """Uniform on the open interval (0, 1)."""
        words = self._words(int(np.prod(shape))) >> np.uint64(12)
        return ((words + 0.5) * 2.0**-52).reshape(shape)

    def normal(self, *shape: int) -> Floats:
        return np.asarray(ndtri(self.uniform(*shape)))

    def integers(self, bound: int, *shape: int) -> Ints:
        """From 0 to under `bound`, which is a power of two or far below 2⁶⁴."""
        words = self._words(int(np.prod(shape))) % np.uint64(bound)
        return words.astype(np.int64).reshape(shape)

    def permutation(self, count: int) -> Ints:
        return np.argsort(self._words(count))

    def _words(self, count: int) -> NDArray[np.uint64]:
        return np.frombuffer(self._source(8 * count), dtype=np.uint64)


def generator(random_state: Seed) -> np.random.Generator:
    """The generator behind folds, landmarks and pools. There is no default seed."""
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise VeilError(
            f"`random_state` must be an integer from 0 up, not {random_state!r}."
        ) from error


def streams(random_state: Seed) -> tuple[np.random.Generator, np.random.Generator]:
    """One for the folds, which a provider sees, and another for what it must not work out."""
    shown, secret = generator(random_state).integers(2**63, size=(2, 4))
    return np.random.default_rng(shown), np.random.default_rng(secret)
