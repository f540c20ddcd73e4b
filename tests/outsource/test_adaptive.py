"""The default search, from the owner's side."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import veilml
from veilml import VeilError
from veilml.outsource.base import check_result


def messy_table(n_rows, seed):
    """A skewed amount with outliers, a telling missing value, and columns of noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 8)).round(3)).add_prefix("noise")
    frame["amount"] = rng.lognormal(5, 2.5, n_rows).round(2)
    frame["visits"] = np.where(rng.random(n_rows) < 0.3, np.nan, rng.poisson(3, n_rows))
    frame["ward"] = rng.choice(["north", "south", "east"], n_rows)
    odds = np.abs(np.log(frame.amount + 0.01) - 5) + 2.5 * frame.visits.isna() - 4.5
    return frame.assign(label=odds + rng.logistic(size=n_rows) / 2 > 0)


@pytest.fixture(scope="module")
def solved():
    masked = veilml.mask(messy_table(600, 0), label="label", random_state=2**70)
    return masked, veilml.solve(masked.job)


def test_the_default_beats_the_plain_grid_on_a_messy_table(solved):
    masked, result = solved
    test = messy_table(2000, 1)
    grid = veilml.train_outsourced(messy_table(600, 0), label="label", tuning="grid")
    default, plain = (
        roc_auc_score(test.label, model.decision_function(test))
        for model in (veilml.unmask(result, masked.key, job=masked.job), grid)
    )
    assert default > 0.92 and default > plain + 0.1


@pytest.mark.parametrize(
    "given",
    [{"C": [1, 4]}, {"gamma": [0.1, 1]}, {"kernel": "poly"}, {"releasable": True}, {"noise": 0.1}],
    ids=str,
)
def test_settings_of_the_plain_features_mean_a_grid_search(given):
    masked = veilml.mask(messy_table(200, 0), label="label", **given)
    assert masked.job.adaptive is None and masked.key.interface.encoding is None
    assert masked.job.scoring == "accuracy"


def test_the_landmarks_of_a_wide_table_do_not_tell_the_search_the_held_out_classes():
    rng = np.random.default_rng(0)
    X, coin_flips = rng.normal(size=(300, 450)), rng.integers(0, 2, 300)
    assert veilml.OutsourcedSVC(random_state=0).fit(X, coin_flips).best_score_ < 0.62


def test_unscaled_features_get_a_warning_where_no_encoding_scales_them():
    X = np.random.default_rng(0).normal(size=(200, 4)) * [1, 1, 1, 1e4]
    veilml.OutsourcedSVC(random_state=0).fit(X, X[:, 0] > 0)
    with pytest.warns(veilml.VeilWarning, match="Scale the features"):
        veilml.OutsourcedSVC(random_state=0).fit(X[:40], X[:40, 0] > 0)


def test_the_guarantee_names_what_the_new_steps_add(solved):
    masked, result = solved
    assert "distances among the landmarks" in str(masked.guarantee)
    assert "It is no protection" in str(masked.guarantee)
    model = veilml.unmask(result, masked.key)
    assert "To whoever holds the model: the encoding" in str(model.guarantee)
    assert "extreme value can be worked out" in " ".join(model.guarantee.reveals)
    assert "clusters of 20 or more rows" in str(model.guarantee)
    centers = veilml.train_outsourced(messy_table(200, 0), label="label", landmarks="centers")
    assert "many are training rows" in str(centers.guarantee)


@pytest.mark.parametrize("forgery", ["scaled", "zero", "one weight", "other C", "other search"])
def test_forged_weights_fail_the_check(forgery, solved):
    masked, result = solved
    check_result(masked.job, result)
    outcome = result.outcome
    best = outcome.cells[outcome.best]
    nudged = outcome.weights.copy()
    nudged[0, 3] += 0.05
    other_C = min(set(masked.job.Cs) - {best.C}, key=lambda C: abs(np.log(C / best.C)))
    changes = {
        "scaled": {"weights": 0.95 * outcome.weights},
        "zero": {"weights": 0 * outcome.weights},
        "one weight": {"weights": nudged},
        "other C": {"cells": (replace(best, C=other_C),), "best": 0},
        "other search": {"is_adaptive": False},
    }
    with pytest.raises(VeilError, match="failed its check"):
        check_result(masked.job, replace(result, outcome=replace(outcome, **changes[forgery])))


@pytest.mark.parametrize("tuning", ["auto", "grid"])
def test_a_time_budget_gives_the_best_model_so_far(tuning):
    table = messy_table(400, 0)
    masked = veilml.mask(table, label="label", tuning=tuning, seconds=1e-9)
    hurried = veilml.solve(masked.job)
    whole = veilml.solve(replace(masked.job, seconds=None))
    assert 0 < len(hurried.outcome.cells) < len(whole.outcome.cells)
    assert veilml.unmask(hurried, masked.key, job=masked.job).score(table, table.label) > 0.7


def test_a_grid_that_was_cut_short_without_a_budget_fails_the_check():
    masked = veilml.mask(messy_table(200, 0), label="label", tuning="grid")
    with pytest.raises(VeilError, match="not those that were asked for"):
        check_result(masked.job, veilml.solve(replace(masked.job, seconds=1e-9)))


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e12])
def test_numeric_input_needs_no_scaling(scale, cancer):
    X, X_test, y, y_test = cancer
    units = scale * 10.0 ** (np.arange(30) % 5)
    model = veilml.OutsourcedSVC(random_state=0).fit((X + 3) * units, y)
    assert model.score((X_test + 3) * units, y_test) > 0.93


def test_a_release_still_says_what_calibration_rows_added(solved):
    masked, result = solved
    model = veilml.calibrate(veilml.unmask(result, masked.key), messy_table(200, 2))
    assert "calibration rows" in str(veilml.convert_svc(model).guarantee_)
