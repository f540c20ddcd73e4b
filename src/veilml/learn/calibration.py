"""Probabilities from scores, by a sigmoid fitted to held-out scores (Platt 1999)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from veilml.core.arrays import Floats, Ints
from veilml.learn.metrics import positive_classes

_LEAST_SLOPE = 1e-6


@dataclass(frozen=True)
class Calibration:
    """P(class) = sigmoid(slope · score + offset), for each positive class."""

    slopes: tuple[float, ...]
    offsets: tuple[float, ...]

    def probabilities(self, scores: Floats) -> Floats:
        odds = scores * self.slopes + self.offsets
        if odds.shape[1] == 1:
            return np.hstack([expit(-odds), expit(odds)])
        return np.asarray(softmax(log_expit(odds), axis=1))

    def score_at(self, probability: float) -> float:
        """With two classes, the score at which the second has this probability."""
        return float((logit(probability) - self.offsets[0]) / self.slopes[0])


def calibrate(held_out: Floats, labels: Ints, weights: Floats | None = None) -> Calibration:
    weights = np.ones(len(labels)) if weights is None else weights
    positives = positive_classes(max(2, held_out.shape[1]))
    fits = [_fit_sigmoid(held_out[:, i], labels == k, weights) for i, k in enumerate(positives)]
    return Calibration(*zip(*fits, strict=True))


def _fit_sigmoid(scores: Floats, truth: np.ndarray, weights: Floats) -> tuple[float, float]:
    """Minimize Σ wᵢ·(log(1 + exp(zᵢ)) − tᵢzᵢ), z = slope·score + offset, by damped Newton steps."""
    # Platt's targets stop short of 0 and 1, so separable scores still give a finite slope.
    positive, negative = weights[truth].sum(), weights[~truth].sum()
    targets = np.where(truth, (positive + 1) / (positive + 2), 1 / (negative + 2))
    center, std = scores.mean(), scores.std() or 1.0
    inputs = np.column_stack([(scores - center) / std, np.ones(len(scores))])
    prior = float(logit(np.average(targets, weights=weights)))

    def loss(params: Floats) -> float:
        odds = inputs @ params
        return float((weights * np.logaddexp(0, odds)).sum() - (weights * targets) @ odds)

    point = np.array([0.0, prior])
    value = loss(point)
    for _ in range(100):
        fitted = expit(inputs @ point)
        hessian = (inputs.T * (weights * fitted * (1 - fitted))) @ inputs + 1e-12 * np.eye(2)
        step = np.linalg.solve(hessian, inputs.T @ (weights * (targets - fitted)))
        before = value
        while (value := loss(point + step)) > before:
            step /= 2
        point = point + step
        if before - value <= 1e-12 * before:
            break
    if point[0] < _LEAST_SLOPE:  # The scores tell nothing, so every row gets the class's prior.
        point = np.array([_LEAST_SLOPE, prior])
    return float(point[0] / std), float(point[1] - point[0] * center / std)
