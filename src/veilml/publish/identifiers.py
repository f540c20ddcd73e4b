"""Finding the direct identifiers that the steward did not name."""

import re
from collections.abc import Sequence

import numpy as np

from veilml.core.errors import LeakWarning, warn
from veilml.tables.dates import holds_dates
from veilml.tables.learn import ID_NAME
from veilml.tables.table import Table, spell
from veilml.tables.text import as_number, quote, quote_some

_WHO = "(pat|patient|person|customer|client|member|employee|student|user|subject|participant)"
# Against the name in lower case, without spaces and signs.
_PERSONAL = re.compile(
    rf"{_WHO}?((first|middle|last|full|given|family|maiden|sur|fore)?name|ssn|mrn|iban"
    r"|(email|home|street|postal|ip)?address|email|((tele|cell|mobile)?phone|tel|mobile)(number|no)?"
    r"|(passport|socialsecurity|medicalrecord|nhs|account|insurance|(credit)?card|tax)(number|no)"
    r"|(national|tax)id)"
    rf"|{_WHO}(id|number|no)"
)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_SAMPLE_ROWS = 5000


def direct_identifiers(table: Table, names: Sequence[str]) -> tuple[str, ...]:
    """Those to drop. A column that only may be one gets a warning."""
    certain = []
    for name in names:
        cells = [
            cell for cell in map(spell, table.columns[name][:_SAMPLE_ROWS].to_pylist()) if cell
        ]
        distinct = list(set(cells))
        is_named = _PERSONAL.fullmatch(re.sub(r"[\W_]", "", name.casefold()))
        has_emails = 2 * sum(bool(_EMAIL.fullmatch(cell)) for cell in cells) > len(cells)
        if (is_named and len(distinct) > 2) or has_emails:
            certain.append(name)
        elif _may_identify(name, distinct, len(cells)):
            warn(
                f"The column {quote(name)} goes out unchanged, and nearly every row has its own "
                "value in it. If it is an ID, a name, a date or free text, it undoes k: pass it to "
                "--drop or --quasi. To publish it without this warning, pass it to --keep.",
                LeakWarning,
            )
    if certain:
        warn(f"Dropped as direct identifiers: {quote_some(certain)}. --keep would publish them.")
    return tuple(certain)


def _may_identify(name: str, distinct: list[str], count: int) -> bool:
    if ID_NAME.search(name) and len(distinct) > min(10, count / 2):
        return True
    if count < 20 or len(distinct) < 0.9 * count:
        return False
    numbers = [number for number in map(as_number, distinct) if number is not None]
    if holds_dates(distinct) or 2 * len(numbers) < len(distinct):
        return True
    # Measurements repeat unless their range is vast; serial and phone numbers never do.
    values = np.array(numbers, np.float64)
    is_serial = np.ptp(values) < 10 * count or np.abs(values).min() >= 1e6
    return bool(len(distinct) == count and not (values % 1).any() and is_serial)
