"""The learned encoding: its curves, its metric, and what it stores."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

from veilml.learn.encoding.curves import fit_curves
from veilml.learn.encoding.fit import learn_encoding
from veilml.learn.encoding.metric import fit_probe, typical_squared_distance


def skewed_table(rng, n_rows=1500):
    """The class depends on the log of column 0 and on whether column 1 is missing."""
    X = np.column_stack([rng.lognormal(0, 2, n_rows), rng.normal(size=(n_rows, 6))])
    X = np.column_stack([X, rng.random(n_rows) < 0.3])
    X[rng.random(n_rows) < 0.3, 1] = np.nan
    odds = np.log(X[:, 0]) + 3 * np.isnan(X[:, 1]) - 1
    return X, (odds + rng.logistic(size=n_rows) > 0).astype(np.int64)


def encode_slowly(encoding, row):
    values = np.where(np.isnan(row), encoding.fills, row)
    total = encoding.offset.copy()
    curves = encoding.curved, encoding.knots, encoding.heights, encoding.curve_weights
    for feature, knots, heights, weights in zip(*curves, strict=True):
        total += np.interp(values[feature], knots, heights) * weights
    for feature, weights in zip(encoding.flagged, encoding.flag_weights, strict=True):
        total += np.isnan(row[feature]) * weights
    for feature, weights in zip(encoding.linear, encoding.linear_weights, strict=True):
        total += values[feature] * weights
    return total


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_encoding_equals_the_formula_for_dense_and_sparse_rows(form, rng):
    X, y = skewed_table(rng)
    encoding = learn_encoding(form(X), y, np.zeros(8))
    assert encoding.flagged.tolist() == [1] and encoding.linear.tolist() == [7]
    expected = [encode_slowly(encoding, row) for row in X[:100]]
    np.testing.assert_allclose(encoding.apply(form(X[:100])), expected, atol=1e-12)


def test_the_same_rows_give_the_same_encoding(rng):
    X, y = skewed_table(rng)
    first, second = (learn_encoding(X, y, np.zeros(8)).apply(X) for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_the_metric_shrinks_the_columns_that_tell_nothing(rng):
    X, y = skewed_table(rng)
    encoding = learn_encoding(X, y, np.zeros(8))

    def movement(column):
        shuffled = X.copy()
        shuffled[:, column] = rng.permutation(X[:, column])
        return np.square(encoding.apply(shuffled) - encoding.apply(X)).sum(axis=1).mean()

    assert min(movement(0), movement(1)) > 3 * max(map(movement, range(2, 8)))


def test_an_outlier_does_not_squeeze_a_column(rng):
    values = np.append(rng.normal(100, 15, 600), 1e9)
    curves = fit_curves(values, with_ranks=True)
    ranks = np.interp([85, 115], curves.knots, curves.heights[1:].sum(axis=0))
    assert np.diff(ranks) > 1.2  # These are about the 16th and 84th percentiles, on a scale of 2.


def test_an_outlier_does_not_squeeze_a_column_that_gets_no_ranks(rng):
    curves = fit_curves(np.append(rng.normal(100, 15, 600), 1e9), with_ranks=False)
    assert np.diff(np.interp([85, 115], curves.knots, curves.heights[0])) > 1.5


@pytest.mark.parametrize("n_rows", [50, 63, 1000])
def test_no_knot_is_one_rows_value(n_rows, rng):
    values = np.append(rng.lognormal(0, 2, n_rows), np.zeros(n_rows))
    knots = fit_curves(values, with_ranks=True).knots
    assert np.intersect1d(knots, values).tolist() == [0.0]
    assert (np.diff(knots) > 0).all()


@pytest.mark.parametrize("is_informative", [True, False])
def test_rare_categories_are_pooled_by_their_class_mix_if_it_is_real(is_informative, rng):
    codes = rng.integers(600, size=12_000)
    risks = rng.normal(size=600) * 2 * is_informative
    noise = rng.lognormal(size=len(codes))
    y = (risks[codes] + np.log(noise) + rng.logistic(size=len(codes)) > 0).astype(np.int64)
    X = csr_array(np.column_stack([noise, np.eye(600)[codes]]))
    encoding = learn_encoding(X, y, np.zeros(601))
    assert encoding.n_outputs <= 54
    rare = encoding.linear_weights[50:]
    if is_informative:
        direction = np.linalg.svd(rare, full_matrices=False)[0][:, 0]
        area = roc_auc_score(risks[encoding.linear[50:] - 1] > 0, direction)
        assert max(area, 1 - area) > 0.9
    else:
        assert not rare.any()


def test_small_and_constant_tables_keep_their_plain_features(rng):
    X, y = skewed_table(rng)
    assert learn_encoding(X[:49], y[:49], np.zeros(8)) is None
    assert learn_encoding(np.ones((200, 3)), y[:200], np.zeros(3)) is None


def test_the_probes_loss_is_that_of_leaving_each_row_out(rng):
    rows = rng.normal(size=(60, 3))
    targets = np.where(rows[:, :1] + rng.normal(size=(60, 1)) > 0, 1.0, -1.0)
    distances = np.square(rows[:, None] - rows[:30]).sum(axis=2)
    values = np.exp(-distances / typical_squared_distance(rows))
    features = np.column_stack([values, np.ones(60)])
    penalty = np.pad(values[:30] + 1e-6 * np.eye(30), (0, 1))

    def loss(strength):
        scores = []
        for row in range(60):
            others = np.delete(features, row, axis=0)
            moments = others.T @ np.delete(targets, row)
            scores.append(
                features[row] @ np.linalg.solve(others.T @ others + strength * penalty, moments)
            )
        return np.square(np.maximum(0, 1 - targets[:, 0] * scores)).mean()

    least = min(map(loss, 4.0 ** np.arange(-5, 4)))
    assert fit_probe(rows, targets).loss == pytest.approx(least, rel=1e-6)
