"""The scoring `neg_log_loss`."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

import veilml
from veilml.learn.calibration import calibrate
from veilml.learn.metrics import fold_scores


@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_is_the_log_loss_of_the_calibrated_scores(n_classes):
    rng = np.random.default_rng(0)
    labels, folds = rng.integers(n_classes, size=300), np.arange(300) % 3
    weights = rng.uniform(1, 3, 300)
    scores = rng.normal(size=(2, 300, n_classes)) + np.eye(n_classes)[labels]
    scores = scores[..., 1:] if n_classes == 2 else scores
    found = fold_scores("neg_log_loss", scores, labels, folds, weights)
    for model, by_fold in zip(scores, found, strict=True):
        probabilities = calibrate(model, labels, weights).probabilities(model)
        for fold, score in enumerate(by_fold):
            rows = folds == fold
            loss = log_loss(labels[rows], probabilities[rows], sample_weight=weights[rows])
            assert score == pytest.approx(-loss)
    # The owner checks a provider's figures to 1e-9, and may add in another order.
    order = rng.permutation(300)
    again = fold_scores(
        "neg_log_loss", scores[:, order], labels[order], folds[order], weights[order]
    )
    np.testing.assert_allclose(again, found, rtol=0, atol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (veilml.OutsourcedSVC, {}),
        (veilml.OutsourcedSVC, {"C": [0.1, 10], "gamma": [0.01, 0.1]}),
        (veilml.PerturBoostClassifier, {"n_queries": 480}),
        (veilml.TaylorSVC, {"C": [0.1, 10], "gamma": 0.05}),
    ],
)
def test_every_search_reports_about_the_loss_on_new_rows(learner, options, n_classes):
    X, y = make_classification(2400, 6, n_informative=4, n_classes=n_classes, random_state=0)
    fitted = learner(scoring="neg_log_loss", probability=True, random_state=0, **options)
    fitted.fit(X[:600], y[:600])
    assert fitted.model_.selection.scoring == "neg_log_loss"
    loss = log_loss(y[600:], fitted.predict_proba(X[600:]))
    assert fitted.best_score_ == pytest.approx(-loss, abs=0.1)
