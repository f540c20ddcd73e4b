"""The IDs of a query, from a file, a frame or a list."""

import os
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.errors import VeilError
from veilml.joint.parties.holding_file import read_ids
from veilml.joint.parties.parties_file import Parties
from veilml.models.interface import is_frame
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect
from veilml.tables.source import with_index_columns


def read_query_ids(
    parties: Parties, given: Any, dialect: Dialect
) -> tuple[tuple[str, ...], list[str]]:
    """The IDs as the holders match them, and as they were written."""
    assert parties.id is not None
    if not (isinstance(given, str | os.PathLike) or is_frame(given)):
        if not np.iterable(given):
            raise VeilError("`ids` takes a list of IDs, or a table that has the column of IDs.")
        given = pd.DataFrame({parties.id: list(given)})
    table = as_table(with_index_columns(given, parties.id), dialect, [parties.id])
    ids = read_ids(parties, table)
    if "" in ids:
        where = table.where(ids.index(""), parties.id)
        raise VeilError(f"{where}: the ID is empty, or a word for a missing value.")
    values, codes = table.distinct(table.require(parties.id), parties.schema.missing)
    return tuple(ids), [values[code] for code in codes.tolist()]
