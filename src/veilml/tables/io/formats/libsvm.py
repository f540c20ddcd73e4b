"""LIBSVM text: a label, then index:value pairs, on each line."""

import io
import re
from collections.abc import Iterable

import numpy as np

from veilml.core.arrays import Matrix
from veilml.core.errors import VeilError, check_limit
from veilml.tables.parsing.numbers import LARGEST
from veilml.tables.table import LIBSVM_LABEL, Table, text_cells

MAX_INDEX = 1_000_000
_START = re.compile(r"\s*[+-]?[\d.]+([eE][+-]?\d+)?\s+(qid:\d+\s+)?\d+:[^\s,;:]+(\s|$)")


def looks_like_libsvm(head: list[str]) -> bool:
    """Judged by the first line that has more than a label."""
    lines = (line for line in head if len(line.partition("#")[0].replace(",", " ").split()) > 1)
    return bool(_START.match(next(lines, "")))


def read_libsvm(name: str, lines: Iterable[str]) -> Table:
    stripped = (line.partition("#")[0].strip() for line in lines)
    numbered = {number: line for number, line in enumerate(stripped, 1) if line}
    try:
        features = _parse(numbered.values())
    except (ValueError, OverflowError):
        raise VeilError(
            f"{name}, line {_first_bad_line(numbered)} is not 'label index:value ...' "
            "with finite values and rising indices."
        ) from None
    check_limit(f"columns in {name}", features.shape[1] - 1, MAX_INDEX, "Select columns first.")
    labels = text_cells([line.split(None, 1)[0] for line in numbered.values()])
    return Table(name, {LIBSVM_LABEL: labels}, np.array(list(numbered)), "line", indexed=features)


def _parse(lines: Iterable[str]) -> Matrix:
    from sklearn.datasets import load_svmlight_file  # Slow to import, and seldom needed.

    # Left to itself the reader guesses the base for each file, which can shift the columns.
    features, _ = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    if not (np.abs(features.data) <= LARGEST).all():
        raise ValueError("not finite")
    return features


def _first_bad_line(numbered: dict[int, str]) -> int:
    """By bisection, since the reader does not say where it failed."""
    numbers = list(numbered)
    while len(numbers) > 1:
        half = numbers[: len(numbers) // 2]
        try:
            _parse(numbered[number] for number in half)
            numbers = numbers[len(half) :]
        except (ValueError, OverflowError):
            numbers = half
    return numbers[0]
