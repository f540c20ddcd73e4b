"""A search's time budget."""

import time


class Deadline:
    """It starts when it is made. Without `seconds`, there is always time."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def allows(self, duration: float) -> bool:
        """Whether work that takes about this long would end within the budget."""
        return self.seconds is None or self.elapsed + duration <= self.seconds
