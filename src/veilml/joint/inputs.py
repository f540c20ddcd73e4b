"""The holders' tables, as the estimators take them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.models.interface import as_veil_error
from veilml.tables.parsing.text import positions, quote, quote_some
from veilml.tables.schema import Schema
from veilml.tables.schema.file import read_schema
from veilml.tables.table import spell


def pairs_of(given: Any) -> list[tuple[Any, Any]]:
    pairs = list(given) if isinstance(given, list | tuple) else []
    if not pairs or not all(isinstance(own, list | tuple) and len(own) == 2 for own in pairs):
        raise VeilError(
            "Pass a list with a pair (X, y) for each holder. With one X, fit requires y to be "
            "passed, but the target y is None."
        )
    return [(X, y) for X, y in pairs]


def schema_of(given: Any) -> Schema | None:
    return given if given is None or isinstance(given, Schema) else read_schema(given)


def coded_labels(ys: Sequence[Any], schema: Schema | None) -> tuple[NDArray[Any], list[Ints]]:
    """The classes in order, unless the schema has them, and each holder's labels as numbers."""
    with as_veil_error():
        ys = [column_or_1d(y, warn=True) for y in ys]
        if len({isinstance(y[0], str) for y in ys if len(y)}) > 1:
            raise VeilError("Some holders' labels are text, and others' are numbers.")
        check_classification_targets(whole := np.concatenate(ys))
    classes, labels = np.unique(whole, return_inverse=True)
    if schema:
        found = positions(names := list(map(spell, classes.tolist())), schema.classes)
        for at in np.flatnonzero(found < 0)[:1]:
            raise VeilError(f"{quote(names[at])} is none of {quote_some(schema.classes)}.")
        labels = found[labels]
    elif len(classes) < 2:
        raise VeilError("The labels have one class only. Two are needed.")
    return classes, np.split(labels, np.cumsum(list(map(len, ys)))[:-1])


def in_order_of(names: Any, X: Any) -> Any:
    """A DataFrame's columns are matched by name."""
    is_same = isinstance(X, pd.DataFrame) and names is not None and set(X) == set(names)
    return X[list(names)] if is_same else X


def check_rows(X: Any, y: Any, at: int) -> None:
    if X.shape[0] != len(y):
        raise VeilError(f"Holder {at + 1} has {X.shape[0]:,} rows, and {len(y):,} labels.")
