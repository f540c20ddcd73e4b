"""How a new model turns its scores into labels, so that they agree with its probabilities."""

from dataclasses import replace

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.learn.calibration import choose_calibration
from veilml.models.model import Model

# Weights that differ by more than 1e15 would round a threshold to 0 or 1.
_LEAST_PROBABILITY = 1e-15


def with_calibration(
    model: Model,
    scores: Floats,
    labels: Ints,
    *,
    row_weights: Floats | None = None,
    class_costs: Floats | None = None,
    threshold: float | None = None,
) -> Model:
    """The model with probabilities, and with labels that follow them.

    It predicts the class whose probability times its cost is highest, which without `class_costs`
    is the likeliest. With two classes that is a threshold, and a given `threshold` replaces it.
    Any calibration or rule that the model had is dropped.

    `scores` are what `model.scores` gives, for rows that the scorer was not fitted on, and `labels`
    are those rows' class numbers.
    """
    costs = np.ones(len(model.classes_)) if class_costs is None else class_costs
    calibration = choose_calibration(model.class_scores(scores), labels, row_weights, costs)
    weights = None
    if len(costs) > 2:
        weights = tuple(costs.tolist())
    elif threshold is None:
        threshold = np.clip(costs[0] / costs.sum(), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return replace(
        model,
        calibration=calibration,
        threshold=None if threshold is None else float(threshold),
        probability_weights=weights,
    )
