"""Which of several owners holds which part of a table, and the parts as one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import check_array, column_or_1d

from veilml.core.arrays import Ints, dense
from veilml.core.errors import VeilError
from veilml.models.interface import Interface, as_veil_error, is_frame
from veilml.provider.methods.shares.terms import Contribution
from veilml.tables.parsing.text import fold_name, quote_some


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """The number of each row's owner, or else of each feature's. Rows are in the owners' order."""

    n_owners: int
    of_rows: Ints | None = None
    of_features: Ints | None = None

    @classmethod
    def by_rows(cls, tables: Sequence[Any]) -> Self:
        sizes = [np.shape(table)[0] for table in tables]
        return cls(len(tables), of_rows=np.repeat(np.arange(len(tables)), sizes))

    @classmethod
    def by_columns(cls, tables: Sequence[Any], interface: Interface) -> Self:
        schema = interface.schema
        if schema is None:
            widths = [np.shape(table)[1] for table in tables]
            return cls(len(tables), of_features=np.repeat(np.arange(len(tables)), widths))
        names = [(str(name), owner) for owner, table in enumerate(tables) for name in table.columns]
        # A schema matches a name exactly if it can, and else whatever its case and spacing.
        owners = {fold_name(name): owner for name, owner in names} | dict(names)
        of_features = [
            owners[column.name if column.name in owners else fold_name(column.name)]
            for column in schema.columns
            for _ in column.features
        ]
        return cls(len(tables), of_features=np.array(of_features))

    def contributions(
        self, owners: Sequence[str], rows: Ints, n_columns: int
    ) -> tuple[Contribution, ...]:
        """For a job on these rows. In a split by columns, the first owner shares the labels."""
        if self.of_features is not None:
            of_columns = np.pad(self.of_features, (0, n_columns - len(self.of_features)))
            return tuple(
                Contribution(owner, 0, len(rows), tuple(np.flatnonzero(of_columns == i).tolist()))
                for i, owner in enumerate(owners)
            )
        edges = np.searchsorted(self.owners_of(rows), range(self.n_owners + 1)).tolist()
        return tuple(
            Contribution(owner, start, stop - start, tuple(range(n_columns)))
            for owner, (start, stop) in zip(owners, pairwise(edges), strict=True)
        )

    def owners_of(self, rows: Ints) -> Ints:
        return np.zeros_like(rows) if self.of_rows is None else self.of_rows[rows]


def stacked(pairs: Any, y: Any) -> tuple[Any, Any, list[Any]]:
    """X and y of a split by rows, and each owner's X."""
    is_pairs = _is_several(pairs) and all(_is_several(pair) and len(pair) == 2 for pair in pairs)
    if y is not None or not is_pairs:
        raise VeilError(
            "With `split='rows'`, pass a list with a pair (X, y) for each of two owners or more, "
            "and no other y."
        )
    tables = _alike([pair[0] for pair in pairs])
    with as_veil_error():
        ys = [y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y)) for _, y in pairs]
    for number, (table, labels) in enumerate(zip(tables, ys, strict=True), 1):
        if len(table) != len(labels):
            raise VeilError(f"Owner {number} has {len(table):,} rows, and {len(labels):,} labels.")
        if differing := _column_names(table) ^ _column_names(tables[0]):
            names = quote_some(sorted(map(str, differing)))
            raise VeilError(f"Owners 1 and {number} do not both have the column(s) {names}.")
    if len({isinstance(labels.iloc[0], str) for labels in ys if len(labels)}) > 1:
        raise VeilError("Some owners' labels are text, and others' are numbers.")
    y = pd.concat(ys, ignore_index=True)
    if not is_frame(tables[0]):
        return np.vstack(tables), y, tables
    # pandas drops the categorical type of a column whose categories differ between the frames.
    categorical = {name: "category" for table in tables for name in table.select_dtypes("category")}
    return pd.concat(tables, ignore_index=True).astype(categorical), y, tables


def side_by_side(given: Any, y: Any) -> tuple[Any, Any, list[Any]]:
    """X and y of a split by columns, and each owner's X."""
    if y is None or not _is_several(given):
        raise VeilError(
            "With `split='columns'`, pass a list with an X for each of two owners or more, and y."
        )
    tables = _alike(given)
    if len(set(map(len, tables))) > 1:
        raise VeilError("In a split by columns, all owners need the same rows. Match them first.")
    if not is_frame(tables[0]):
        return np.hstack(tables), y, tables
    first, *others = (
        part.index for part in (*tables, y) if isinstance(part, pd.DataFrame | pd.Series)
    )
    if any(not index.equals(first) and set(index) == set(first) for index in others):
        raise VeilError(
            "The owners' rows have one index, but in different orders. Align them with "
            "sort_index(), or drop the index if they are aligned by position."
        )
    X = pd.concat([table.reset_index(drop=True) for table in tables], axis=1)
    if X.columns.has_duplicates:
        names = quote_some(list(map(str, X.columns[X.columns.duplicated()])))
        raise VeilError(f"Two owners have the column(s) {names}. Drop or rename one.")
    return X, y, tables


def _is_several(parts: Any) -> bool:
    return isinstance(parts, list | tuple) and len(parts) > 1


def _alike(tables: Sequence[Any]) -> list[Any]:
    """All as pandas frames, or all as dense arrays."""
    if not any(map(is_frame, tables)):
        with as_veil_error():
            return [dense(check_array(table, accept_sparse="csr")) for table in tables]
    if not all(map(is_frame, tables)):
        raise VeilError("Some owners' X is a DataFrame, and others' is not. Pass all of one kind.")
    frames = [X if isinstance(X, pd.DataFrame) else pa.table(X).to_pandas() for X in tables]
    for number, frame in enumerate(frames, 1):
        if frame.columns.has_duplicates:
            raise VeilError(f"Owner {number} has two columns of one name. Rename one.")
    return frames


def _column_names(table: Any) -> set[Any]:
    return set(table.columns if is_frame(table) else range(1, table.shape[1] + 1))
