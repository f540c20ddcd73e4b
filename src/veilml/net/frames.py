"""What servers send each other: greetings, and then messages of words, cut into numbered frames.

A frame is little-endian words: four that name the run, the frame's number, the size of its whole
message, and then up to 1 MB of that message.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from veilml.core.errors import VeilError
from veilml.crypto.sharing.ring import Shape, Words

NO_NONCE = bytes(16)
_NUMBER, _SIZE, _HEADER_WORDS = 4, 5, 6
_BODY_WORDS = 1 << 17
LARGEST_BYTES = 8 * (_HEADER_WORDS + _BODY_WORDS)


def refusal(sender: str, flaw: str) -> VeilError:
    return VeilError(f"A message from {sender} {flaw}, so it is refused.")


def read_greeting(note: bytes, terms: bytes) -> list[bytes] | None:
    """The three servers' nonces as the sender knows them, or None unless it runs this job."""
    size = len(NO_NONCE)
    if not note.startswith(terms) or len(note) != len(terms) + 3 * size:
        return None
    return [note[start : start + size] for start in range(len(terms), len(note), size)]


class Writer:
    def __init__(self, run: bytes) -> None:
        self._run = np.frombuffer(run, "<u8")
        self._count = 0

    def split(self, words: Words) -> Iterator[Words]:
        """Each frame is a copy, so the caller may change `words` while they wait to be sent."""
        flat = words.ravel()
        for start in range(0, flat.size, _BODY_WORDS):
            place = np.array([self._count, flat.size], np.uint64)
            self._count += 1
            yield np.concatenate([self._run, place, flat[start : start + _BODY_WORDS]], dtype="<u8")


class Reader:
    """The protocol fixes each message's size, so a sender's claims never decide an allocation."""

    def __init__(self, run: bytes, sender: str) -> None:
        self._run = run
        self._sender = sender
        self._count = 0

    def join(self, shape: Shape, next_frame: Callable[[], bytes | memoryview]) -> Words:
        words = np.empty(math.prod(shape), np.uint64)
        for start in range(0, words.size, _BODY_WORDS):
            piece = words[start : start + _BODY_WORDS]
            piece[:] = self._body(next_frame(), words.size, piece.size)
        return words.reshape(shape)

    def _body(self, data: bytes | memoryview, message_size: int, body_size: int) -> Words:
        if len(data) > LARGEST_BYTES:
            raise refusal(self._sender, "is oversized")
        if len(data) % 8 or len(data) < 8 * _HEADER_WORDS:
            raise refusal(self._sender, "is malformed")
        frame = np.frombuffer(data, "<u8")
        if frame[:_NUMBER].tobytes() != self._run:
            raise refusal(self._sender, "belongs to another job or run")
        if frame[_NUMBER] < self._count:
            raise refusal(self._sender, "is repeated")
        if frame[_NUMBER] > self._count:
            raise refusal(self._sender, "is out of order")
        if frame[_SIZE] != message_size or frame.size != _HEADER_WORDS + body_size:
            raise refusal(self._sender, "has the wrong size")
        self._count += 1
        return frame[_HEADER_WORDS:]
