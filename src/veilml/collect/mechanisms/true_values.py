"""Reading the respondents' true values.

Under an epsilon, each report depends on its own cell alone. The usual reader would let one cell
set the decimal mark of all, and would leave out rows for what their neighbors hold. Errors and
notes may still name a cell, since they stay with the owner of the rows.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from veilml.collect.mechanisms.mechanism import Mechanism, NumberMechanism, ResponseMechanism
from veilml.collect.reconstruction.reports import category_codes, number_reader
from veilml.core.arrays import Bools, Floats
from veilml.core.errors import VeilError, collecting_warnings, warn
from veilml.tables.frames import as_table
from veilml.tables.io.read import Dialect, read_table
from veilml.tables.parsing.numbers import NumberReader
from veilml.tables.parsing.text import quote
from veilml.tables.table import Table


def has_epsilon(columns: Mapping[str, Mechanism]) -> bool:
    return any(mechanism.epsilon for mechanism in columns.values())


def read_true_table(source: Any, dialect: Dialect, columns: Mapping[str, Mechanism]) -> Table:
    """Under an epsilon, no row is left out as a total or a footnote."""
    if not (has_epsilon(columns) and isinstance(source, str | os.PathLike)):
        return as_table(source, dialect, list(columns))
    table = read_table(source, replace(dialect, titles=False, private=True), list(columns))
    usual = table
    if dialect.titles:
        with collecting_warnings(), suppress(VeilError):
            usual = read_table(source, dialect, list(columns))
    if len(doubtful := np.setdiff1d(table.places, usual.places)):
        warn(
            f"{table.name}, {table.place_word} {doubtful[0]} looks like a title, a total or a "
            f"footnote. Under an epsilon every row is sent, so remove the {len(doubtful):,} "
            "such row(s) if they are no respondents. `all_rows=True` turns this note off."
        )
    # A workbook's mark is found from its cells.
    return replace(table, decimal=dialect.decimal)


def true_values(
    table: Table, columns: Mapping[str, Mechanism], missing: Sequence[str]
) -> dict[str, Floats]:
    """Numbers, or the places of categories."""
    unproven = {name: mechanism for name, mechanism in columns.items() if not mechanism.epsilon}
    numbers = number_reader(table, unproven, missing)
    found = {}
    for name, mechanism in columns.items():
        if isinstance(mechanism, ResponseMechanism):
            found[name] = category_codes(table, name, mechanism, missing, False).astype(np.float64)
        elif mechanism.epsilon:
            found[name] = _cell_by_cell(table, table.require(name), mechanism, missing)
        else:
            found[name] = numbers.read(table.require(name))
    return found


def _cell_by_cell(
    table: Table, name: str, mechanism: NumberMechanism, missing: Sequence[str]
) -> Floats:
    """Without `decimal`, the bounds say whether the comma of 45,120 separates thousands."""
    assert mechanism.bounds is not None
    thousands = max(-mechanism.bounds[0], mechanism.bounds[1]) >= 1000

    def read(decimal: str | None, markers: Sequence[str] = ()) -> Floats:
        return NumberReader(replace(table, decimal=decimal), [], markers).read_each(name, thousands)

    def first(rows: Bools) -> str:
        row = int(rows.argmax())
        return f"{table.where(row, name)}: {quote(str(table.columns[name][row].as_py()))}"

    words, codes = table.distinct(name, missing)
    is_filled = np.array([bool(word) for word in words])[codes]
    if (bad := is_filled & np.isnan(read(table.decimal))).any():
        mark = f" with the decimal mark {table.decimal!r}" if table.decimal else ""
        raise VeilError(
            f"{first(bad)} is not a number{mark}. Correct it, or pass `missing` with that word if "
            "it means no value."
        )
    values = read(table.decimal, missing)
    if table.decimal:
        return values
    with_point = read(".")
    with_comma = read(",")
    is_ambiguous = (with_point < with_comma) | (with_point > with_comma)
    is_ambiguous &= is_filled
    if table.semicolons and thousands and is_ambiguous.any():
        raise VeilError(
            f"{first(is_ambiguous)} could have a decimal mark or a thousands separator. "
            "Pass `decimal='.'` or `decimal=','` to say which mark is the decimal one."
        )
    # A cell such as 1.234 needs no note, unless some other cell has a decimal comma.
    if not (np.isnan(with_point) & is_filled).any():
        is_ambiguous &= np.abs(with_point) > np.abs(with_comma)
    if is_ambiguous.any():
        warn(
            f"{first(is_ambiguous)} is read as {values[is_ambiguous][0]:g}, and "
            f"{is_ambiguous.sum():,} cell(s) in all could be read in two ways. If that is wrong, "
            "pass `decimal='.'` or `decimal=','` to say which mark is the decimal one."
        )
    return values
