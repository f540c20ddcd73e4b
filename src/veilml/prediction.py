"""Predicting a class for each row of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee
from veilml.core.notebook import summary_html, table_html
from veilml.core.outputs import check_outputs
from veilml.models.store import open_model
from veilml.net.address import Provider
from veilml.tables.frames import as_table, unchanged_column
from veilml.tables.io.dialect import Dialect, ReadOptions
from veilml.tables.io.write import check_table_name, write_table
from veilml.tables.parsing.text import quote
from veilml.tables.source import as_names, columns, with_index_columns

_SHOWN_ROWS = 10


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

    def __repr__(self) -> str:
        return f"<Predictions: {len(self.table):,} rows>"

    def _repr_html_(self) -> str:
        table = self.as_text()
        counts = table["prediction"].value_counts().to_dict()
        summary = summary_html(
            "Predictions", {"rows": len(table), "classes": counts}, self.guarantee
        )
        first = table.head(_SHOWN_ROWS).itertuples(index=False)
        return summary + table_html("First rows", list(table.columns), first)


def predict(
    model: Any,
    table: Any,
    *,
    output: PathLike | None = None,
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
    model : Model, fitted veilml estimator, Pipeline or path
        The classifier.
    table : path, or pandas or polars DataFrame
        The rows. Columns are matched by name.
    output : str or path, optional
        Write the result here too: CSV, or TSV or Parquet if the name ends so.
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
        raise VeilError("`encrypted=True` needs `provider=URL`. Without one, no row leaves.")
    if encrypt_model and not encrypted:
        raise VeilError("`encrypt_model=True` needs `encrypted=True`.")
    server = None if provider is None else Provider.of(provider)
    if output:
        check_table_name(Path(output))
    check_outputs([output], [model, table, server.authorities if server else None])
    fitted = open_model(model, "`veilml.predict`", threshold, as_names(missing))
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
    if server is None:
        scores = fitted.scores(features)
        sent = None
    else:
        from veilml.outsource.prediction import remote_scores  # Loads the HTTP client.

        scores, sent = remote_scores(fitted, features, server, encrypted, encrypt_model)
    result["prediction"] = fitted.classes_[fitted.decide(scores)]
    if probability:
        result |= dict(zip(added, fitted.probabilities(scores).round(6).T, strict=True))
    index = table.index if isinstance(table, pd.DataFrame) else None
    spellings = dict(zip(fitted.classes_.tolist(), interface.class_names, strict=True))
    predictions = Predictions(pd.DataFrame(result, index=index), sent, spellings)
    if output:
        write_table(predictions.as_text(), Path(output))
    return predictions
