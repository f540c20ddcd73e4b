"""The threads that take jobs from the queue and watch their processes, and that expire old ones."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from functools import partial
from typing import Self

from veilml.cluster.connection import ClusterDown
from veilml.core.errors import VeilError
from veilml.provider.server import tasks
from veilml.provider.server.isolation import Abandoned, Died, run_isolated
from veilml.provider.server.store import Run, Store

STORAGE_ERRORS = (OSError, sqlite3.OperationalError)
_PAUSE_SECONDS = 1.0
_log = logging.getLogger(__name__)


class Runner:
    def __init__(self, store: Store, parallel: int, scheduler: str | None) -> None:
        self._store = store
        self._scheduler = scheduler
        # By job and run: the stage, its steps done and their total. Not worth a write to the disk.
        self.progress: dict[tuple[str, int], tuple[str, int, int]] = {}
        self._stopping = threading.Event()
        self._queued = threading.Semaphore(0)
        loops = [self._expire, *[self._work] * parallel]
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._queued.release(len(self._threads))
        for thread in self._threads:
            thread.join()

    @property
    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def wake(self) -> None:
        self._queued.release()

    def _expire(self) -> None:
        while not self._stopping.is_set():
            self._persist(self._store.expire)
            self._stopping.wait(min(60, max(0.1, 360 * self._store.limits.retention_hours)))

    def _work(self) -> None:
        while not self._stopping.is_set():
            if run := self._persist(self._store.claim):
                ending = self._attempt(run)
                self.progress[run.job_id, run.number] = "Storing the result", 0, 0
                self._persist(ending, partial(self._store.is_current, run))
                del self.progress[run.job_id, run.number]
            else:
                self._queued.acquire()

    def _attempt(self, run: Run) -> Callable[[], None]:
        """Returns the step that records how it ended."""
        store = self._store

        def listen(stage: str, done: int, total: int) -> None:
            self.progress[run.job_id, run.number] = stage, done, total

        def wanted() -> bool:
            return not self._stopping.is_set() and store.is_current(run)

        work = partial(tasks.train, run.uploads, store.limits, self._scheduler)
        try:
            return partial(store.finish, run, run_isolated(work, listen, wanted))
        except ClusterDown as error:
            _log.warning("Job %s waits: %s", run.job_id, error)
            self._stopping.wait(_PAUSE_SECONDS)
        except VeilError as error:
            return partial(store.fail, run, str(error))
        except Died as error:
            # If the whole service is being killed, the job is not at fault.
            if not self._stopping.wait(_PAUSE_SECONDS):
                return partial(store.fail, run, f"The job stopped: {error}.")
        except Abandoned:
            pass
        return partial(store.release, run)

    def _persist(
        self, step: Callable[[], Run | None], wanted: Callable[[], bool] = lambda: True
    ) -> Run | None:
        """Take a step, and on a full disk wait for room, so that no finished work is lost."""
        logged = False
        while wanted():
            try:
                return step()
            except STORAGE_ERRORS as error:
                if not logged:
                    _log.error("Cannot write to the data folder, and waiting: %s", error)
                    logged = True
                if self._stopping.wait(_PAUSE_SECONDS):
                    break
        return None
