"""Where a matrix and an encrypted vector go in BFV's slots. This needs no SEAL.

A row's product with the vector is spread over `group` adjacent slots, and each ciphertext of the
vector holds `group` of its entries, over and over. So a product needs no rotation, and no key.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError

SLOTS = 8192
# All arithmetic is modulo this prime.
MODULUS = 65537


@dataclass(frozen=True)
class Layout:
    width: int
    group: int

    def __post_init__(self) -> None:
        if not 1 <= self.group <= min(self.width, SLOTS):
            raise VeilError("the group of slots does not fit the vector")

    @classmethod
    def balanced(cls, width: int, n_rows: int) -> Self:
        """With about as many ciphertexts for the vector as for the products."""
        depth = math.ceil(math.sqrt(n_rows * width / SLOTS))
        return cls(width, min(math.ceil(width / max(1, depth)), SLOTS))

    @property
    def depth(self) -> int:
        """The ciphertexts of one vector."""
        return math.ceil(self.width / self.group)

    def runs(self, n_rows: int) -> list[slice]:
        """The rows of each ciphertext of products."""
        step = SLOTS // self.group
        return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]

    def spread(self, rows: Ints) -> Ints:
        """The rows of one run, by ciphertext and slot."""
        padded = np.pad(rows % MODULUS, ((0, 0), (0, self.depth * self.group - self.width)))
        slots = padded.reshape(len(rows), self.depth, -1).transpose(1, 0, 2).reshape(self.depth, -1)
        return np.pad(slots, ((0, 0), (0, SLOTS - slots.shape[1])))

    def tiled(self, vector: Ints) -> Ints:
        return self.spread(np.tile(vector, (SLOTS // self.group, 1)))

    def gather(self, slots: Ints, n_rows: int) -> Ints:
        """From slots by run, each row's sum."""
        used = slots[:, : SLOTS // self.group * self.group].reshape(-1, self.group)
        return np.asarray(used[:n_rows].sum(axis=1) % MODULUS)
