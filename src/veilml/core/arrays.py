"""Array types. The annotations let pydantic check the arrays of a stored record."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

# Large enough for BLAS to run at full speed, small enough to stay in the last-level cache.
BLOCK_BYTES = 8 << 20


def _array_of(dtype: type[np.generic]) -> GetPydanticSchema:
    def check(value: object) -> object:
        # An array without axes is never written, and has no length for a record to check.
        if not isinstance(value, np.ndarray) or value.dtype != dtype or not value.ndim:
            raise ValueError(f"expected an array of {dtype.__name__}")
        if dtype is np.float64 and not np.isfinite(value).all():
            raise ValueError("expected finite numbers")
        return value

    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(check))


Floats: TypeAlias = Annotated[NDArray[np.float64], _array_of(np.float64)]
Ints: TypeAlias = Annotated[NDArray[np.int64], _array_of(np.int64)]
Bytes: TypeAlias = Annotated[NDArray[np.uint8], _array_of(np.uint8)]
Bools: TypeAlias = NDArray[np.bool_]
# A dense array or a SciPy CSR array; SciPy ships no types.
Matrix: TypeAlias = Any
# Maps a block of rows, so that the whole table is never copied.
Prepare: TypeAlias = Callable[[Matrix], Matrix]


def unchanged(rows: Matrix) -> Matrix:
    return rows


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Slices that cover the rows of a float64 matrix, a block at a time."""
    step = max(64, BLOCK_BYTES // (8 * max(width, 1)))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def dense(rows: Matrix) -> Floats:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, dtype=np.float64)


def squared_norms(rows: Matrix) -> Floats:
    if hasattr(rows, "multiply"):
        return np.asarray(rows.multiply(rows).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def nonzero_counts(rows: Matrix) -> Ints:
    """For each column."""
    if hasattr(rows, "indices"):
        return np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])
    return np.asarray(np.count_nonzero(rows, axis=0))
