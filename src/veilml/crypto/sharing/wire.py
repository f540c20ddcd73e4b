"""How a server reaches the other two, and a wire for three servers in one process."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from enum import IntEnum
from itertools import permutations
from typing import Protocol, TypeVar

from veilml.core.errors import VeilError
from veilml.core.threads import serial_blas
from veilml.crypto.sharing.ring import Shape, Words

T = TypeVar("T")
# The dealer needs no answer, so without a limit it would fill the memory with what it deals.
_WAITING_MESSAGES = 4
_POLL_SECONDS = 0.1


class Role(IntEnum):
    A = 0
    B = 1
    DEALER = 2

    @property
    def title(self) -> str:
        return "the dealer" if self is Role.DEALER else f"provider {self.name}"


class Wire(Protocol):
    """One server's private, authenticated channels to the others. Each keeps its order."""

    def send(self, target: Role, words: Words) -> None:
        """It may wait for the reader, but not until this very message is read."""

    def receive(self, source: Role, shape: Shape) -> Words:
        """The next message, which may be read-only. One of another size is refused."""


class _Stopped(Exception):
    """Another server has failed."""


class _QueueWire:
    def __init__(
        self,
        role: Role,
        queues: dict[tuple[Role, Role], "queue.Queue[Words]"],
        failed: threading.Event,
    ) -> None:
        self._role = role
        self._queues = queues
        self._failed = failed

    def send(self, target: Role, words: Words) -> None:
        copy = words.copy()
        self._wait(lambda: self._queues[self._role, target].put(copy, timeout=_POLL_SECONDS))

    def receive(self, source: Role, shape: Shape) -> Words:
        words = self._wait(lambda: self._queues[source, self._role].get(timeout=_POLL_SECONDS))
        if words.shape != shape:
            raise VeilError(f"A message from {source.title} has the wrong size.")
        return words

    def _wait(self, attempt: Callable[[], T]) -> T:
        while not self._failed.is_set():
            try:
                return attempt()
            except (queue.Empty, queue.Full):
                continue
        raise _Stopped


def run_here(programs: Sequence[Callable[[Wire], T]]) -> list[T]:
    """Run each role's program in a thread of this process, which thus holds all the shares."""
    failed = threading.Event()
    queues = {pair: queue.Queue[Words](_WAITING_MESSAGES) for pair in permutations(Role, 2)}

    def run(role: Role) -> T | None:
        try:
            return programs[role](_QueueWire(role, queues, failed))
        except _Stopped:
            return None
        except BaseException:
            failed.set()
            raise

    with serial_blas(), ThreadPoolExecutor(len(Role)) as pool:
        try:
            # Only A gets the caller's context, so that progress is reported once.
            first = pool.submit(copy_context().run, run, Role.A)
            futures = [first, pool.submit(run, Role.B), pool.submit(run, Role.DEALER)]
            return [future.result() for future in futures]  # type: ignore[misc]
        finally:
            failed.set()
