"""All that a server knows of a training. It follows from the sizes and a public seed alone.

The model is a least-squares SVM on random Fourier features z(x) = (cos Wx, sin Wx), which
approximate the Gaussian kernel. The ring stands for one full turn, so an overflow of an angle is
its reduction modulo 2π.
"""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import check_limit, check_rules
from veilml.crypto.sharing.ring import Words, signed, to_words, word
from veilml.learn.metrics import positive_classes

# The fraction bits of rows, of Gram matrices and of weights.
ROW_BITS = 24
GRAM_BITS = 34
WEIGHT_BITS = 28
LARGEST_VALUE = 2.0 ** (62 - ROW_BITS)
# A held-out score's loss is a multiple of 1 / LOSS_UNIT, in the lower half of a word. The upper
# half counts errors.
LOSS_UNIT = 256
MOST_SCORED_ROWS = 4096
LEAST_ROWS = 5
MAX_ROWS = 2**24
MAX_FEATURES = 2000
MAX_CLASSES = 30
_FIRST_STOP = 8
_MOST_STEPS = 1024
_TABLE_BITS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    n_rows: int
    n_classes: int
    # W, of shape (n_frequencies, n_features), in units of 2^(ROW_BITS − 64) turns. It travels as
    # integers, since the servers must have it bit for bit.
    frequencies: Ints
    # Each candidate for gamma multiplies W by one of these.
    multiples: tuple[int, ...]
    # The rows are dealt into `n_parts`, and the first `n_folds` of those are held out in turn.
    n_parts: int
    n_folds: int
    # Stopping early acts as a lower C does. The candidates stop after 8, 16, … steps, up to this.
    steps: int
    # Of the public order in which the rows are dealt, which mixes those of different owners.
    order_seed: int

    def __post_init__(self) -> None:
        n_frequencies, n_features = self.frequencies.shape
        check_limit("rows", self.n_rows, MAX_ROWS, "Use fewer.")
        check_limit("features", n_features, MAX_FEATURES, "Select columns first.")
        check_limit("classes", self.n_classes, MAX_CLASSES, "Merge classes.")
        rules = {
            f"there must be {LEAST_ROWS} rows or more": self.n_rows >= LEAST_ROWS,
            "there must be features, and two classes": n_features > 0 and self.n_classes > 1,
            "the frequencies must be a power of two from 16 to 1,024": (
                n_frequencies in [2**power for power in range(4, 11)]
            ),
            "there must be 1 to 8 multiples, each up to 1,024": (
                0 < len(self.multiples) <= 8 and all(0 < one <= 1024 for one in self.multiples)
            ),
            "there must be 2 to 5 parts, and one fold or one for each": (
                2 <= self.n_parts <= 5 and self.n_folds in (1, self.n_parts)
            ),
            "the steps must be a power of two from 8 to 1,024": (
                self.steps in [2**power for power in range(3, 11)]
            ),
            "the order's seed must not be negative": self.order_seed >= 0,
        }
        check_rules("job on shares", rules)

    @classmethod
    def for_sizes(
        cls, n_rows: int, n_features: int, n_classes: int, rng: np.random.Generator
    ) -> Self:
        """For features with a variance of about 1. All that `rng` gives is public.

        Gamma is multiple² / (16 · n_features). A small table gets a smaller job, which is quick.
        """
        check_limit("features", n_features, MAX_FEATURES, "Select columns first.")
        multiples: tuple[int, ...] = (1, 2, 4, 8, 16)
        if n_rows >= 2000:
            n_frequencies, n_parts, n_folds = 512, 5, 1
        elif n_rows < 100:
            n_frequencies, n_parts, n_folds = 64, 5, 5
        elif n_rows < 400 and n_features > 16:
            # Few rows in many dimensions need many frequencies, and never a narrow kernel.
            n_frequencies, n_parts, n_folds = 512, 4, 4
            multiples = (1, 2, 4)
        else:
            n_frequencies, n_parts, n_folds = 256, 5, 5
        steps = min(_MOST_STEPS, 2 ** math.ceil(math.log2(6 * math.sqrt(n_rows))))
        radians = _orthogonal_frequencies(n_frequencies, n_features, rng) / math.sqrt(
            8 * n_features
        )
        # Zero frequencies give constant features, which make the bias.
        radians[: n_frequencies // 16] = 0
        frequencies = signed(to_words(radians / (2 * np.pi) * 2.0 ** (64 - ROW_BITS)))
        seed = int(rng.integers(2**53))
        return cls(n_rows, n_classes, frequencies, multiples, n_parts, n_folds, steps, seed)

    @property
    def n_features(self) -> int:
        return int(self.frequencies.shape[1])

    @property
    def n_scores(self) -> int:
        return len(positive_classes(self.n_classes))

    @property
    def width(self) -> int:
        """The number of Fourier features."""
        return 2 * len(self.frequencies)

    @property
    def stops(self) -> list[int]:
        return [_FIRST_STOP << power for power in range((self.steps // _FIRST_STOP).bit_length())]

    @property
    def radians(self) -> Floats:
        """W as a model uses it."""
        return np.asarray(self.frequencies * (2 * np.pi * 2.0 ** (ROW_BITS - 64)))

    def gamma(self, multiple: int) -> float:
        return multiple**2 / (16 * self.n_features)

    @cached_property
    def parts(self) -> list[Ints]:
        """The rows of each fold, and then any rows that no fold holds out."""
        # NumPy's shuffles may change between versions, but its raw bits do not.
        order = np.argsort(np.random.PCG64(self.order_seed).random_raw(self.n_rows), kind="stable")
        places = np.minimum(np.arange(self.n_rows) % self.n_parts, self.n_folds)
        return [order[places == part] for part in range(max(self.n_folds, 2))]

    @property
    def n_scored_rows(self) -> int:
        sizes = (len(range(fold, self.n_rows, self.n_parts)) for fold in range(self.n_folds))
        return sum(min(size, MOST_SCORED_ROWS) for size in sizes)

    @property
    def amplitude(self) -> float:
        """Of the cosine table. Features have its square as their scale, so 2ZᵀZ stays about 2⁶¹."""
        return math.sqrt(math.sqrt(2.0**60 / self.n_rows))

    @cached_property
    def _circle(self) -> tuple[Words, Words]:
        angles = 2 * np.pi * (np.arange(2**_TABLE_BITS) + 0.5) / 2**_TABLE_BITS
        return to_words(self.amplitude * np.cos(angles)), to_words(self.amplitude * np.sin(angles))

    def cos_and_sin(self, angles: Words) -> tuple[Words, Words]:
        entries = signed(angles >> word(64 - _TABLE_BITS))
        return self._circle[0].take(entries), self._circle[1].take(entries)

    @cached_property
    def verdicts(self) -> Words:
        """The error and the clipped squared loss of a margin, for which 8 is one turn.

        Half a turn is added for a negative label. That mirrors the margin if the table is even
        about a margin of 2, and so it is right for scores within ±2.
        """
        margins = 2 - np.abs((8 * (np.arange(4096) + 0.5) / 4096 + 2) % 8 - 4)
        losses = to_words(LOSS_UNIT * (1 - margins.clip(-1, 1)) ** 2)
        return losses + (to_words(margins < 0) << word(32))

    def tables_digest(self) -> bytes:
        """Servers compare it, since their cosines might differ in the last bit."""
        tables = (*self._circle, self.verdicts)
        return hashlib.sha256(b"".join(table.tobytes() for table in tables)).digest()


def _orthogonal_frequencies(count: int, n_features: int, rng: np.random.Generator) -> Floats:
    """Gaussian rows in orthogonal blocks, which estimate the kernel with less variance."""
    size = min(count, n_features)
    blocks = [
        np.linalg.qr(rng.standard_normal((n_features, size))).Q.T
        for _ in range(math.ceil(count / size))
    ]
    return np.asarray(np.vstack(blocks)[:count] * np.sqrt(rng.chisquare(n_features, (count, 1))))
