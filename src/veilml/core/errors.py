"""The errors and warnings that veilml raises on purpose.

A message names an argument as Python does, in backticks: `skip_rows`, or `all_rows=True`. The
command line shows those as its flags.
"""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)
# A warning points at the first line outside these packages, which is the user's own.
_NOT_THE_CALLER = ("veilml", "sklearn", "joblib", "contextlib", "functools")


class VeilError(ValueError):
    """Bad input. The message is one line that names the cause and, if there is one, the fix."""


class LeakError(VeilError):
    """The request was refused because it would disclose rows."""


class LimitError(VeilError):
    """The request is sound, but larger than a stated limit."""


class VeilWarning(UserWarning):
    """The work went on, but the user should know something about it."""


class LeakWarning(VeilWarning):
    """The result may disclose rows to whoever gets it."""


def warn(message: str, category: type[VeilWarning] = VeilWarning) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, category, stacklevel=_caller_level())
    else:
        collected.append(message)


def _caller_level() -> int:
    level = 0
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_CALLER:
        frame = frame.f_back
        level += 1
    return level


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Keep this thread's warnings, on a machine where the user would not see them."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def is_within(value: Any, low: float, high: float) -> bool:
    """False also for NaN, for what is no number, and for an integer too large for a float."""
    if not isinstance(value, Real):
        return False
    try:
        return low <= float(value) <= high
    except OverflowError:
        return False


def is_count(value: object, low: int = 1, high: int | None = None) -> bool:
    """Whether it is an integer, of Python or NumPy, within these bounds."""
    if not isinstance(value, Integral):
        return False
    return low <= int(value) and (high is None or int(value) <= high)


def check_count(name: str, value: object, low: int = 1, high: int | None = None) -> None:
    if not is_count(value, low, high):
        bounds = f"from {low:,} up" if high is None else f"from {low:,} to {high:,}"
        raise VeilError(f"`{name}` must be an integer {bounds}, not {value!r}.")


def check_rules(kind: str, rules: dict[str, bool]) -> None:
    for rule, holds in rules.items():
        if not holds:
            raise VeilError(f"In a {kind}, {rule}.")


def check_limit(what: str, count: int, limit: int, fix: str) -> None:
    if count > limit:
        raise LimitError(f"{count:,} {what} is over the limit of {limit:,}. {fix}")
