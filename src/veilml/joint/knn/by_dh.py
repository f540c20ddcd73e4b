"""Counting matches by commutative blinding, such that the broker learns how many and not which.

The querier sends a·H(x). For each record, the holder draws k, and gives the broker the marks of
k·a·H(x) and the points k·H(y), both sorted. The broker gets a from the querier, and compares.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from veilml.core.arrays import Bytes, Ints
from veilml.core.errors import VeilError, check_limit
from veilml.core.threads import map_threads
from veilml.crypto import curve
from veilml.joint.knn.tokens import Records, Tokens
from veilml.joint.messages import Blinded, Doubled, Status, Ticket
from veilml.joint.parties.agreement import Agreement

# For one holder and one query. Each takes about 25 bytes on the wire.
MAX_POINTS = 20_000_000
_MEND = "Use the protocol bfv, or fewer bins or tokens."


def passes(bag: Counter[str], ours: int, theirs: int, asks: bool) -> list[list[str]]:
    """The items whose matches are the dot product, then those whose matches are the overlap.

    A token that the query has q times and the record r times gives the items (i ≤ q, any j) and
    (any i, j ≤ r), of which q·r match. `ours` and `theirs` are the two sides' highest counts.
    """
    plain = [f"{token} 0 0" for token in bag]
    if ours == theirs == 1:
        return [plain]
    check_limit("items for one record", bag.total() * theirs, MAX_POINTS, _MEND)
    pairs = ((t, i + 1, j + 1) for t, n in bag.items() for i in range(n) for j in range(theirs))
    return [[f"{t} {i} {j}" if asks else f"{t} {j} {i}" for t, i, j in pairs], plain]


class Query:
    """The querier's side of one query, whose `record` is a row of one."""

    def __init__(
        self, agreement: Agreement, holders: Mapping[str, Status], record: Records, ticket: Ticket
    ) -> None:
        self._scalar, self.asks = curve.new_scalar(), dict[str, Any]()
        for name, status in holders.items():
            tokens, own = agreement.tokens_of(name), agreement.part_of(name, record)
            most, points = tokens.most_count(own), []
            for items in passes(tokens.bag(own[0]), most, status.most_count, True):
                blinded = curve.times(self._scalar, map(curve.point_of, items))
                blinded += [
                    curve.random_point() for _ in range(len(items), tokens.padded(len(items)))
                ]
                points.append(curve.packed(sorted(blinded), curve.POINT))
            self.asks[name] = Blinded(most, tuple(points))

    def for_broker(self) -> dict[str, Any]:
        return {"scalar": np.frombuffer(self._scalar, np.uint8)}


def answer(
    query: Blinded, tokens: Tokens, records: Records, point_of: Callable[[str], bytes]
) -> tuple[Doubled, ...]:
    most, asked = tokens.most_count(records), [curve.unpacked(p, curve.POINT) for p in query.points]
    if len(asked) != 1 + (most * query.most_count > 1):
        raise VeilError("The query does not fit the records.")
    n_own = sum(tokens.bag(record).total() for record in records) * query.most_count
    check_limit("points", len(records) * sum(map(len, asked)) + n_own, MAX_POINTS, _MEND)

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
            curve.packed((marks for marks, _ in own), curve.MARK),
            curve.packed((points for _, points in own), curve.POINT),
            np.cumsum([len(points) // curve.POINT for _, points in own]),
        )
        for own in zip(*map_threads(blind, records), strict=True)
    )


def count(doubled: Doubled, scalar: Bytes, n_records: int) -> Ints:
    """The broker's side: each record's matches."""
    marks, points = doubled.marks, doubled.points
    is_whole = marks.ndim == points.ndim == 2 and not len(marks) % n_records
    if not (is_whole and doubled.ends.shape == (n_records,) and doubled.ends[-1] == len(points)):
        raise VeilError("Its points do not fit its records.")
    secret = scalar.tobytes()

    def matches(own: tuple[Bytes, Bytes]) -> int:
        theirs = curve.marks(curve.times(secret, curve.unpacked(own[1], curve.POINT)))
        return len(set(curve.unpacked(own[0], curve.MARK)).intersection(theirs))

    by_record = zip(np.split(marks, n_records), np.split(points, doubled.ends[:-1]), strict=True)
    return np.array(map_threads(matches, by_record))
