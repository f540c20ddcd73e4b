"""A schema's date columns: finding them at training, and reading them afterward."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from veilml.core.arrays import Bools, Floats
from veilml.core.errors import VeilError, warn
from veilml.tables.parsing.days import FIRST_DAY, LAST_DAY, Order, moment_of, read_days
from veilml.tables.parsing.text import quote
from veilml.tables.schema import Date, Schema
from veilml.tables.table import Table, is_text

_ORDERS: tuple[Order, ...] = ("dmy", "mdy")
_IN_WORDS = {"ymd": "the year first", "dmy": "the day first", "mdy": "the month first"}
# From coarse to fine: each unit that bounds may be rounded to, and its length in days.
_UNITS = {"10Y": 3652, "Y": 365, "M": 30, "D": 1, "h": 1 / 24, "m": 1 / 1440, "s": 0}
# Dates such as those of expiry may lie this many years ahead.
_YEARS_AHEAD = 30


class FoundDates(NamedTuple):
    days: Floats  # For each row, with NaN for missing.
    order: Order
    last_year: int | None


def find_dates(table: Table, name: str, missing: Sequence[str]) -> FoundDates | None:
    """None if the column holds no dates, or if it does not show which part is the day."""
    texts, rows = table.distinct(name, missing)
    if not _holds_dates(texts):
        return None
    order = _proven_order(texts)
    if order is None:
        example = int(_needs_order(texts)[rows].argmax())
        warn(
            f"{table.where(example, name)}: {quote(texts[rows[example]])} could have the day or "
            "the month first, and the column does not settle it, so it is not read as dates. "
            'Write them like 2024-01-31, or pass a `schema` in which it has type = "date" and '
            'order = "dmy" or "mdy".'
        )
        return None
    this_year = date.today().year
    past = read_days(texts, order, this_year)
    if np.array_equal(past, read_days(texts, order, this_year + 100), equal_nan=True):
        return FoundDates(past[rows], order, None)
    # Years of two digits get the centuries that keep them closest together.
    ahead = read_days(texts, order, this_year + _YEARS_AHEAD)
    days = ahead if _span(ahead) < _span(past) - 365 else past
    first, last = moment_of(np.nanmin(days)).year, moment_of(np.nanmax(days)).year
    warn(
        f"{table.name}: column {quote(name)} has years of two digits. They are read as the last "
        f"part of each date, from {first} to {last}. If that is wrong, write all four digits."
    )
    spare_years = max(0, 99 - (last - first))
    return FoundDates(days[rows], order, last + spare_years // 2)


def rounded_date(name: str, found: FoundDates) -> Date:
    """Round outward, to the longest unit of the calendar that goes 5 times into the range."""
    days = found.days[~np.isnan(found.days)]
    if not np.ptp(days):
        year = max(_floor(days[0], "Y"), FIRST_DAY)
        return Date(name, year, year, year, order=found.order, last_year=found.last_year)
    units = list(_UNITS)
    place = next(index for index, unit in enumerate(units) if 5 * _UNITS[unit] <= np.ptp(days))
    low = max(_floor(days.min(), units[place]), FIRST_DAY)
    high = _floor(days.max(), units[place])
    if high < days.max():
        high = _floor(days.max(), units[place], later=1)
    fill = _floor(float(np.median(days)), units[min(place + 1, len(units) - 1)])
    low, high, fill = np.clip([low, high, fill], FIRST_DAY, LAST_DAY).tolist()
    return Date(name, low, high, fill, order=found.order, last_year=found.last_year)


def read_each_date(column: Date, table: Table, missing: Sequence[str]) -> Floats:
    """Each row's days since 1970, with NaN for all that is no date. It refuses no cell."""
    texts, rows = table.distinct(table.require(column.name), missing)
    return read_days(texts, column.order, column.century_end)[rows]


def read_date_column(column: Date, table: Table, schema: Schema) -> Floats:
    """As `read_each_date`, with a message for what is no date."""
    name = table.require(column.name)
    texts, rows = table.distinct(name, schema.missing)
    days = read_days(texts, column.order, column.century_end)
    unread = np.isnan(days) & np.array(list(map(bool, texts)), dtype=bool)
    if not unread.any():
        return days[rows]

    def cell(among: Bools) -> str:
        row = int(among[rows].argmax())
        return f"{table.where(row, name)}: {quote(texts[rows[row]])}"

    if (in_other_order := unread & _needs_order(texts)).any():
        raise VeilError(
            f"{cell(in_other_order)} does not have {_IN_WORDS[column.order]}, as the schema's "
            "dates do. Write the column's dates like 2024-01-31."
        )
    advice = "Write it like 2024-01-31, or pass `missing` with that word if it means no value."
    if schema.source == "declared" or not is_text(table.stored(name)):
        raise VeilError(f"{cell(unread)} is not a date. {advice}")
    warn(
        f"{cell(unread)} is not a date, so {unread[rows].sum():,} such row(s) count as missing. "
        f"{advice}"
    )
    return days[rows]


def _holds_dates(texts: Sequence[str]) -> bool:
    """Whether most distinct values are dates, and hardly any others have digits, as codes do."""
    some = [text for text in texts[:1000] if text]
    is_date = _is_date(some, "dmy") | _is_date(some, "mdy")
    has_digits = np.array([any(map(str.isdigit, text)) for text in some], dtype=bool)
    return bool(2 * is_date.sum() > len(some) and is_date.sum() >= 0.9 * has_digits.sum())


def _proven_order(texts: Sequence[str]) -> Order | None:
    """The order under which alone some values are dates. "ymd" if no value needs one."""
    day_first, month_first = (_is_date(texts, order) for order in _ORDERS)
    proven = [any(day_first & ~month_first), any(month_first & ~day_first)]
    if sum(proven) == 1:
        return _ORDERS[proven.index(True)]
    return None if ((day_first | month_first) & ~_is_date(texts, "ymd")).any() else "ymd"


def _needs_order(texts: Sequence[str]) -> Bools:
    return (_is_date(texts, "dmy") | _is_date(texts, "mdy")) & ~_is_date(texts, "ymd")


def _is_date(texts: Sequence[str], order: Order) -> Bools:
    return ~np.isnan(read_days(texts, order, last_year=2050))


def _span(days: Floats) -> float:
    return float(np.nanmax(days) - np.nanmin(days))


def _floor(days: float, unit: str, later: int = 0) -> float:
    """The start of the unit that holds `days`, or of one that is so many units `later`."""
    second = np.array(round(days * 86_400)).astype("datetime64[s]")
    count = second.astype(f"datetime64[{unit}]").astype(np.int64) + later
    start = np.array(count).astype(f"datetime64[{unit}]").astype("datetime64[s]")
    return int(start.astype(np.int64)) / 86_400
