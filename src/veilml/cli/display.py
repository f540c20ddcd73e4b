"""What a command shows on standard error while it works: notes and a progress bar."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from veilml import LeakWarning, VeilWarning, on_progress
from veilml.cli.output import note


class _Display:
    """Notes wait until the input has passed its checks, so that bad input gets just one line."""

    def __init__(self) -> None:
        self._waiting: list[Warning | str] = []
        self._seen: set[str] = set()
        self._working = False
        self._bar: Any = None
        self._stage = ""

    def warn(self, message: Warning | str, *_: object) -> None:
        if str(message) not in self._seen:
            self._seen.add(str(message))
            self._waiting.append(message)
        if self._working:
            self.flush()

    def flush(self) -> None:
        while self._waiting:
            message = self._waiting.pop(0)
            note(str(message), "Warning" if isinstance(message, LeakWarning) else "Note")

    def advance(self, stage: str, done: int, total: int) -> None:
        self._working = True
        self.flush()
        if stage != self._stage or done >= total > 0:
            self.clear()
        if sys.stderr.isatty() and not done >= total > 0:
            self._stage, self._bar = stage, self._bar or _start_bar(stage)
            self._bar.update(self._bar.task_ids[0], completed=done, total=total or None)

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar(stage: str) -> Any:
    from rich import progress as bars
    from rich.console import Console

    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(stage, total=None)
    bar.start()
    return bar


@contextmanager
def showing_progress() -> Iterator[None]:
    display = _Display()
    with warnings.catch_warnings(), on_progress(display.advance):
        warnings.simplefilter("always", VeilWarning)
        warnings.showwarning = display.warn  # type: ignore[assignment]
        try:
            yield
        finally:
            display.clear()
    display.flush()
