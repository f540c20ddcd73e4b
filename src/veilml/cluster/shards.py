"""Rows in pieces on a cluster, and sums over them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from veilml.cluster.connection import Cluster, Sent, is_alive

B = TypeVar("B")
T = TypeVar("T")
# Workers merge this many parts at a time, so the caller gets one part, however many pieces.
FAN_IN = 4


class Shards(Generic[B]):
    """`read` turns a piece into blocks: for each use or, with `hold`, once.

    A piece is `Sent` data, or something small that says where the rows are.
    """

    def __init__(
        self,
        cluster: Cluster,
        pieces: Sequence[Any],
        read: Callable[[Any], Iterable[B]],
        hold: bool = False,
    ) -> None:
        self._cluster = cluster
        self._pieces = pieces
        self._read = read
        self._held: list[Any] | None = [None] * len(pieces) if hold else None

    def reduce(self, work: Callable[[B], T], merge: Callable[[Sequence[T]], T]) -> T:
        """The order of merging is fixed, so the result does not depend on who does what."""
        submit = self._cluster.submit

        def start(_: int) -> Any:
            read = self._read if self._held is None else iter
            parts = [submit(partial(_fold, read, work, merge), one) for one in self._sources()]
            while len(parts) > 1:
                runs = (parts[i : i + FAN_IN] for i in range(0, len(parts), FAN_IN))
                # Merging goes first, so that parts do not pile up in the workers' memory.
                parts = [submit(partial(_merge, merge), *run, priority=1) for run in runs]
            return parts[0]

        result: T = self._cluster.gather([start])[0]
        return result

    def _sources(self) -> list[Any]:
        pieces = list(self._pieces)
        if isinstance(pieces[0], Sent):
            pieces = self._cluster.send(pieces)
        if self._held is None:
            return pieces
        self._held = [
            held if is_alive(held) else self._cluster.submit(partial(_hold, self._read), piece)
            for held, piece in zip(self._held, pieces, strict=True)
        ]
        return self._held


def _hold(read: Callable[[Any], Iterable[B]], piece: Any) -> list[B]:
    return list(read(piece))


def _fold(
    read: Callable[[Any], Iterable[B]],
    work: Callable[[B], T],
    merge: Callable[[Sequence[T]], T],
    piece: Any,
) -> T | None:
    """None for a piece without blocks."""
    merged = None
    for block in read(piece):
        merged = _merge(merge, merged, work(block))
    return merged


def _merge(merge: Callable[[Sequence[T]], T], *parts: T | None) -> T | None:
    given = [part for part in parts if part is not None]
    return merge(given) if len(given) > 1 else next(iter(given), None)
