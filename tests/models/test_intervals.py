"""The intervals against simulations in which the true figures are known."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from veilml.models.evaluation.figures import TITLES, Scored, measure
from veilml.models.evaluation.intervals import mean_of
from veilml.models.evaluation.ranking import Ranking


def draw(rng, rows, shares, separation):
    """Gaussian scores, higher for the row's own class, with their true probabilities."""
    truth = rng.choice(len(shares), rows, p=shares)
    scores = rng.normal(size=(rows, len(shares))) + separation * np.eye(len(shares))[truth]
    probabilities = softmax(separation * scores + np.log(shares), axis=1)
    predicted = scores.argmax(axis=1)
    if len(shares) == 2:
        scores = np.diff(scores)
    return Scored(tuple(map(str, range(len(shares)))), truth, predicted, scores, probabilities)


@pytest.mark.parametrize(
    ("rows", "shares", "separation", "most"),
    [
        pytest.param(600, [0.5, 0.5], 1.0, 0.99, id="even"),
        pytest.param(500, [0.98, 0.02], 1.0, 1, id="rare"),
        pytest.param(100, [0.9, 0.1], 3.0, 1, id="nearly perfect"),
        pytest.param(400, [0.5, 0.3, 0.15, 0.04, 0.01], 1.5, 1, id="uneven"),
        pytest.param(100, [0.05] * 20, 2.0, 1, id="many"),
    ],
)
def test_intervals_cover_the_true_figures(rng, rows, shares, separation, most):
    true = measure(draw(rng, 100_000, shares, separation))
    found = [measure(draw(rng, rows, shares, separation))["intervals"] for _ in range(300)]
    for name in TITLES:
        low, high = np.array([intervals[name] for intervals in found if name in intervals]).T
        assert 0.92 <= np.mean((low <= true[name]) & (true[name] <= high)) <= most, name


@pytest.mark.parametrize(("hits", "rows"), [(0, 10), (10, 10), (3, 40), (950, 1000)])
def test_a_proportion_gets_nearly_the_exact_interval(hits, rows):
    exact = binomtest(hits, rows).proportion_ci()
    found = mean_of((np.arange(rows) < hits).astype(float)).interval()
    assert found == pytest.approx([exact.low, exact.high], abs=0.1 * (exact.high - exact.low))


@pytest.mark.parametrize(
    ("name", "peer"),
    [("auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)],
)
def test_influences_are_derivatives_by_each_rows_weight(rng, name, peer):
    truth = rng.random(40) < 0.3
    scores = (rng.normal(size=40) + truth).round(1)  # With ties.
    area, influences = getattr(Ranking(scores, truth), name)()
    assert area == pytest.approx(peer(truth, scores))
    slopes = [
        (peer(truth, scores, sample_weight=1 + 1e-6 * row) - area) / 1e-6 for row in np.eye(40)
    ]
    sizes = np.where(truth, truth.sum(), (~truth).sum())
    assert influences * np.sqrt(1 - 1 / sizes) == pytest.approx(slopes, abs=1e-6)


def test_a_single_row_of_a_class_tells_next_to_nothing():
    truth = np.append(np.zeros(200, dtype=int), 1)
    scored = Scored(("a", "b"), truth, truth, np.arange(201.0)[:, None], None)
    low, high = measure(scored)["intervals"]["auc"]
    assert low < 0.1 and high == 1
