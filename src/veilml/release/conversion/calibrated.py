"""Carrying the probabilities of scikit-learn's CalibratedClassifierCV over to a source."""

from dataclasses import replace
from typing import Any

import numpy as np

from veilml.core.errors import VeilError
from veilml.learn.calibration import Calibration
from veilml.release.conversion.source import Source


def calibrated_estimator(calibrator: Any) -> Any:
    """The one fitted classifier whose scores are calibrated."""
    if not hasattr(calibrator, "calibrated_classifiers_"):
        raise VeilError("The source is not fitted. Call fit first.")
    pair, *others = calibrator.calibrated_classifiers_
    if others:
        raise VeilError(
            f"This CalibratedClassifierCV averages {1 + len(others)} classifiers, and one model "
            "cannot hold them. Fit it with ensemble=False."
        )
    if pair.method != "sigmoid":
        raise VeilError(
            f"The calibration method={pair.method!r} cannot be carried over. Fit the "
            "CalibratedClassifierCV with method='sigmoid'."
        )
    return pair.estimator


def with_calibration(source: Source, calibrator: Any) -> Source:
    """Like the calibrator, the result predicts the class with the highest probability."""
    if source.outsourced:
        raise VeilError(
            "A CalibratedClassifierCV around an outsourced model cannot be carried over. Train "
            "that model with `probability=True`, and convert it alone."
        )
    if not np.array_equal(calibrator.classes_, source.classes):
        raise VeilError("The CalibratedClassifierCV was fitted on other classes than its SVC.")
    if source.voting and source.voting.by_pair:
        raise VeilError(
            "With decision_function_shape='ovo', the CalibratedClassifierCV took pairs of classes "
            "for classes. Fit it with 'ovr'."
        )
    # scikit-learn's probability is 1 / (1 + exp(a · score + b)).
    sigmoids = calibrator.calibrated_classifiers_[0].calibrators
    slopes = tuple(-float(sigmoid.a_) for sigmoid in sigmoids)
    offsets = tuple(-float(sigmoid.b_) for sigmoid in sigmoids)
    if not source.voting and slopes[0] <= 0:
        raise VeilError(
            "The CalibratedClassifierCV's probability does not rise with the SVC's score, so the "
            "SVC did no better than guessing on held-out rows. Tune it, and calibrate again."
        )
    return replace(
        source,
        calibration=Calibration(slopes, offsets),
        threshold=None if source.voting else 0.5,
        loses_probabilities=False,
    )
