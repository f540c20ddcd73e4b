"""Matching a category's spellings in a graph, as `tables.parsing.text.positions` does in Python.

A lookup finds the exact spellings. For the others, ONNX can neither fold nor trim a string in a
portable way, but it can match regular expressions.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

from veilml.models.onnx.graph import INT64, Graph
from veilml.tables.parsing.text import fold, fold_word, positions

LIMITS = (
    "The graph matches categories and missing words whatever their letter case and spacing, and "
    "3.0 as 3. Unlike veilml, it does not match full-width or other variant characters, or 3e0 "
    "as 3. In a number column, pass NaN for a missing word. A date must be in digits, with a "
    "year of four and a 24-hour clock; the graph fails on any other."
)
_SPACE = r"[\s\xa0]"
# Far below the size at which a runtime refuses to compile an expression.
_MAX_PATTERN_LENGTH = 10_000


def category_codes(
    graph: Graph, values: str, categories: Sequence[str], missing: Sequence[str]
) -> str:
    """Each value's place in `categories`, or else their count. A missing word counts as ""."""
    known = list(dict.fromkeys([*categories, *missing]))
    exact = _codes(known, categories, missing)
    looked_up = graph.op(
        "LabelEncoder", values, keys_strings=known, values_int64s=exact, default_int64=-1
    )
    first_spelling = {fold(text): text for text in reversed(known)}
    folded = _codes([first_spelling[fold(text)] for text in known], categories, missing)
    matched = _matched_codes(graph, values, dict(zip(known, folded, strict=True)), len(categories))
    return graph.op("Where", graph.op("Less", looked_up, 0), matched, looked_up)


def _codes(texts: list[str], categories: Sequence[str], missing: Sequence[str]) -> list[int]:
    is_missing = positions(texts, missing) >= 0
    cleaned = ["" if gone else text for text, gone in zip(texts, is_missing, strict=True)]
    return [len(categories) if code < 0 else int(code) for code in positions(cleaned, categories)]


def _matched_codes(graph: Graph, values: str, codes: dict[str, int], count: int) -> str:
    """One expression for each bit of count − code, so that thousands of categories need few."""
    patterns = {text: _pattern(text) for text in codes}
    result = graph.op("Identity", count)
    for bit in range(count.bit_length()):
        chosen = [patterns[text] for text, code in codes.items() if (count - code) >> bit & 1]
        is_set = graph.op("Identity", False)
        for alternatives in _joined(chosen):
            pattern = f"(?i){_SPACE}*(?:{alternatives}){_SPACE}*"
            is_set = graph.op("Or", is_set, graph.op("RegexFullMatch", values, pattern=pattern))
        result = graph.op(
            "Sub", result, graph.op("Mul", graph.op("Cast", is_set, to=INT64), 1 << bit)
        )
    return result


def _joined(patterns: list[str]) -> Iterator[str]:
    group: list[str] = []
    length = 0
    for pattern in patterns:
        if len(pattern) > _MAX_PATTERN_LENGTH:  # Such a text is matched exactly only.
            continue
        if length + len(pattern) > _MAX_PATTERN_LENGTH:
            yield "|".join(group)
            group, length = [], 0
        group.append(pattern)
        length += len(pattern)
    if group:
        yield "|".join(group)


def _pattern(text: str) -> str:
    folded = fold(text)
    if isinstance(folded, Decimal):
        return f"{_number_pattern(folded)}|{re.escape(fold_word(text))}"
    # A runtime folds one letter at a time, so ß and SS, or é and e with an accent, are listed.
    forms = {fold_word(text), text.lower(), unicodedata.normalize("NFD", text.lower())}
    forms |= {f"'{form}" for form in forms}  # As a CSV file has what resembles a formula.
    words = (form.split() for form in sorted(forms) if fold(form) == folded)
    return "|".join(f"{_SPACE}+".join(map(re.escape, form)) for form in words)


def _number_pattern(number: Decimal) -> str:
    whole, _, fraction = f"{number.copy_abs():f}".partition(".")
    fraction = fraction.rstrip("0")
    sign = "-" if number < 0 else r"\+?"
    if number == 0:
        sign = "[+-]?"
    forms = [rf"{whole}\.{fraction}0*"]
    if not fraction:
        forms += [whole, f"{whole},00?"]
    elif len(fraction) <= 2:  # With more digits, a comma may be one of thousands.
        forms += [f"{whole},{fraction}", f"{whole},{fraction:0<2}"]
    if whole == "0":
        forms.append(rf"\.{fraction or 0}0*")
    return f"{sign}(?:{'|'.join(forms)})"
