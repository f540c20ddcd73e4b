"""Naive Bayes from randomised columns, as a scikit-learn classifier."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from veilml.collect import guarantees
from veilml.collect.mechanisms.mechanism import Mechanism, ResponseMechanism
from veilml.collect.mechanisms.randomizer import Randomizer, mechanism_of
from veilml.collect.mechanisms.randomizer_file import ANY_COLUMN, read_randomizers
from veilml.collect.naive_bayes import train_bayes
from veilml.collect.reconstruction.problem import ReconstructionSettings
from veilml.collect.reconstruction.reports import Classes, Column, number_reader
from veilml.core.arrays import Floats, Ints, dense
from veilml.core.errors import VeilError
from veilml.learn.folds import costs_of_counts
from veilml.models.estimator import ModelClassifier
from veilml.tables.parsing.text import fold_name, quote
from veilml.tables.table import Table


class ReconstructedNB(ModelClassifier):
    """Naive Bayes that is fitted on randomised rows, and predicts on true ones.

    It reconstructs each column's distribution in each class. It needs no scaling. A DataFrame
    may have categories and gaps. New rows may have gaps only if it had either.

    Parameters
    ----------
    randomizer : a `Randomizer` for all columns, a list by position, a dict by name, or the path
        of a randomizer file. A column without one is taken to be in the clear.
    label_randomizer : the randomised response that the labels went through, if any
    bins, method : as in `reconstruct_density`
    class_weight : None, "balanced", or a dict from class to a factor on its prior

    Attributes
    ----------
    guarantee_ : what the reports, and so the model, tell
    model_ : the result as plain data, which `veilml.save` writes
    """

    probability = True

    def __init__(
        self,
        randomizer: Any = None,
        *,
        label_randomizer: Randomizer | None = None,
        bins: Any = None,
        method: str = "qp",
        class_weight: Any = None,
    ) -> None:
        self.randomizer = randomizer
        self.label_randomizer = label_randomizer
        self.bins = bins
        self.method = method
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> Self:
        settings, is_frame = (
            ReconstructionSettings(self.bins, self.method),
            isinstance(X, pd.DataFrame),
        )
        # Whatever a frame holds, its shape, names and labels get the usual checks.
        blank = pd.DataFrame(0.0, X.index, X.columns) if is_frame else X
        rows, labels, interface = self._training_data(blank, y)
        table = Table.from_frame(X, "X") if is_frame else None
        names = list(table.columns) if table else interface.feature_titles
        label = str(getattr(y, "name", None) or "label")
        label += "_" * (label in names)
        mechanisms = self._mechanisms(names, label)
        classes = self._classes(interface.class_names, labels, mechanisms.pop(label, None))
        if table:
            sources = [number_reader(table, mechanisms, ())]
            columns = [Column.read(sources, *each) for each in mechanisms.items()]
        elif any(isinstance(each, ResponseMechanism) for each in mechanisms.values()):
            raise VeilError("Columns of categories need a DataFrame.")
        else:
            columns = list(map(Column, names, dense(rows).T, mechanisms.values()))
        used = {
            name: each for name, each in (mechanisms | {label: classes.mechanism}).items() if each
        }
        guarantee = guarantees.of_table(used, label) if used else guarantees.IN_THE_CLEAR
        is_plain = not any(column.categories or np.isnan(column.values).any() for column in columns)
        costs = costs_of_counts(self.class_weight, interface.classes, classes.sizes + 1)
        form = interface if is_plain else label
        model = train_bayes(columns, classes, settings, guarantee, form, costs)
        self.model_ = replace(model, interface=replace(model.interface, classes=interface.classes))
        return self

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        if self.model_.interface.schema:
            return self.model_.scores(self.model_.interface.features(X))
        return super()._scores(X)

    def _mechanisms(self, names: Sequence[str], label: str) -> dict[str, Mechanism | None]:
        """For each column, and for the label if a file or a dict names it."""
        given = self.randomizer
        if isinstance(given, str | os.PathLike):
            named: Mapping[str, Mechanism | None] = read_randomizers(given)
        elif isinstance(given, Mapping):
            named = {str(name): each and mechanism_of(each) for name, each in given.items()}
        elif isinstance(given, list | tuple):
            if len(given) != len(names):
                raise VeilError(f"There are {len(given)} randomizers for {len(names)} columns.")
            named = {
                name: each and mechanism_of(each) for name, each in zip(names, given, strict=True)
            }
        else:
            named = {ANY_COLUMN: None if given is None else mechanism_of(given)}
        found: dict[str, Mechanism | None] = dict.fromkeys(names, named.get(ANY_COLUMN))
        spelled = {fold_name(name): name for name in (label, *names)}
        for name in filter(None, named):
            if fold_name(name) not in spelled:
                raise VeilError(
                    f"There is a randomizer for {quote(name)}, but X has no such column."
                )
            found[name if name in found else spelled[fold_name(name)]] = named[name]
        return found

    def _classes(self, names: tuple[str, ...], labels: Ints, named: Mechanism | None) -> Classes:
        given = self.label_randomizer
        if (mechanism := named if given is None else mechanism_of(given)) is None:
            return Classes(names, labels)
        if not isinstance(mechanism, ResponseMechanism):
            raise VeilError("The labels' randomizer must be a randomised response.")
        if len(set(mechanism.codes(names, "y", True))) != len(mechanism.categories):
            raise VeilError("y has too few rows: some of its randomizer's classes never occur.")
        # The chances are the same in any order of the classes.
        return Classes(names, labels, mechanism)
