"""Secure aggregation: each pair of holders shares a mask that one adds and the other subtracts."""

import hashlib
import math
from collections.abc import Mapping, Sequence

import numpy as np
from nacl.bindings import randombytes_buf_deterministic
from nacl.exceptions import CryptoError

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError
from veilml.core.secret import Secret
from veilml.crypto.party_key import PartyKey

# With two, the sum would show each the other's terms.
LEAST_HOLDERS = 3


def stream(seed: bytes, count: int) -> Ints:
    """ChaCha20's words for a seed of 32 bytes."""
    return np.frombuffer(randombytes_buf_deterministic(8 * count, seed), "<i8")


class Masker(Secret):
    """One holder's masks for one training, from a key that is never stored."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._key = PartyKey.new()
        self._shared: dict[str, bytes] = {}
        self.public = self._key.public

    def meet(self, other: str, public: str) -> None:
        try:
            self._shared[other] = self._key.box(public).shared_key()
        except CryptoError:
            raise VeilError("Its key for this training is not valid.") from None

    def masked(self, words: Ints, request: bytes) -> Ints:
        """Masks cancel only between holders that got the same `request`, which is never repeated.

        A zero is appended, so that the sum shows whether they did.
        """
        masked = np.append(words, 0)
        for other, shared in self._shared.items():
            seed = hashlib.blake2b(request, key=shared, digest_size=32).digest()
            masked += stream(seed, len(masked)) * (1 if self._name < other else -1)
        return masked


def unmasked(parts: Mapping[str, Ints]) -> Ints:
    total: Ints = np.sum(list(parts.values()), axis=0)
    if total[-1]:
        raise VeilError(
            f"The masks do not cancel, so one of {', '.join(parts)} did not follow the protocol."
        )
    return total[:-1]


class FixedPoint:
    """Arrays as integers. Each has a public bound on its sum, which sets its precision."""

    def __init__(self, *fields: tuple[int, float]) -> None:
        """Each field is a size and a bound."""
        self._sizes = [size for size, _ in fields]
        self._scales = [2.0 ** (61 - math.ceil(math.log2(bound))) for _, bound in fields]
        self.size = sum(self._sizes)

    def encode(self, *arrays: Floats) -> Ints:
        pairs = zip(arrays, self._scales, strict=True)
        return np.concatenate([np.rint(values.ravel() * scale) for values, scale in pairs]).astype(
            np.int64
        )

    def decode(self, words: Ints) -> Sequence[Floats]:
        parts = np.split(words, np.cumsum(self._sizes)[:-1])
        return [values / scale for values, scale in zip(parts, self._scales, strict=True)]
