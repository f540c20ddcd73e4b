"""Weights of rows in TaylorSVC and `veilml.train`."""

from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

import veilml
from veilml import LeakError, LeakWarning, TaylorSVC, VeilError
from veilml.learn.metrics import Scoring


@pytest.fixture
def rows(rng):
    X = rng.uniform(-1, 1, (200, 3))
    return X, (X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.4, 200) > 0.5).astype(int)


@pytest.mark.parametrize("scoring", get_args(Scoring))
def test_weights_count_as_repeated_rows(rows, rng, scoring):
    X, y = rows
    weights = rng.integers(0, 4, len(y))
    folds = np.arange(len(y)) % 3
    options = {"C": [0.1, 10], "scoring": scoring, "class_weight": "balanced", "probability": True}
    weighted = TaylorSVC(cv=PredefinedSplit(folds), **options).fit(X, y, weights)
    repeated = TaylorSVC(cv=PredefinedSplit(folds.repeat(weights)), **options)
    repeated.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-8)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)
    assert_allclose(
        weighted.cv_results_["mean_test_score"], repeated.cv_results_["mean_test_score"]
    )


def test_light_rows_do_not_hide_heavy_ones(rows):
    X, y = rows
    TaylorSVC().fit(X, y, np.ones(len(y)))
    with pytest.warns(LeakWarning):
        TaylorSVC().fit(X, y, np.where(np.arange(len(y)) < 2, 1, 1e-6))


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, 1e12, "heavy", None])
def test_a_bad_weight_is_refused(rows, bad):
    with pytest.raises(VeilError, match="`sample_weight`"):
        TaylorSVC().fit(*rows, [bad] + [1] * 199)


def test_a_weight_column_is_sample_weight_and_zero_leaves_no_trace(patients, rng, cli):
    table = patients.assign(w=rng.integers(1, 4, len(patients)) / 2)
    table.loc[0, ["age", "ward", "outcome", "w"]] = [900, "secret", "unheard of", 0]
    table.to_csv("w.csv", index=False)
    table.to_csv("comma.csv", index=False, sep=";", decimal=",")
    X = table[["age", "marker", "ward"]]
    estimator = TaylorSVC().fit(X, table.outcome, table.w)
    models = [estimator.model_, veilml.train(table, "outcome", weight="w")]
    for name in ("w", "comma"):
        cli(f"train {name}.csv --label outcome --weight w -o {name}.veil")
        models.append(veilml.load(f"{name}.veil"))
    expected = TaylorSVC().fit(X[1:], table.outcome[1:], table.w[1:]).model_
    for model in models:
        assert model.interface.schema.features == expected.interface.schema.features
        assert_allclose(model.scorer.weights, expected.scorer.weights, atol=1e-8)


def test_a_weight_column_is_refused_where_it_cannot_work(patients):
    table = patients.assign(w=1.0)
    with pytest.raises(LeakError, match="excludes `weight`"):
        veilml.train(table, "outcome", weight="w", epsilon=1)
    with pytest.raises(VeilError, match="`weight` does not work on a cluster"):
        veilml.train(table, "outcome", weight="w", scheduler="never used")
    with pytest.raises(VeilError, match="class column"):
        veilml.train(table, "outcome", weight="outcome")
    schema = veilml.train(patients, "outcome").interface.schema
    with pytest.raises(VeilError, match="feature in the schema"):
        veilml.train(table, weight="age", schema=schema)
    with pytest.raises(VeilError, match=r"row 4.*no weight"):
        veilml.train(table, "outcome", weight="marker")
    with pytest.raises(VeilError, match="Every weight is zero"):
        veilml.train(table.assign(w=0), "outcome", weight="w")
