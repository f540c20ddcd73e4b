import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import load_wine, make_circles, make_classification
from sklearn.metrics import brier_score_loss, recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import veilml
from veilml import OutsourcedSVC, VeilError
from veilml.outsource.prediction import score_batch

SMALL = {"C": [1, 32], "gamma": [0.03, 0.5], "random_state": 0}


def expected_failures(estimator):
    reason = "Landmarks are drawn from a random sample of the rows, whatever their weights."
    kinds = ("dense", "sparse")
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


@parametrize_with_checks(
    [
        OutsourcedSVC(random_state=0),
        OutsourcedSVC(probability=True, n_landmarks=30, random_state=0),
        OutsourcedSVC(tuning="grid", **SMALL),
        OutsourcedSVC(probability=True, **SMALL),
        OutsourcedSVC("linear", C=1, random_state=0),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("landmarks", ["normal", "uniform"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_full_search_learns_with_every_kernel(cancer, kernel, landmarks):
    X, X_test, y, y_test = cancer
    model = OutsourcedSVC(kernel, landmarks=landmarks, tuning="grid", random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.92
    results = pd.DataFrame(model.cv_results_)
    assert len(results) >= (11 if kernel == "linear" else 110)
    assert results.rank_test_score[model.best_index_] == 1
    assert results.params[model.best_index_] == model.best_params_
    assert model.best_score_ == pytest.approx(results.mean_test_score.max())


def test_model_is_the_linear_svm_on_its_kernel_values(cancer):
    X, X_test, y, _ = cancer
    weights = {0: 3.0, 1: 1.0}
    model = OutsourcedSVC(C=4, gamma=0.1, class_weight=weights, random_state=0).fit(X, y)
    landmarks = model.model_.scorer.landmarks + model.model_.scorer.centre
    peer = LinearSVC(C=4, dual=False, tol=1e-12, max_iter=10**4)
    peer.fit(rbf_kernel(X, landmarks, gamma=0.1), y, sample_weight=[weights[k] for k in y])
    expected = peer.decision_function(rbf_kernel(X_test, landmarks, gamma=0.1))
    np.testing.assert_allclose(model.decision_function(X_test), expected, atol=1e-4)


def test_spare_landmarks_are_used_only_where_they_help(cancer):
    X, y = make_classification(
        2000,
        8,
        n_informative=8,
        n_redundant=0,
        n_clusters_per_class=12,
        class_sep=2,
        random_state=0,
    )
    X /= np.abs(X).max()
    grid = {"gamma": [2, 8], "random_state": 0}
    auto = OutsourcedSVC(**grid).fit(X[:900], y[:900])
    fixed = OutsourcedSVC(n_landmarks=100, **grid).fit(X[:900], y[:900])
    assert auto.n_landmarks_ > fixed.n_landmarks_ == 100
    assert auto.score(X[900:], y[900:]) > fixed.score(X[900:], y[900:]) + 0.02
    easy = OutsourcedSVC(tuning="grid", random_state=0).fit(cancer[0], cancer[2])
    assert set(easy.cv_results_["n_landmarks"]) == {120}


def test_three_classes_with_text_labels_in_a_pipeline():
    X, y = load_wine(return_X_y=True)
    names = np.array(["barolo", "grignolino", "barbera"])[y]
    pipeline = make_pipeline(StandardScaler(), OutsourcedSVC(probability=True, **SMALL))
    assert cross_val_score(pipeline, X, names, cv=3).mean() > 0.94
    shares = pipeline.fit(X, names).predict_proba(X)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (pipeline.classes_[shares.argmax(axis=1)] == names).mean() > 0.97


def test_balanced_weights_find_the_rare_class():
    X, y = make_classification(3000, 6, weights=[0.95], class_sep=0.4, random_state=1)
    recalls = [
        recall_score(
            y[1500:], OutsourcedSVC(**SMALL, **more).fit(X[:1500], y[:1500]).predict(X[1500:])
        )
        for more in ({}, {"class_weight": "balanced", "scoring": "balanced_accuracy"})
    ]
    assert recalls[1] > recalls[0] + 0.2


def test_groups_stop_a_persons_rows_from_flattering_the_score(rng):
    people = np.repeat(np.arange(60), 5)
    X = rng.normal(size=(60, 4))[people] + rng.normal(0, 0.01, (300, 4))
    y = rng.integers(2, size=60)[people]
    model = OutsourcedSVC(C=1000, gamma=0.5, random_state=0)
    assert model.fit(X, y).best_score_ > 0.95
    assert model.fit(X, y, groups=people).best_score_ < 0.7


def test_probabilities_are_calibrated_and_the_threshold_cuts_them():
    X, y = make_circles(4000, noise=0.2, factor=0.6, random_state=0)
    assert not hasattr(OutsourcedSVC(), "predict_proba")
    model = OutsourcedSVC(probability=True, threshold=0.2, **SMALL).fit(X[:1500], y[:1500])
    X, y = X[1500:], y[1500:]
    shares = model.predict_proba(X)[:, 1]
    assert brier_score_loss(y, shares) < 0.14
    for low in (0, 0.25, 0.5, 0.75):
        band = (shares >= low) & (shares < low + 0.25)
        assert y[band].mean() == pytest.approx(shares[band].mean(), abs=0.07)
    np.testing.assert_array_equal(model.predict(X), shares > 0.2)
    np.testing.assert_array_equal(model.predict(X), model.decision_function(X) > 0)


def test_sparse_rows_give_the_dense_result_and_rows_are_left_unchanged(cancer):
    X, X_test, y, _ = cancer
    before = X.copy()
    plain = OutsourcedSVC(**SMALL).fit(X, y).decision_function(X_test)
    model = OutsourcedSVC(**SMALL).fit(scipy.sparse.csr_array(X), y)
    np.testing.assert_allclose(
        model.decision_function(scipy.sparse.csr_matrix(X_test)), plain, atol=1e-6
    )
    np.testing.assert_array_equal(X, before)


def test_splitters_must_hold_each_row_out_once(cancer):
    X, _, y, _ = cancer
    assert "split2_test_score" in OutsourcedSVC(cv=KFold(3), **SMALL).fit(X, y).cv_results_
    with pytest.raises(VeilError, match="exactly once"):
        OutsourcedSVC(cv=ShuffleSplit(3, random_state=0), **SMALL).fit(X, y)


def test_pickled_estimator_holds_no_row(cancer):
    X, _, y, _ = cancer
    data = pickle.dumps(OutsourcedSVC(**SMALL).fit(X, y))
    assert not any(value.tobytes() in data for value in X[:20].ravel() if value % 1)


@pytest.mark.parametrize("classes", [[False, True], [-1, 7], [1.0, 2.0], ["007", "7"]])
def test_saved_model_keeps_label_types_and_matches_columns_by_name(tmp_path, classes):
    X = pd.DataFrame({"u": [0.0, 9.0] * 5, "v": [9.0, 0.0] * 5})
    model = OutsourcedSVC(**SMALL).fit(X, classes * 5)
    veilml.save(model, tmp_path / "model")
    loaded = veilml.load(tmp_path / "model")
    swapped = pd.DataFrame({"v": [0.0], "u": [9.0]})
    assert loaded.predict(swapped).tolist() == [classes[1]]
    assert loaded.classes_.dtype.kind == np.array(classes).dtype.kind
    assert loaded.guarantee_ == model.guarantee_
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    with pytest.raises(VeilError, match="same order"):
        model.predict(swapped)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kernel": "cubic"}, "kernel"),
        ({"C": 0}, "`C` needs"),
        ({"C": []}, "`C` needs"),
        ({"gamma": "scale"}, "`gamma` must"),
        ({"n_landmarks": 0}, "n_landmarks"),
        ({"n_landmarks": 10**9}, "over the limit"),
        ({"landmarks": "rows"}, "landmarks"),
        ({"noise": -1}, "noise"),
        ({"cv": 1}, "cv"),
        ({"scoring": "r2"}, "scoring"),
        ({"threshold": 1.5}, "threshold"),
        ({"class_weight": {0: 0}}, "positive"),
        ({"class_weight": {"x": 2}}, "not one of"),
        ({"provider": "example"}, "not a URL"),
        ({"random_state": "x"}, "`random_state`"),
    ],
)
def test_bad_settings_are_named(cancer, settings, words):
    with pytest.raises(VeilError, match=words):
        OutsourcedSVC(**settings).fit(cancer[0], cancer[2])


def test_bad_rows_are_named(cancer):
    X, _, y, _ = cancer
    for rows, labels, words in [
        (X, 0 * y, "one class"),
        (X[:0], y[:0], "0 sample"),
        (X + np.inf, y, "infinity"),
        (X * 1e200, y, "Scale"),
    ]:
        with pytest.raises(VeilError, match=words):
            OutsourcedSVC().fit(rows, labels)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_unscaled_rows_do_not_break_the_solver(kernel):
    X, y = load_wine(return_X_y=True)
    assert OutsourcedSVC(kernel, tuning="grid", random_state=0).fit(X, y).score(X, y) > 0.39


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_default_learns_in_any_unit_also_from_too_few_rows_for_an_encoding(unit):
    X, y = make_classification(40, 5, random_state=0)
    model = OutsourcedSVC(random_state=0).fit(unit * X, y)
    assert model.score(unit * X, y) > 0.9
    scores = score_batch(model.model_.scorer, unit * X, lambda query: query.answer())
    np.testing.assert_allclose(scores, model.model_.scores(unit * X), atol=1e-6)


def test_a_plain_model_scores_labels_of_any_type_and_notices_unscaled_rows(cancer):
    X, X_test, y, y_test = cancer
    model = OutsourcedSVC(C=8, gamma=0.1).fit(X, y).model_
    assert model.score(X_test, y_test.astype(str)) == model.score(X_test, y_test) > 0.9
    with pytest.raises(veilml.VeilError, match="one of the classes"):
        model.score(X_test, y_test + 5)
    with pytest.warns(veilml.VeilWarning, match="too far"):
        model.predict(100 * X_test)


def test_a_class_too_small_for_the_folds_gets_a_word(rng):
    with pytest.warns(veilml.VeilWarning, match="too few rows"):
        OutsourcedSVC(C=1, gamma=1).fit(rng.normal(size=(50, 2)), np.arange(50) < 2)
