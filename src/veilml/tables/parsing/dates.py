"""Reading a column as dates, and never by a silent guess at day and month."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError, warn
from veilml.tables.parsing.text import quote

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_LIKE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){{1,2}}"
    rf"|\d\d?[- ]{_MONTH}[- ](\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})([T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_DAYS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_DAYS_IN_WORDS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_FORMATS = (
    "ISO8601",
    *(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")),
    *_DAYS_IN_WORDS,
)


def holds_dates(values: Sequence[str]) -> bool:
    """Whether most of some distinct values are dates. The rest are then mistakes."""
    some = [value for value in values[:1000] if value]
    return 2 * sum(bool(_DATE_LIKE.fullmatch(value)) for value in some) > len(some)


def follow_pattern(values: Sequence[str], pattern: str) -> bool:
    """Whether most are spelled just as `pattern` spells dates, as 20240131 is by %Y%m%d."""
    texts = pd.Series([value for value in values if value], dtype="str")
    return bool(2 * (_times(texts, pattern).dt.strftime(pattern) == texts).sum() > len(texts))


def read_dates(values: Sequence[str], pattern: str | None, where: Callable[[int], str]) -> Floats:
    """Whole seconds since 1970, with NaN for "". `where` names the cell of a value."""
    texts = pd.Series(values, dtype="str")
    empty = np.array([not value for value in values])
    # A sample picks the formats, since a failing one is slow.
    misses = {form: np.isnan(_parse(texts[:1000], form)).sum() for form in _FORMATS}
    fitting = [form for form, count in misses.items() if count == min(misses.values())][:2]
    readings = [_parse(texts, form) for form in ([pattern, "ISO8601"] if pattern else fitting)]
    readings.sort(key=lambda seconds: int(np.isnan(seconds).sum()))
    best, other = readings[0], readings[-1]
    if (unread := np.isnan(best) & ~empty).any():
        index = int(unread.argmax())
        raise VeilError(
            f"{where(index)}: {quote(values[index])} is not a date like the others. Correct it; "
            "or pass `missing` with that word, or `date_format` with a pattern such as %d/%m/%Y."
        )
    ambiguous = (best != other) & ~empty
    if not pattern and not np.isnan(other[~empty]).any() and ambiguous.any():
        index = int(ambiguous.argmax())
        raise VeilError(
            f"{where(index)}: {quote(values[index])} could have the day or the month first. Pass "
            "`date_format` with a pattern such as %d/%m/%Y."
        )
    if pattern and "%y" in pattern:
        warn("A year of two digits is read as the latest such year that is not in the future.")
    return best


def spell_dates(seconds: Floats) -> list[str]:
    texts = np.datetime_as_string(seconds.astype(np.int64).astype("datetime64[s]")).tolist()
    return [text.removesuffix("T00:00:00") for text in texts]


def _parse(texts: pd.Series, pattern: str) -> Floats:
    times = _times(texts, pattern)
    if "%y" in pattern:  # pandas would have a patient of '55 born in 2055.
        is_ahead = times.dt.year > pd.Timestamp.now().year
        times = times.mask(is_ahead, times - pd.DateOffset(years=100))
    return np.where(times.isna(), np.nan, times.to_numpy("datetime64[s]").astype(np.int64))


def _times(texts: pd.Series, pattern: str) -> pd.Series:
    # A date is the one on the local calendar, so an offset from UTC is left aside.
    local = texts.str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|[+-]\d\d:?\d\d)$", r"\1", regex=True)
    try:
        return pd.to_datetime(local, format=pattern, errors="coerce", utc=True).dt.tz_localize(None)
    except (ValueError, re.error) as error:
        raise VeilError(f"`date_format` {quote(pattern)} is not a pattern: {error}.") from None
