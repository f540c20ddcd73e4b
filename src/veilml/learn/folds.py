"""Assigning rows to cross-validation folds, and costs to classes."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.arrays import Bools, Floats, Ints
from veilml.core.errors import VeilError, is_within, warn

MAX_FOLDS = 50
# As for C, which a weight multiplies. Far beyond it, the solver's sums overflow.
MAX_CLASS_WEIGHT = 1e15


def assign_folds(cv: Any, labels: Ints, groups: Any, rng: np.random.Generator) -> Ints:
    """Each row's fold. `cv` is a count, a scikit-learn splitter, or (train, test) pairs."""
    check_groups(groups, len(labels))
    if hasattr(cv, "split") and not isinstance(cv, str):
        return _from_splits(list(cv.split(np.zeros((len(labels), 1)), labels, groups)), len(labels))
    if isinstance(cv, list | tuple):
        return _from_splits(cv, len(labels))
    check_fold_count(cv)
    units = np.arange(len(labels)) if groups is None else pd.factorize(np.asarray(groups))[0]
    if units.min() < 0:
        raise VeilError("A row has no group. Give every row one.")
    if units.max() == 0:
        raise VeilError("All rows are in one group, so none can be held out. Check the groups.")
    folds = _deal(units, labels, int(cv), rng)
    held = np.zeros((int(cv), labels.max() + 1), dtype=bool)
    held[folds, labels] = True
    if not held.all():
        warn(
            f"A class has too few {'rows' if groups is None else 'groups'} to be in each of {cv} "
            "folds, so the cross-validated score is unreliable. Merge classes, or use fewer folds."
        )
    return folds


def check_groups(groups: Any, n_rows: int) -> None:
    if groups is not None and np.shape(groups) != (n_rows,):
        raise VeilError(f"`groups` needs one value for each of the {n_rows} rows.")


def cv_without_rows(cv: Any, kept: Bools) -> Any:
    """`cv` for the kept rows alone. Splits that list rows by position need the new positions."""
    if hasattr(cv, "test_fold"):  # scikit-learn's PredefinedSplit.
        cv = list(cv.split())
    if not isinstance(cv, list | tuple):
        return cv
    positions = np.flatnonzero(kept)
    return [tuple(np.flatnonzero(np.isin(positions, side)) for side in split) for split in cv]


def check_fold_count(cv: object) -> None:
    if not isinstance(cv, Integral) or not 2 <= int(cv) <= MAX_FOLDS:
        raise VeilError(f"`cv` must be a number of folds from 2 to {MAX_FOLDS}, not {cv!r}.")


def _deal(units: Ints, labels: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Deal whole units to the folds in turn: by their rarest class, and large ones first."""
    sizes = np.bincount(units)
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, units, rarity[labels])
    order = np.lexsort((rng.random(len(sizes)), -sizes, rarest))
    return (np.argsort(order) % n_folds)[units]


def _from_splits(splits: Sequence[Any], n_rows: int) -> Ints:
    tests = [np.asarray(test) for _, test in splits]
    whole = all(len(train) + len(test) == n_rows and len(test) for train, test in splits)
    if not (
        whole
        and 2 <= len(tests) <= MAX_FOLDS
        and np.array_equal(np.sort(np.concatenate(tests)), np.arange(n_rows))
    ):
        raise VeilError(
            f"`cv` must hold out every row exactly once, in 2 to {MAX_FOLDS} folds, as KFold does."
        )
    folds = np.empty(n_rows, dtype=np.int64)
    for fold, test in enumerate(tests):
        folds[test] = fold
    return folds


def class_costs(
    class_weight: Any, classes: Sequence[Any], labels: Ints, weights: Floats | None = None
) -> Floats:
    """Each class's factor on C: all 1, "balanced", or a mapping from class to weight."""
    return costs_of_counts(class_weight, classes, np.bincount(labels, weights, len(classes)))


def costs_of_counts(class_weight: Any, classes: Sequence[Any], counts: Ints | Floats) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(counts.sum() / (len(classes) * counts))
    if not isinstance(class_weight, Mapping):
        raise VeilError(f"`class_weight` must be None, 'balanced' or a dict, not {class_weight!r}.")
    unknown = [name for name in class_weight if name not in classes]
    # A fold may lack a weighted class, which is no mistake if all its own classes are named.
    if unknown and any(name not in class_weight for name in classes):
        raise VeilError(
            f"`class_weight` names {unknown[0]!r}, which is not one of {list(classes)}."
        )
    costs = [class_weight.get(name, 1.0) for name in classes]
    if not all(is_within(cost, 0, MAX_CLASS_WEIGHT) and cost > 0 for cost in costs):
        raise VeilError(
            f"Class weights must be positive, and at most {MAX_CLASS_WEIGHT:g}. To leave a class "
            "out, remove its rows."
        )
    return np.array(costs, dtype=np.float64)
