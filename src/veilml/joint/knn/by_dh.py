"""Counting matches by commutative blinding, such that the broker learns how many and not which.

The querier sends a·H(x). For each record, the holder draws k, and gives the broker the marks of
k·a·H(x) and the points k·H(y), both sorted. The broker gets a from the querier, and compares.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from veilml.core.arrays import Bytes, Ints
from veilml.core.errors import VeilError, check_limit
from veilml.core.threads import map_threads
from veilml.crypto import curve
from veilml.joint.knn.tokens import Records, Tokens
from veilml.joint.messages import Blinded, Doubled, Rank, Scores, Status, Ticket
from veilml.joint.parties.agreement import Agreement
from veilml.joint.parties.party import Party

# For one holder and one query. Each takes about 25 bytes on the wire.
MAX_POINTS = 20_000_000
_FIX = "Use the protocol bfv, or fewer bins or tokens."


def passes(bag: Counter[str], ours: int, theirs: int, asks: bool) -> list[list[str]]:
    """The items whose matches are the dot product, then those whose matches are the overlap.

    A token that the query has q times and the record r times gives the items (i ≤ q, any j) and
    (any i, j ≤ r), of which q·r match. `ours` and `theirs` are the two sides' highest counts.
    """
    plain = [f"{token} 0 0" for token in bag]
    if ours == theirs == 1:
        return [plain]
    check_limit("items for one record", bag.total() * theirs, MAX_POINTS, _FIX)
    pairs = ((t, i + 1, j + 1) for t, n in bag.items() for i in range(n) for j in range(theirs))
    return [[f"{t} {i} {j}" if asks else f"{t} {j} {i}" for t, i, j in pairs], plain]


class Query:
    """The querier's side of one query, whose `record` is a row of one."""

    def __init__(
        self, agreement: Agreement, holders: Mapping[str, Status], record: Records, ticket: Ticket
    ) -> None:
        self._scalar = curve.new_scalar()
        self.asks: dict[str, Blinded] = {}
        for name, status in holders.items():
            tokens = agreement.tokens_of(name)
            part = agreement.part_of(name, record)
            most = tokens.most_count(part)
            points = []
            for items in passes(tokens.bag(part[0]), most, status.most_count, True):
                blinded = curve.times(self._scalar, map(curve.point_of, items))
                blinded += [
                    curve.random_point() for _ in range(len(items), tokens.padded(len(items)))
                ]
                points.append(curve.packed(sorted(blinded), curve.POINT))
            self.asks[name] = Blinded(most, tuple(points))

    def for_broker(self) -> dict[str, Any]:
        return {"scalar": np.frombuffer(self._scalar, np.uint8)}


class Answerer:
    """A holder's side of all queries."""

    def __init__(self, holder: Party) -> None:
        self._tokens = holder.agreement.tokens_of(holder.name)
        self._point_of = lru_cache(1 << 20)(curve.point_of)

    def check(self, ticket: str, query: Blinded) -> None:
        """A blinded query comes with no key, so the broker has nothing to vouch for."""

    def answer(
        self, query: Blinded, records: Records, labels: Ints | None, seed: str | None
    ) -> Scores:
        doubled = answer(query, self._tokens, records, self._point_of)
        return Scores(labels, self._tokens.norms(records), doubled=doubled)


class Tally:
    """The broker's side of one query. The querier's scalar is all that it needs."""

    def __init__(self, broker: Party, number: str) -> None:
        self.ticket = Ticket(number)

    def accepts(self, rank: Rank) -> bool:
        return rank.scalar is not None and rank.scalar.shape == (32,)

    def count(self, scores: Scores, rank: Rank, tokens: Tokens) -> Ints:
        if rank.scalar is None or not scores.doubled:
            raise VeilError("Its points are missing.")
        n_records = len(scores.norms)
        return np.array([count(points, rank.scalar, n_records) for points in scores.doubled[:2]])

    def finish(self, combined: Ints) -> Ints:
        return combined


def answer(
    query: Blinded, tokens: Tokens, records: Records, point_of: Callable[[str], bytes]
) -> tuple[Doubled, ...]:
    most = tokens.most_count(records)
    asked = [curve.unpacked(p, curve.POINT) for p in query.points]
    if len(asked) != 1 + (most * query.most_count > 1):
        raise VeilError("The query does not fit the records.")
    n_own = sum(tokens.bag(record).total() for record in records) * query.most_count
    check_limit("points", len(records) * sum(map(len, asked)) + n_own, MAX_POINTS, _FIX)

    def blind(record: Any) -> list[tuple[bytes, bytes]]:
        done = []
        for theirs, items in zip(
            asked, passes(tokens.bag(record), most, query.most_count, False), strict=True
        ):
            scalar = curve.new_scalar()
            marks = sorted(curve.marks(curve.times(scalar, theirs)))
            done.append(
                (b"".join(marks), b"".join(sorted(curve.times(scalar, map(point_of, items)))))
            )
        return done

    return tuple(
        Doubled(
            curve.packed((marks for marks, _ in by_record), curve.MARK),
            curve.packed((points for _, points in by_record), curve.POINT),
            np.cumsum([len(points) // curve.POINT for _, points in by_record]),
        )
        for by_record in zip(*map_threads(blind, records), strict=True)
    )


def count(doubled: Doubled, scalar: Bytes, n_records: int) -> Ints:
    """The broker's side: each record's matches."""
    marks, points = doubled.marks, doubled.points
    is_whole = marks.ndim == points.ndim == 2 and not len(marks) % n_records
    if not (is_whole and doubled.ends.shape == (n_records,) and doubled.ends[-1] == len(points)):
        raise VeilError("Its points do not fit its records.")
    secret = scalar.tobytes()

    def matches(record: tuple[Bytes, Bytes]) -> int:
        record_marks, record_points = record
        theirs = curve.marks(curve.times(secret, curve.unpacked(record_points, curve.POINT)))
        return len(set(curve.unpacked(record_marks, curve.MARK)).intersection(theirs))

    by_record = zip(np.split(marks, n_records), np.split(points, doubled.ends[:-1]), strict=True)
    return np.array(map_threads(matches, by_record))
