"""Columns of true and false as numbers, which is how scikit-learn reads them."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from veilml.tables.table import Table, is_text

_VALUES = {"": None, "False": 0, "FALSE": 0, "false": 0, "True": 1, "TRUE": 1, "true": 1}


def with_booleans_as_numbers(table: Table, names: Sequence[str]) -> Table:
    """The table with 0 and 1 in those of the columns `names` that hold only false and true."""
    words = pa.array(list(_VALUES), pa.large_string())
    numbers = pa.array(list(_VALUES.values()))
    columns = dict(table.columns)
    for name in names:
        if is_text(columns[name]):
            found = pc.index_in(columns[name], value_set=words)
            if not found.null_count:
                columns[name] = numbers.take(found)
    return replace(table, columns=columns)
