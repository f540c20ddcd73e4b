"""Ciphertexts as plain data, which a file can hold and which opens without SEAL."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilml.core.arrays import Bytes, Ints
from veilml.core.errors import VeilError


@dataclass(frozen=True, eq=False, repr=False)
class Sealed:
    data: Bytes  # In SEAL's own serialization, one after the other.
    ends: Ints

    def __post_init__(self) -> None:
        if not (
            self.data.ndim == self.ends.ndim == 1
            and self.ends[-1:].tolist() == [len(self.data)]
            and (np.diff(self.ends, prepend=0) > 0).all()
        ):
            raise VeilError("the ciphertexts' lengths do not fit their bytes")

    @classmethod
    def of(cls, parts: Sequence[Bytes]) -> Self:
        return cls(np.concatenate(parts), np.cumsum([len(part) for part in parts]))

    def __len__(self) -> int:
        return len(self.ends)

    def __iter__(self) -> Iterator[Bytes]:
        return iter(np.split(self.data, self.ends[:-1]))
