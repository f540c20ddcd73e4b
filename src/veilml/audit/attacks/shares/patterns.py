"""Goal: to tell any part of one server's view from random words. Knows: the view.

The proof says that nobody can. A missing pad leaves small numbers or uneven bits in a message, or
in the sum of the two that the providers swap. A pad that is used twice leaves them in a difference.
"""

from collections.abc import Iterator

import numpy as np
from scipy.stats import binom

from veilml.audit.attacks.attack import Attack, Given, Knowledge, Oddities
from veilml.audit.attacks.views import SharesView
from veilml.audit.clock import Clock
from veilml.crypto.sharing.ring import Words

_MOST_WORDS = 4096


def recover(view: SharesView, given: Given, clock: Clock) -> Oddities:
    chances = []
    for words in _random_if_honest(view):
        clock.check()
        if words.size:
            chances.append(_chance(words[:: 1 + len(words) // _MOST_WORDS]))
    return Oddities(np.array(chances))


def _random_if_honest(view: SharesView) -> Iterator[Words]:
    yield from view.sealed
    for column in view.uploads.T:
        yield column
        yield np.diff(column)
    yield from np.diff(view.uploads, axis=1).T
    latest: dict[int, Words] = {}
    for words in view.received:
        yield words
        yield np.diff(words)
        if len(words) in latest:
            yield words - latest[len(words)]
        latest[len(words)] = words
    for sent, received in view.swaps:
        yield sent + received


def _chance(words: Words) -> float:
    """A bound on the probability that uniform words would look so uneven."""
    count = len(words)
    # The top byte of a small number is all zeros, or all ones if it is negative.
    n_small = np.isin(words >> np.uint64(56), (0, 255)).sum()
    ones = np.unpackbits(np.ascontiguousarray(words).view(np.uint8)).reshape(count, 64).sum(axis=0)
    most = max(int(ones.max()), count - int(ones.min()))
    small, uneven = binom.sf([n_small - 1, most - 1], count, [2 / 256, 0.5])
    return float(min(1.0, 2 * min(small, 2 * 64 * uneven)))


ATTACK = Attack(
    "patterns",
    "Any pattern in what one server received",
    SharesView,
    Knowledge.NOTHING,
    recover,
    "Something was sent without a fresh pad, which is a defect. Treat the rows as disclosed to "
    "this server, and stop using the software that sent it.",
    effort=5,
)
