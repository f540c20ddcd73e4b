"""The provider's queue. Jobs are held in memory and run one at a time, each on all cores."""

import logging
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from veilml.core import container, progress
from veilml.core.errors import VeilError
from veilml.provider.messages import Job
from veilml.provider.status import Status
from veilml.provider.trainer import solve

MAX_WAITING = 100
_log = logging.getLogger(__name__)


class _Cancelled(Exception):
    pass


@dataclass
class Entry:
    status: Status
    job: Job | None
    result: bytes | None = None


class JobQueue:
    def __init__(self, memory_mb: int) -> None:
        self.entries: dict[str, Entry] = {}
        self._memory_mb = memory_mb
        self._worker = ThreadPoolExecutor(1)

    @property
    def is_full(self) -> bool:
        return sum(entry.job is not None for entry in list(self.entries.values())) >= MAX_WAITING

    def submit(self, job: Job) -> Status:
        entry = Entry(Status(id=secrets.token_hex(16)), job)
        self.entries[entry.status.id] = entry
        self._worker.submit(self._run, entry)
        return entry.status

    def delete(self, job_id: str) -> None:
        """Forget a job, and stop it if it runs."""
        if entry := self.entries.pop(job_id, None):
            entry.job = None

    def close(self) -> None:
        for job_id in list(self.entries):
            self.delete(job_id)
        self._worker.shutdown()

    def _run(self, entry: Entry) -> None:
        status, job = entry.status, entry.job
        if job is None:
            return

        def listen(stage: str, done: int, total: int) -> None:
            if entry.job is None:
                raise _Cancelled
            status.stage, status.done, status.total = stage, done, total

        status.state = "running"
        try:
            with progress.listening(listen):
                entry.result = container.encode(solve(job, self._memory_mb))
            status.state = "done"
        except _Cancelled:
            status.state = "cancelled"
        except Exception as error:  # One job's failure must not stop the queue.
            status.error = str(error) if isinstance(error, VeilError) else type(error).__name__
            status.state = "failed"
            _log.warning("Job %s failed: %s", status.id, status.error)
        finally:
            entry.job = None
