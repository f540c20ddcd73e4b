"""A record of all that one server saw in a job on shares, for the audit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veilml.core import container
from veilml.core.arrays import Ints
from veilml.core.errors import check_rules
from veilml.core.files import PathLike, atomic_write
from veilml.core.guarantee import Guarantee
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.ring import Shape, Words, signed
from veilml.crypto.sharing.wire import Role, Wire
from veilml.provider.methods.shares.guarantees import RECORDED_VIEW
from veilml.provider.methods.shares.messages import Keeper, SharesJob, SharesResult

# Messages are recorded whole up to 32 MB. Of later ones the start is kept, so that every step of a
# long job is in the record, up to 128 MB in all.
_WORDS_OF_WHOLE_MESSAGES = 2**22
_WORDS_OF_A_START = 2048
MOST_RECORDED_WORDS = 2**24


class Message(NamedTuple):
    source: Role
    target: Role
    size: int
    # Flat, and cut short if the message did not fit in the record.
    words: Words


@dataclass(frozen=True, eq=False, repr=False)
class ServerView:
    """With another server's view of the same job, it gives the table."""

    KIND: ClassVar[str] = "view"

    job: SharesJob
    # The owners' parts as the server opened them: x − r, or at the dealer r.
    table: Ints
    # For each message in order: its source, its target, its words, and how many are recorded.
    log: Ints
    words: Ints
    guarantee: Guarantee = RECORDED_VIEW

    def __post_init__(self) -> None:
        fits = (
            self.table.shape == self.job.table_shape
            and self.log.shape[1:] == (4,)
            and bool(np.isin(self.log[:, :2], list(Role)).all() and (self.log >= 0).all())
            and self.words.shape == (sum(self.log[:, 3].tolist()),)
        )
        check_rules(self.KIND, {"the arrays must fit the job and each other": fits})

    def messages(self) -> Iterator[Message]:
        """Those that it sent, and those that it received. The first are digests and seeds."""
        start = 0
        for source, target, size, n_recorded in self.log.tolist():
            words = self.words[start : start + n_recorded].view(np.uint64)
            yield Message(Role(source), Role(target), size, words)
            start += n_recorded

    def describe(self) -> dict[str, Any]:
        return self.job.describe() | {"messages": len(self.log)}

    def save(self, path: PathLike) -> None:
        """Only its owner may read the file, since it holds one server's shares and seeds."""
        container.check_not_key(Path(path))
        with atomic_write(Path(path)) as stream:
            Path(stream.name).chmod(0o600)
            stream.write(container.encode(self))


class RecordingWire:
    """A `Wire` that keeps what passes through it."""

    def __init__(self, wire: Wire, job: SharesJob) -> None:
        self._wire = wire
        self._job = job
        self._log: list[tuple[int, int, int, int]] = []
        self._words: list[Words] = []
        self._n_words = 0

    def send(self, target: Role, words: Words) -> None:
        self._note(self._job.role, target, words)
        self._wire.send(target, words)

    def receive(self, source: Role, shape: Shape) -> Words:
        words = self._wire.receive(source, shape)
        self._note(source, self._job.role, words)
        return words

    def view(self, key: PartyKey) -> ServerView:
        """After the job has run. `key` is the server's, and stays out of the record."""
        table = signed(self._job.open_table(key))
        words = signed(np.concatenate(self._words))
        return ServerView(self._job, table, np.array(self._log, np.int64), words)

    def _note(self, source: int, target: int, words: Words) -> None:
        wanted = max(_WORDS_OF_WHOLE_MESSAGES - self._n_words, _WORDS_OF_A_START)
        n_recorded = min(words.size, wanted, MOST_RECORDED_WORDS - self._n_words)
        self._log.append((source, target, words.size, n_recorded))
        if n_recorded:
            self._words.append(words.flat[:n_recorded])
            self._n_words += n_recorded


def run_recorded(
    job: SharesJob, key: PartyKey, wire: Wire, keeper: Keeper | None, path: PathLike | None
) -> SharesResult:
    """Run the job, and write this server's view if there is a path."""
    if path is None:
        return job.run(key, wire, keeper)
    recording = RecordingWire(wire, job)
    result = job.run(key, recording, keeper)
    recording.view(key).save(path)
    return result
