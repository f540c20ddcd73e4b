"""The options that every audit takes."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from veilml.audit.clock import Clock
from veilml.core.errors import VeilError
from veilml.core.randomness import Seed


@dataclass(frozen=True)
class AuditSettings:
    known_rows: Any
    seconds: Any
    show_rows: bool
    random_state: Seed

    def __post_init__(self) -> None:
        if self.known_rows is not None and not (
            isinstance(self.known_rows, Integral) and int(self.known_rows) >= 0
        ):
            raise VeilError(f"known_rows must be a count from 0 up, not {self.known_rows!r}.")
        if not (isinstance(self.seconds, Real) and float(self.seconds) > 0):
            raise VeilError(f"seconds must be a positive number, not {self.seconds!r}.")

    def clock(self) -> Clock:
        return Clock.of(min(float(self.seconds), 1e9))

    def most_known(self, n_rows: int, width: int) -> int:
        """On a table with few rows, the default must not admit those who know them all."""
        return (
            max(0, min(2 * width, n_rows - 2)) if self.known_rows is None else int(self.known_rows)
        )
