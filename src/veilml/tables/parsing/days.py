"""Dates as days since 1970, for a schema. Each cell is read by itself, as a private fit needs.

pandas is of no use here: one cell can change the resolution, and so the range, of all others.
"""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilml.core.arrays import Floats, Ints

# How to read 03/04/2024. Under "ymd" it is no date. All other spellings read alike under each.
Order: TypeAlias = Literal["ymd", "dmy", "mdy"]

_EPOCH = datetime(1970, 1, 1)
_DAY = timedelta(days=1)
FIRST_DAY = (datetime(1, 1, 1) - _EPOCH) / _DAY
LAST_DAY = (datetime(9999, 12, 31) - _EPOCH) / _DAY

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS, 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
} | {"sept": 9}
_DAY_NUMBER = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"
# A date is the one on the local calendar, so an offset from UTC is left aside.
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d){0,2})?)?"
)
_CLEAR_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"{_DAY_NUMBER}[-/ ]?{_MONTH_NAME}(?:[-/]|,? )?{_YEAR}",
    rf"{_MONTH_NAME} {_DAY_NUMBER},? {_YEAR}",
    rf"{_RECENT_YEAR}-(?P<month>\d\d)(?P<day>)",
    rf"{_MONTH_NAME}[- ]{_RECENT_YEAR}(?P<day>)",
)
_ORDERED_SPELLINGS = {
    "ymd": (),
    "dmy": (rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",),
    "mdy": (rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}",),
}


def read_days(texts: Sequence[str], order: Order, last_year: int) -> Floats:
    """NaN for all that is no date. A year of two digits is the latest one up to `last_year`."""
    cells = pc.utf8_lower(pa.array(texts, pa.large_string()))
    cells = pc.replace_substring_regex(cells, r"[\s\pZ]+", " ")
    days = np.full(len(texts), np.nan)
    for spelling in (*_ORDERED_SPELLINGS[order], *_CLEAR_SPELLINGS):
        unread = np.flatnonzero(np.isnan(days))
        parts = pc.extract_regex(cells.take(unread), f"^{spelling}{_TIME}$")
        if parts.null_count < len(parts):
            matched = unread[np.asarray(parts.is_valid())]
            parts = parts.drop_null()
            days[matched] = _whole_days(parts, last_year) + _time_of_day(parts)
    return days


def days_of(moment: date) -> float:
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return (moment.replace(tzinfo=None) - _EPOCH) / _DAY


def moment_of(days: float) -> date:
    """To the second. At midnight, it is a date without a time."""
    moment = _EPOCH + timedelta(seconds=round(min(max(days, FIRST_DAY), LAST_DAY) * 86_400))
    return moment.date() if moment.time() == _EPOCH.time() else moment


def _whole_days(parts: pa.StructArray, last_year: int) -> Floats:
    year = _numbers(parts, "year").astype(np.int64)
    is_short = np.asarray(pc.utf8_length(parts.field("year"))) == 2
    year = np.where(is_short, last_year - (last_year - year) % 100, year)
    names = pa.array(list(_MONTH_NUMBERS), pa.large_string())
    found = pc.index_in(parts.field("month"), value_set=names).fill_null(-1)
    month = np.array([*_MONTH_NUMBERS.values(), 0])[np.asarray(found)]
    day = _numbers(parts, "day", absent="1")
    months = 12 * (year - 1970) + month - 1
    start = _first_day(months)
    exists = (year > 0) & (month > 0) & (day >= 1) & (day <= _first_day(months + 1) - start)
    return np.where(exists, start + day - 1, np.nan)


def _first_day(months_since_1970: Ints) -> Ints:
    return months_since_1970.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _time_of_day(parts: pa.StructArray) -> Floats:
    hour = _numbers(parts, "hour")
    is_morning = np.asarray(pc.equal(parts.field("half"), "am"))
    is_afternoon = np.asarray(pc.equal(parts.field("half"), "pm"))
    exists = hour < 24
    hour = np.where(is_morning | is_afternoon, hour % 12 + 12 * is_afternoon, hour)
    seconds = 3600 * hour + 60 * _numbers(parts, "minute") + np.floor(_numbers(parts, "second"))
    return np.where(exists, seconds / 86_400, np.nan)


def _numbers(parts: pa.StructArray, name: str, absent: str = "0") -> Floats:
    digits = parts.field(name)
    return np.asarray(pc.if_else(pc.equal(digits, ""), absent, digits).cast(pa.float64()))
