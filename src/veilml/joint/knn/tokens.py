"""Records as tokens: as bags for matching, and as vectors whose products count the matches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from veilml.core.arrays import Ints, Matrix, dense
from veilml.core.errors import VeilError, check_limit
from veilml.crypto.seal.slots import MODULUS
from veilml.joint.knn.similarity import norms_of
from veilml.tables.schema import Number, Schema

MAX_BINS = 256
# A row for each record: of its columns' codes, or one bag.
Records: TypeAlias = NDArray[Any]


def check_integer(name: str, value: Any, least: int, most: int | None = None) -> None:
    """For a key of the parties' file, which `check_count` would show as a flag."""
    if isinstance(value, Integral) and least <= int(value) <= (most or int(value)):
        return
    span = f"{least} up" if most is None else f"{least} to {most}"
    raise VeilError(f"{name} must be an integer from {span}, not {value!r}.")


class Tokens(Protocol):
    """A pass is a vector for the dot product, and if that can differ, another for the overlap."""

    @property
    def width(self) -> int: ...

    @property
    def n_passes(self) -> int: ...

    def bag(self, record: Any) -> Counter[str]: ...

    def norms(self, records: Records) -> Ints: ...

    def most_count(self, records: Records) -> int:
        """No token is in a record more often. It is public, so it is rounded up."""

    def padded(self, count: int) -> int:
        """The public length of a query with this many items."""

    def asked(self, record: Any) -> Ints:
        """A query's vector for each pass."""

    def held(self, records: Records) -> Ints:
        """By pass and record, the vectors to multiply them with."""


@dataclass(frozen=True)
class TableTokens:
    """A number has the token "above" or "not above" for each cut, so near values share most.

    A category has tokens of its own. Every row has as many tokens as any other.
    """

    # For each column, its number of 0/1 features, or 0 for a number.
    sizes: tuple[int, ...]
    bins: int
    # The tokens of one category. Two different ones are as far apart as a quarter of a range.
    repeats: int = 1
    n_passes: int = 1

    @classmethod
    def of(cls, sizes: Sequence[int], bins: Any) -> Self:
        check_integer("bins", bins, 2, MAX_BINS)
        return cls(tuple(sizes), int(bins), 1 if all(sizes) else max(1, int(bins) // 4))

    @classmethod
    def of_schema(cls, schema: Schema, bins: Any) -> Self:
        sizes = [
            0 if isinstance(column, Number) else len(column.features) for column in schema.columns
        ]
        return cls.of(sizes, bins)

    def part(self, columns: Sequence[int]) -> Self:
        return replace(self, sizes=tuple(self.sizes[index] for index in columns))

    def records(self, features: Matrix) -> Records:
        """From features within −1 to 1. Categories that the schema lacks share the last code."""
        cuts = np.linspace(-1, 1, self.bins + 1)[1:-1]
        codes = []
        ends = np.cumsum([size or 1 for size in self.sizes])[:-1]
        for size, block in zip(self.sizes, np.hsplit(dense(features), ends), strict=True):
            if size:
                codes.append(np.where(block.any(axis=1), block.argmax(axis=1), size))
            else:  # Rounding in the scaling must not move a value that is exactly on a cut.
                codes.append(np.searchsorted(cuts + 1e-9, block[:, 0]))
        return np.column_stack(codes).astype(np.int32)

    @property
    def width(self) -> int:
        return len(self._entries[0]) + 1

    @property
    def length(self) -> int:
        return sum(self.repeats if size else self.bins - 1 for size in self.sizes)

    def bag(self, record: Any) -> Counter[str]:
        tokens = []
        for column, (size, code) in enumerate(zip(self.sizes, record.tolist(), strict=True)):
            if size:
                tokens += [f"{column}={code} {copy}" for copy in range(self.repeats)]
            else:
                tokens += [f"{column}{'≤>'[code > cut]}{cut}" for cut in range(self.bins - 1)]
        return Counter(tokens)

    def norms(self, records: Records) -> Ints:
        return np.full((len(records), 2), self.length)

    def most_count(self, records: Records) -> int:
        return 1

    def padded(self, count: int) -> int:
        return count

    def asked(self, record: Any) -> Ints:
        return np.append(self._bits(record[None]), 1)[None]

    def held(self, records: Records) -> Ints:
        """At a cut, the bits q and r match q·(2r − 1) + 1 − r times, so one entry is enough."""
        bits = self._bits(records)
        is_cut = self._entries[2]
        weights = np.where(is_cut, 2 * bits - 1, self.repeats * bits)
        return np.column_stack([weights, (1 - bits) @ is_cut])[None]

    def _bits(self, records: Records) -> Ints:
        columns, values, is_cut = self._entries
        codes = records[:, columns]
        return np.asarray(np.where(is_cut, codes > values, codes == values), np.int64)

    @cached_property
    def _entries(self) -> Ints:
        """Each entry's column, its cut or code, and whether it is a cut."""
        counts = [size + 1 if size else self.bins - 1 for size in self.sizes]
        entries = (
            (column, value, not self.sizes[column])
            for column, count in enumerate(counts)
            for value in range(count)
        )
        return np.asarray(np.transpose(list(entries)), np.int64)


@dataclass(frozen=True)
class WordTokens:
    """Records that are lists of tokens already. Only `bfv` needs the vocabulary."""

    vocabulary: tuple[str, ...] = ()
    n_passes: int = 2

    def records(self, bags: Sequence[Counter[str]]) -> Records:
        if self.vocabulary:  # Then no dot product reaches the modulus.
            most = max(norms_of(bag)[0] for bag in bags)
            fix = "Shorten the record, or use the protocol dh."
            check_limit("as the sum of a record's squared counts", most, MODULUS - 1, fix)
        return np.fromiter(bags, dtype=object)

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    def bag(self, record: Any) -> Counter[str]:
        return Counter(record)

    def norms(self, records: Records) -> Ints:
        return np.array(list(map(norms_of, records)), np.int64)

    def most_count(self, records: Records) -> int:
        return _power_of_two(max(max(bag.values(), default=1) for bag in records))

    def padded(self, count: int) -> int:
        return _power_of_two(max(count, 16))

    def asked(self, record: Any) -> Ints:
        return self.held(np.fromiter([record], dtype=object))[:, 0]

    def held(self, records: Records) -> Ints:
        counts = np.zeros((len(records), self.width), np.int64)
        for row, bag in zip(counts, records, strict=True):
            known = [token for token in bag if token in self._places]
            row[[self._places[token] for token in known]] = [bag[token] for token in known]
        return np.array([counts, counts > 0])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.vocabulary)}


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()
