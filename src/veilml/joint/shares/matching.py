"""Aligning the rows of a split by columns, through the coordinator, who reads none of it.

The holder of the labels leads. It runs a private set intersection with each other holder, and then
tells each which entries of its answer to use, and in which order. No ID is sent.
"""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.core.randomness import Entropy
from veilml.core.threads import map_threads
from veilml.crypto import curve
from veilml.joint.messages import Aligned, Match


class Leading:
    def __init__(self, ids: Sequence[str], others: Sequence[str]) -> None:
        self._count = len(ids)
        self._scalars = {name: curve.new_scalar() for name in others}
        points = map_threads(curve.point_of, ids)
        self.asks = {
            name: Match(curve.packed(curve.times_in_threads(scalar, points), curve.POINT))
            for name, scalar in self._scalars.items()
        }

    def places_in(self, name: str, answer: Match) -> Aligned:
        """For each of the leader's IDs, its place in that holder's answer, or −1."""
        marks = [] if answer.marks is None else curve.unpacked(answer.marks, curve.MARK)
        if len(marks) != self._count:
            raise VeilError("Its answer does not fit the IDs.")
        points = curve.unpacked(answer.points, curve.POINT)
        theirs = curve.marks(curve.times_in_threads(self._scalars[name], points))
        places = {mark: place for place, mark in enumerate(theirs)}
        found = np.array([places.get(mark, -1) for mark in marks], np.int64)
        return Aligned(found, _digest(answer))


def align(matches: Mapping[str, Aligned]) -> tuple[Ints, dict[str, Aligned]]:
    """Which of the leader's IDs all have, in a fresh random order, and the same for each other."""
    shared = np.flatnonzero(np.all([found.places >= 0 for found in matches.values()], axis=0))
    shared = shared[Entropy().permutation(len(shared))]
    orders = {name: Aligned(found.places[shared], found.digest) for name, found in matches.items()}
    return shared, orders


class Following:
    def __init__(self, ids: Sequence[str], asked: list[bytes]) -> None:
        scalar = curve.new_scalar()
        marks = curve.marks(curve.times_in_threads(scalar, asked))
        points = curve.times_in_threads(scalar, map_threads(curve.point_of, ids))
        # Sorted by their blinded points, the entries tell nothing of the IDs' order.
        self._rows = np.array(sorted(range(len(ids)), key=points.__getitem__), np.int64)
        self.answer = Match(
            curve.packed(sorted(points), curve.POINT), curve.packed(marks, curve.MARK)
        )

    def rows(self, aligned: Aligned) -> Ints:
        places = aligned.places
        is_inside = ((places >= 0) & (places < len(self._rows))).all()
        is_distinct = places.shape == np.unique(places).shape
        if not (is_inside and is_distinct and aligned.digest == _digest(self.answer)):
            raise VeilError("Its order of the rows does not fit the match.")
        return self._rows[places]


def _digest(answer: Match) -> str:
    return hashlib.sha256(answer.points.tobytes()).hexdigest()
