"""The audit's time budget."""

import time
from dataclasses import dataclass
from typing import Self

from veilml.core import progress


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Clock:
    """A part of the budget. Looking at it moves the progress bar."""

    start: float
    budget: float
    end: float

    @classmethod
    def of(cls, seconds: float) -> Self:
        now = time.monotonic()
        return cls(now, seconds, now + seconds)

    def part(self, fraction: float) -> Self:
        """This fraction of the time that is left."""
        now = time.monotonic()
        return type(self)(self.start, self.budget, now + fraction * (self.end - now))

    @property
    def is_up(self) -> bool:
        now = time.monotonic()
        progress.report("Auditing", min(99, int(100 * (now - self.start) / self.budget)), 100)
        return now >= self.end

    def check(self) -> None:
        if self.is_up:
            raise OutOfTime

    def interrupt(self, *_: object) -> None:
        """A progress listener that ends other work when the time is up."""
        if time.monotonic() >= self.end:
            raise OutOfTime
