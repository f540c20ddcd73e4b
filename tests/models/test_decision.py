"""Labels agree with probabilities, for every kind of calibrated model."""

import re
import warnings
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score

import veilml
from veilml.learn.calibration import calibrate
from veilml.models.decision import with_calibration

LEARNERS = {
    "adaptive": lambda **more: veilml.OutsourcedSVC(**more),
    "grid": lambda **more: veilml.OutsourcedSVC(C=1.0, gamma=0.05, **more),
    "boost": lambda **more: veilml.PerturBoostClassifier(rounds=60, n_queries=480, **more),
    "taylor": lambda **more: veilml.TaylorSVC(gamma=0.05, **more),
}


def table(n_classes, n_rows=900):
    shares = [0.8, 0.2] if n_classes == 2 else [0.65, 0.25, 0.1]
    return make_classification(
        n_rows, 5, n_informative=4, n_redundant=0, n_classes=n_classes, weights=shares,
        n_clusters_per_class=1, class_sep=1.2, flip_y=0.05, random_state=1,
    )  # fmt: skip


def from_onnx(model, X, path):
    veilml.export_onnx(model, path)
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: X})


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("learner", LEARNERS)
def test_labels_follow_the_weighted_probabilities(learner, n_classes, class_weight, tmp_path):
    X, y = table(n_classes)
    fitted = LEARNERS[learner](probability=True, class_weight=class_weight, random_state=0)
    veilml.save(fitted.fit(X, y), tmp_path / "model")
    model = veilml.load(tmp_path / "model")
    weights = len(y) / n_classes / np.bincount(y) if class_weight else np.ones(n_classes)
    probabilities = model.predict_proba(X)
    wanted = (probabilities * weights).argmax(axis=1)
    decisions = model.decision_function(X)
    labels, scores, exported = from_onnx(model, X, tmp_path / "model.onnx")

    assert (fitted.predict(X) == wanted).all()
    assert (model.predict(X) == wanted).all()
    assert (labels == wanted).all()
    assert (scores.argmax(axis=1) == wanted).all()
    np.testing.assert_allclose(exported, probabilities, atol=1e-9)
    np.testing.assert_allclose(probabilities.mean(axis=0), np.bincount(y) / len(y), atol=0.04)
    about = veilml.inspect(tmp_path / "model").about
    if n_classes == 2:
        assert ((decisions > 0) == wanted).all()
        assert about["threshold"] == pytest.approx(y.mean() if class_weight else 0.5)
    else:
        np.testing.assert_allclose(scores, decisions, atol=1e-8)
        assert (f"2={weights[2]:.4g}" if class_weight else "likeliest") in about["predicts"]


def test_a_given_threshold_wins_over_class_weights():
    X, y = table(2)
    fitted = LEARNERS["taylor"](probability=True, class_weight="balanced", threshold=0.7).fit(X, y)
    assert (fitted.predict(X) == (fitted.predict_proba(X)[:, 1] >= 0.7)).all()


@pytest.mark.parametrize("costs", [[1.0, 1.0, 1.0], [1.0, 2.0, 5.0]])
def test_only_a_rule_that_changes_labels_needs_version_2(costs, tmp_path):
    X, y = table(3)
    plain = LEARNERS["taylor"]().fit(X, y).model_
    scores = plain.scores(X)
    costs = np.array(costs)
    few = with_calibration(plain, scores[:25], y[:25], class_costs=costs)
    skewed = with_calibration(plain, scores + np.array([0, 2, 0]), y, class_costs=costs)
    for model, version in [(few, 1), (skewed, 2)]:
        veilml.save(model, tmp_path / "model")
        assert veilml.inspect(tmp_path / "model").version == version
        assert (model.predict(X) == (model.predict_proba(X) * costs).argmax(axis=1)).all()
        assert (model.predict(X) == from_onnx(model, X, tmp_path / "model.onnx")[0]).all()
        assert (model.predict(X) == plain.predict(X)).all() == (version == 1)


def test_a_stored_model_without_a_rule_still_decides_by_its_scores():
    X, y = table(3)
    plain = LEARNERS["taylor"]().fit(X, y).model_
    stored = replace(plain, calibration=calibrate(plain.scores(X) + np.array([0, 2, 0]), y))
    assert (stored.predict(X) == plain.predict(X)).all()
    assert (stored.predict(X) != stored.predict_proba(X).argmax(axis=1)).any()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_misleading_scores_of_a_tiny_table_change_no_label(n_classes):
    X, y = table(n_classes)
    plain = LEARNERS["taylor"]().fit(X, y).model_
    model = with_calibration(plain, -plain.scores(X[:14]), y[:14])
    assert (model.predict(X) == plain.predict(X)).all()
    assert (model.predict(X) == model.predict_proba(X).argmax(axis=1)).all()


def test_weights_that_are_fractions_calibrate_as_counts_do():
    X, y = table(2)
    plain = LEARNERS["taylor"]().fit(X, y).model_
    counted = with_calibration(plain, plain.scores(X), y)
    shared = with_calibration(plain, plain.scores(X), y, row_weights=np.full(len(y), 1 / len(y)))
    np.testing.assert_allclose(shared.predict_proba(X), counted.predict_proba(X), atol=1e-8)


def test_a_release_keeps_the_rule_of_its_source():
    X, y = table(3)
    source = veilml.OutsourcedSVC(C=10.0, gamma=0.005, class_weight="balanced", random_state=0)
    released = veilml.convert_svc(source.fit(X, y).model_, degree=2).model_
    weighted = released.predict_proba(X) / np.bincount(y)
    assert released.probability_weights == source.model_.probability_weights
    assert (released.predict(X) == weighted.argmax(axis=1)).all()


def rare_table():
    rng = np.random.default_rng(0)
    y = (np.arange(2000) % 20 == 0).astype(int)
    return (rng.normal(size=(2000, 3)) + 0.5 * y[:, None]) / 3, y


@pytest.mark.parametrize("rare", [0, 1])
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_neglected_class_gets_a_warning_whose_advice_works(learner, rare):
    X, y = rare_table()
    y = y if rare else 1 - y
    rows = "training" if learner == "taylor" else "held-out"
    counts = rf"Of 2,000 {rows} rows, it predicts '{rare}' for \d \(100 have it\)"
    with pytest.warns(veilml.VeilWarning, match=counts) as caught:
        LEARNERS[learner](random_state=0).fit(X, y)
    advice = re.search(r"`class_weight='(\w+)'` or `threshold=(.+)`", str(caught[-1].message))
    for remedy in ({"class_weight": advice[1]}, {"threshold": float(advice[2])}):
        with warnings.catch_warnings(action="error"):
            fitted = LEARNERS[learner](random_state=0, **remedy).fit(X, y)
        assert recall_score(y, fitted.predict(X), pos_label=rare) > 0.5


def test_a_private_fit_tells_no_counts():
    X, y = rare_table()
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = veilml.PrivateSVC(1000, bounds=(-2, 2), classes=[0, 1]).fit(X, y)
    assert fitted.predict(X).sum() < 10
    assert not any("never predicts" in str(warning.message) for warning in caught)
