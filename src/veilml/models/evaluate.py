"""How well a model does on a labelled table."""

from dataclasses import dataclass

import numpy as np

from veilml.learn.metrics import mean_area
from veilml.models.model import Model
from veilml.tables.schema.encode import encode_labels, labelled_rows
from veilml.tables.table import Table


@dataclass(frozen=True)
class Evaluation:
    rows: int
    accuracy: float
    balanced_accuracy: float
    # The mean over classes, each against the rest; None if the table has one class only.
    auc: float | None
    classes: list[str]
    # True classes down, predicted ones across.
    confusion_matrix: list[list[int]]


def evaluate(model: Model, table: Table, label: str) -> Evaluation:
    schema, classes = model.interface.schema, model.interface.class_names
    table = labelled_rows(table, label, schema.missing if schema else ())
    truth = encode_labels(table, label, classes)
    scores = model.scores(model.interface.features(table.without(table.require(label))))
    confusion = np.zeros((len(classes), len(classes)), dtype=np.int64)
    np.add.at(confusion, (truth, model.decide(scores)), 1)
    actual, hits = confusion.sum(axis=1), confusion.diagonal()
    present = actual > 0
    return Evaluation(
        rows=len(truth),
        accuracy=float(hits.sum() / len(truth)),
        balanced_accuracy=float(np.mean(hits[present] / actual[present])),
        auc=mean_area("roc_auc", model.class_scores(scores), truth) if present.sum() > 1 else None,
        classes=list(classes),
        confusion_matrix=confusion.tolist(),
    )
