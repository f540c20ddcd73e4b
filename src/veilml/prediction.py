"""Predicting a class for each row of a table."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import pandas as pd

from veilml.core.errors import VeilError
from veilml.core.guarantee import Guarantee
from veilml.models.model import Model
from veilml.models.store import load, plain_model
from veilml.net.address import Provider
from veilml.tables.frames import as_table, unchanged_column
from veilml.tables.io.dialect import Dialect, ReadOptions
from veilml.tables.parsing.text import quote
from veilml.tables.source import as_names, columns, with_index_columns


@dataclass(frozen=True, eq=False)
class Predictions:
    """The result of `predict`.

    Attributes
    ----------
    table : pandas.DataFrame
        One row for each input row: the kept columns, ``prediction``, and any probabilities.
    guarantee : Guarantee or None
        What a provider learned of the rows. None if no row left this machine.
    class_names : dict
        Each class as the training file spelled it.
    """

    table: pd.DataFrame
    guarantee: Guarantee | None
    class_names: dict[Any, str]

    def as_text(self) -> pd.DataFrame:
        """The table with its classes spelled as in the training file, as the command writes it."""
        return self.table.assign(prediction=self.table["prediction"].map(self.class_names))


def predict(
    model: Any,
    table: Any,
    *,
    keep: str | Iterable[str] | None = None,
    probability: bool = False,
    threshold: float | None = None,
    missing: str | Iterable[str] | None = None,
    provider: str | Provider | None = None,
    encrypted: bool = False,
    encrypt_model: bool = False,
    **options: Unpack[ReadOptions],
) -> Predictions:
    """Predict a class for each row of a table, as `veilml predict` does.

    Parameters
    ----------
    model : Model, fitted veilml estimator or path
        The classifier.
    table : path, or pandas or polars DataFrame
        The rows. Columns are matched by name.
    keep : str or list of str, optional
        Columns to carry through unchanged, such as an ID, or named levels of a DataFrame's
        index. They never go to a provider.
    probability : bool, default=False
        Add a column ``probability_CLASS`` for each class.
    threshold : float, optional
        Predict the second of two classes from this probability up.
    missing : str or list of str, optional
        More words that mean no value.
    provider : str or Provider, optional
        Have this provider score the rows, under a mask unless they are `encrypted`.
    encrypted : bool, default=False
        Encrypt the rows under CKKS. For Taylor models up to degree 3.
    encrypt_model : bool, default=False
        Encrypt the weights too.
    **options
        How to read a file, as for `read_table`.

    Returns
    -------
    Predictions
    """
    if encrypted and provider is None:
        raise VeilError("--encrypted needs --provider URL. Without one, no row leaves.")
    if encrypt_model and not encrypted:
        raise VeilError("--encrypt-model needs --encrypted.")
    fitted = open_model(model, threshold, as_names(missing))
    interface = fitted.interface
    added = [f"probability_{name}" for name in interface.class_names] if probability else []
    if probability:  # Before any row leaves.
        fitted.required_calibration()
    expect = [*interface.columns, *as_names(keep), *",".join(as_names(keep)).split(",")]
    table = with_index_columns(table, keep)
    rows = as_table(table, Dialect.from_options(options), list(filter(None, expect)))
    result = {name: unchanged_column(table, rows, name) for name in columns(rows, keep)}
    if taken := [name for name in ("prediction", *added) if name in result]:
        raise VeilError(f"The result has its own column {quote(taken[0])}. Rename the one to keep.")
    if not interface.columns:  # Such a model takes all other columns, in their order.
        for name in result:
            rows = rows.without(name)
    features = interface.features(rows)
    if provider is None:
        scores, sent = fitted.scores(features), None
    else:
        from veilml.outsource.prediction import remote_scores  # Loads the HTTP client.

        server = Provider.of(provider)
        scores, sent = remote_scores(fitted, features, server, encrypted, encrypt_model)
    result["prediction"] = fitted.classes_[fitted.decide(scores)]
    if probability:
        result |= dict(zip(added, fitted.probabilities(scores).round(6).T, strict=True))
    index = table.index if isinstance(table, pd.DataFrame) else None
    spellings = dict(zip(fitted.classes_.tolist(), interface.class_names, strict=True))
    return Predictions(pd.DataFrame(result, index=index), sent, spellings)


def open_model(model: Any, threshold: float | None, missing: tuple[str, ...]) -> Model:
    """From a path, an estimator or a model, with the choices that hold for one use."""
    fitted = load(model) if isinstance(model, str | os.PathLike) else plain_model(model, "This")
    fitted = replace(fitted, interface=fitted.interface.also_missing(missing))
    return fitted if threshold is None else replace(fitted, threshold=threshold)
