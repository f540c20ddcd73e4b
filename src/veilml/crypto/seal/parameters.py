"""The CKKS parameters, and the sizes and errors that follow from them. This needs no SEAL.

A form of degree d is a sum of products of d + 1 factors: a weight, and d entries of a row. The
modulus has room for all their scales at once. So nothing is rescaled or relinearized, and the
provider needs no key of any kind.
"""

import math
from dataclasses import dataclass

from veilml.core.errors import VeilError

RING_DEGREE = 8192
SLOTS = RING_DEGREE // 2
MAX_DEGREE = 3


@dataclass(frozen=True)
class Parameters:
    degree: int
    # One prime more, for a model whose large weights would magnify the noise too much.
    precise: bool

    def __post_init__(self) -> None:
        if not 1 <= self.degree <= MAX_DEGREE:
            raise VeilError(f"the degree must be from 1 to {MAX_DEGREE}")

    @property
    def prime_bits(self) -> list[int]:
        """128-bit security allows 218 bits. SEAL keeps the last prime for keys, so it is small."""
        return [*([50] * (self.degree + 1) if self.precise else [60] * self.degree), 17]

    @property
    def scale(self) -> float:
        """Of each factor. A product of them all leaves room for values from −2 to 2."""
        return float(2 ** ((sum(self.prime_bits[:-1]) - 2) // (self.degree + 1)))

    @property
    def noise(self) -> float:
        """The standard deviation in one slot of a fresh ciphertext, with the encoder's rounding."""
        return 3.3 * math.sqrt(SLOTS) / self.scale

    @property
    def polynomial_bytes(self) -> int:
        """A fresh ciphertext is at most one of these as sent, and two in memory."""
        return 8 * RING_DEGREE * (len(self.prime_bits) - 1) + 256
