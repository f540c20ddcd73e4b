"""The figures of a set of scored rows, each with its confidence interval."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.models.evaluation.intervals import Estimate, mean_of, mean_over_classes
from veilml.models.evaluation.ranking import areas
from veilml.models.model import Model

TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier_score": "Brier score",
}
ONE_CLASS = "The rows have one class only."
NO_PROBABILITIES = "The model has no probabilities. `veilml.calibrate` adds them."


@dataclass(frozen=True, eq=False)
class Scored:
    """What a model says of each row, beside the row's true class number."""

    classes: tuple[str, ...]
    truth: Ints
    predicted: Ints
    class_scores: Floats
    probabilities: Floats | None

    @classmethod
    def of(cls, model: Model, scores: Floats, truth: Ints) -> Self:
        probabilities = model.probabilities(scores) if model.calibration else None
        classes = model.interface.class_names
        return cls(classes, truth, model.decide(scores), model.class_scores(scores), probabilities)

    def take(self, rows: Ints) -> Self:
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        taken = (self.truth[rows], self.predicted[rows], self.class_scores[rows])
        return type(self)(self.classes, *taken, probabilities)


def measure(scored: Scored) -> dict[str, Any]:
    """The fields that an `Evaluation` and a `Subgroup` share."""
    truth = scored.truth
    confusion = np.zeros((len(scored.classes), len(scored.classes)), dtype=np.int64)
    np.add.at(confusion, (truth, scored.predicted), 1)
    estimates = {
        "accuracy": mean_of((truth == scored.predicted).astype(np.float64)),
        "balanced_accuracy": _balanced_accuracy(confusion),
    }
    unavailable: dict[str, str] = {}
    if (truth != truth[0]).any():
        estimates |= areas(scored.class_scores, truth)
    else:
        unavailable |= dict.fromkeys(("auc", "average_precision"), ONE_CLASS)
    if scored.probabilities is None:
        unavailable |= dict.fromkeys(("log_loss", "brier_score"), NO_PROBABILITIES)
    else:
        estimates |= _losses(scored.probabilities, truth)
    return {
        "rows": len(truth),
        **{name: estimates[name].value if name in estimates else None for name in TITLES},
        "intervals": {name: estimate.interval() for name, estimate in estimates.items()},
        "unavailable": unavailable,
        "classes": list(scored.classes),
        "confusion_matrix": confusion.tolist(),
    }


def _balanced_accuracy(confusion: Ints) -> Estimate:
    actual = confusion.sum(axis=1)
    sizes = actual[actual > 0]
    recalls = confusion.diagonal()[actual > 0] / sizes
    variances = recalls * (1 - recalls) / np.maximum(sizes - 1, 1)
    return mean_over_classes(recalls, sizes, variances.sum() / len(sizes) ** 2)


def _losses(probabilities: Floats, truth: Ints) -> dict[str, Estimate]:
    """As scikit-learn defines them: it clips probabilities, and halves two classes' Brier score."""
    of_truth = probabilities[np.arange(len(truth)), truth]
    tiny = np.finfo(np.float64).eps
    surprises = -np.log(np.clip(of_truth, tiny, 1 - tiny))
    # Log loss has no upper limit. An outcome too rare to be among n rows costs about log n.
    worst = max(float(surprises.max()), float(np.log(len(truth) * probabilities.shape[1])))
    errors = np.maximum((probabilities**2).sum(axis=1) - 2 * of_truth + 1, 0)
    brier = mean_of(errors / 2) if probabilities.shape[1] == 2 else mean_of(errors, 2.0)
    return {"log_loss": mean_of(surprises, worst), "brier_score": brier}
