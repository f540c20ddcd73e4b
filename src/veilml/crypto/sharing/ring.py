"""Arithmetic modulo 2⁶⁴, and streams of random words."""

import hashlib
import math
from typing import Any, TypeAlias

import numpy as np
from nacl.bindings import randombytes_buf_deterministic
from numpy.typing import NDArray

from veilml.core.arrays import Floats, Ints

# NumPy's unsigned integers wrap around, which is reduction modulo 2⁶⁴.
Words: TypeAlias = NDArray[np.uint64]
Shape: TypeAlias = tuple[int, ...]
SEED_BYTES = 32
# A sum of this many products of two signed 22-bit limbs is exact in a float64.
GRAM_ROWS = 2048


def word(value: int) -> np.uint64:
    return np.uint64(value % 2**64)


def to_words(values: Any) -> Words:
    """The nearest integers, in two's complement."""
    return np.asarray(np.rint(values), np.int64).view(np.uint64)


def signed(words: Words) -> Ints:
    return words.view(np.int64)


class Stream:
    """ChaCha20's words for a seed. Every draw has its own subkey, so no word serves twice."""

    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self.n_draws = 0

    def draw(self, shape: Shape) -> Words:
        self.n_draws += 1
        count = self.n_draws.to_bytes(8, "little")
        key = hashlib.blake2b(count, key=self._seed, digest_size=SEED_BYTES).digest()
        data = randombytes_buf_deterministic(8 * math.prod(shape), key)
        return np.frombuffer(data, "<u8").reshape(shape)


def dot_rows(left: Words, right: Words) -> Words:
    """The product of each row of `left` with each row of `right`, over any leading axes."""
    products: Words = np.einsum("...kj,...ij->...ki", left, right)
    return products


def gram(rows: Words) -> Words:
    """RᵀR for up to `GRAM_ROWS` rows, exactly, by float64 BLAS on three limbs of 22 bits."""
    assert len(rows) <= GRAM_ROWS
    # The offset makes the two lower limbs signed, which halves their size.
    shifted = rows + word(2**21 + 2**43)
    low = (signed(shifted) & (2**22 - 1)) - 2.0**21
    middle = (signed(shifted >> word(22)) & (2**22 - 1)) - 2.0**21
    top = signed(shifted >> word(44)).astype(np.float64)

    def exactly(product: Floats, shift: int) -> Words:
        return product.astype(np.int64).view(np.uint64) << word(shift)

    # The other products of limbs are multiples of 2⁶⁴.
    cross = exactly(low.T @ middle, 22) + exactly(low.T @ top, 44)
    whole: Words = exactly(low.T @ low, 0) + exactly(middle.T @ middle, 44) + cross + cross.T
    return whole
