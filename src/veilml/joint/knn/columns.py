"""A split by columns in one process: the holders' blocks as one table, and who has which column."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from veilml.core.arrays import dense
from veilml.core.errors import VeilError
from veilml.models.interface import as_veil_error
from veilml.tables.parsing.text import fold_name
from veilml.tables.schema import Schema


def is_token_lists(X: Any) -> bool:
    if not isinstance(X, list | tuple | pd.Series):
        return False
    return any(isinstance(token, str) for record in X if np.iterable(record) for token in record)


def check_one_order(given: Sequence[Any]) -> None:
    indices = [part.index for part in given if isinstance(part, pd.DataFrame | pd.Series)]
    if any(set(index) == set(indices[0]) and not index.equals(indices[0]) for index in indices[1:]):
        raise VeilError(
            "The holders' rows have one index, but in different orders. Align them with "
            "sort_index(), or drop the index if they are aligned by position."
        )


def side_by_side(blocks: Sequence[Any]) -> Any:
    if any(map(is_token_lists, blocks)):
        raise VeilError("Token lists have no columns to split by.")
    if len({np.shape(block)[:1] for block in blocks}) > 1:
        raise VeilError("In a split by columns, all holders need the same rows. Match them first.")
    if all(isinstance(block, pd.DataFrame) for block in blocks):
        return pd.concat([block.reset_index(drop=True) for block in blocks], axis=1)
    with as_veil_error():
        return np.hstack([dense(check_array(block, accept_sparse="csr")) for block in blocks])


def one_of(ys: Sequence[Any]) -> Any:
    given = [y for y in ys if y is not None]
    if not given or not all(np.array_equal(y, given[0]) for y in given):
        raise VeilError(
            "In a split by columns, one holder needs y, and any other the same or None."
        )
    return given[0]


def parts_of(blocks: Sequence[Any], schema: Schema | None) -> list[tuple[int, ...]]:
    """For each block, the positions of its columns in the schema, or else in the whole table."""
    if schema is None:
        ends = np.cumsum([0, *(np.shape(block)[1] for block in blocks)]).tolist()
        return [tuple(range(start, end)) for start, end in pairwise(ends)]
    exact = {name: position for position, name in enumerate(schema.names)}
    folded = {fold_name(name): position for name, position in exact.items()}
    parts = []
    for number, block in enumerate(blocks, 1):
        found = [exact.get(name, folded.get(fold_name(name))) for name in map(str, block)]
        parts.append(tuple(position for position in found if position is not None))
        if not parts[-1]:
            raise VeilError(f"Holder {number} has none of the schema's columns.")
    return parts
