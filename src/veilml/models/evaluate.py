"""How well a model does on a labeled table."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self, Unpack

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.notebook import summary_html, table_html
from veilml.learn.metrics import mean_area
from veilml.models.model import Model
from veilml.models.store import open_model
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect, ReadOptions
from veilml.tables.schema.encode import encode_labels, labelled_rows
from veilml.tables.source import as_names
from veilml.tables.training import Roles


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    rows : int
        The number of rows that have a label.
    accuracy : float
        The fraction of them that get their own class.
    balanced_accuracy : float
        The mean recall of the classes that the table has.
    auc : float or None
        The area under the ROC curve. With more than two classes, the mean of each against the
        rest. None if the table has one class only.
    classes : list of str
        The model's classes, as the training table spelled them.
    confusion_matrix : list of list of int
        Counts of rows, with true classes down and predicted ones across.
    """

    rows: int
    accuracy: float
    balanced_accuracy: float
    auc: float | None
    classes: list[str]
    confusion_matrix: list[list[int]]

    @classmethod
    def of_scores(cls, model: Model, scores: Floats, truth: Ints) -> Self:
        """From the model's `scores` and the true class numbers of any rows."""
        classes = model.interface.class_names
        confusion = np.zeros((len(classes), len(classes)), dtype=np.int64)
        np.add.at(confusion, (truth, model.decide(scores)), 1)
        actual = confusion.sum(axis=1)
        hits = confusion.diagonal()
        present = actual > 0
        auc = mean_area("roc_auc", model.class_scores(scores), truth) if present.sum() > 1 else None
        return cls(
            rows=len(truth),
            accuracy=float(hits.sum() / len(truth)),
            balanced_accuracy=float(np.mean(hits[present] / actual[present])),
            auc=auc,
            classes=list(classes),
            confusion_matrix=confusion.tolist(),
        )

    def to_dict(self) -> dict[str, Any]:
        """All attributes as plain data, which is what `veilml evaluate` prints as JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        return f"<Evaluation: {self.rows:,} rows, accuracy {self.accuracy:.4g}>"

    def _repr_html_(self) -> str:
        facts = {"AUC" if name == "auc" else name: value for name, value in self.to_dict().items()}
        pairs = zip(facts.pop("classes"), facts.pop("confusion_matrix"), strict=True)
        return summary_html("Evaluation", facts) + table_html(
            "Confusion matrix (true classes down, predicted across)",
            ["", *self.classes],
            [[name, *counts] for name, counts in pairs],
        )


def evaluate(
    model: Any,
    table: Any,
    *,
    label: str | None = None,
    threshold: float | None = None,
    missing: str | Iterable[str] | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Measure a model on a labeled table, as `veilml evaluate` does.

    Parameters
    ----------
    model : Model, fitted veilml estimator, Pipeline or path
        The classifier.
    table : path, or pandas or polars DataFrame
        The rows with their classes. Rows without a class are left out, with a warning.
    label : str, optional
        The class column. A model with a schema knows its own.
    threshold : float, optional
        Predict the second of two classes from this probability up.
    missing : str or list of str, optional
        More words that mean no value.
    **options
        How to read a file, as for `read_table`.

    Returns
    -------
    Evaluation
    """
    fitted = open_model(model, "`veilml.evaluate`", threshold, as_names(missing))
    interface = fitted.interface
    if label is None and interface.schema:
        label = interface.schema.label
    roles = Roles(None if label is None else str(label))
    rows = as_table(table, Dialect.from_options(options), [*interface.columns, *roles.names])
    label = roles.label_in(rows)
    rows = labelled_rows(rows, label, interface.missing)
    truth = encode_labels(rows, label, interface.class_names)
    scores = fitted.scores(interface.features(rows.without(label)))
    return Evaluation.of_scores(fitted, scores, truth)
