"""When two spellings name the same column, category or class."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from veilml.core.arrays import Ints

# With a leading zero it is a code such as 00710, which is not the number 710.
_PLAIN_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*|,\d{1,2})?|\.\d+)([eE][+-]?\d{1,3})?", re.A)
# A lone + or - is shown as it is; with a word or a number after it, it is a formula.
_FORMULA = re.compile(r"\s*[=+\-@].*\w", re.DOTALL)
# What R, databases and spreadsheets write for no value. Each is a value until `missing` names it.
MISSING_WORDS = frozenset(["na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "."])


def as_number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _PLAIN_NUMBER.fullmatch(text) else None


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run it. Such text is written with ' before it."""
    return bool(_FORMULA.match(text)) and as_number(text) is None


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and is_formula(text[1:]) else text


def fold_word(text: str) -> str:
    """The same whatever the letter case, spacing or Unicode form, and with or without that '."""
    return " ".join(unicodedata.normalize("NFKC", unescape_formula(text)).casefold().split())


def fold(text: str) -> str | Decimal:
    """The same also whatever the spelling of a number."""
    folded = fold_word(text)
    number = as_number(folded)
    return folded if number is None else number


def fold_name(text: str) -> str:
    return " ".join(fold_word(text).replace("_", " ").split())


def positions(values: Sequence[str], known: Sequence[str]) -> Ints:
    """Where each value is in `known`, or −1. An exact spelling wins over a folded one."""
    exact = {text: index for index, text in enumerate(known)}
    folded = {fold(text): index for index, text in reversed(list(enumerate(known)))}
    found = [exact[text] if text in exact else folded.get(fold(text), -1) for text in values]
    return np.array(found, dtype=np.int64)


def natural_order(values: Sequence[str]) -> list[str]:
    """Numbers by size, then words by alphabet."""
    return sorted(values, key=lambda text: (isinstance(fold(text), str), fold(text)))


def quote(text: str) -> str:
    """A user's text for a one-line message: shortened, and with control characters spelled out."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def quote_some(texts: Sequence[str], most: int = 8) -> str:
    listed = ", ".join(quote(text) for text in texts[:most])
    return listed if len(texts) <= most else f"{listed} and {len(texts) - most:,} more"
