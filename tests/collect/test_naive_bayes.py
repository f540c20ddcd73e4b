"""Naive Bayes from randomized columns."""

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.noise import seeded

import veilml
from veilml import Randomizer, ReconstructedNB
from veilml.collect.mechanisms.randomizer import mechanism_of
from veilml.core.randomness import Entropy

NOISE = Randomizer("add", stats.uniform(-3, 6))


def narrow_and_wide(rng, count):
    """The classes differ in spread only, which noise blurs."""
    y = rng.integers(2, size=count)
    return rng.normal(size=(count, 3)) * np.where(y, 1.5, 0.5)[:, None], y


def test_reconstruction_wins_back_what_noise_takes(rng):
    (X, y), test = narrow_and_wide(rng, 6000), narrow_and_wide(rng, 2000)
    Z = seeded(NOISE, X.ravel()).reshape(X.shape)
    clear, raw = (ReconstructedNB().fit(rows, y).score(*test) for rows in (X, Z))
    assert raw + 0.1 < ReconstructedNB(NOISE).fit(Z, y).score(*test) > clear - 0.03


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_bayes_rule_in_python_in_a_file_and_in_onnx(n_classes, rng, tmp_path):
    y = rng.choice(n_classes, 60_000, p=[0.7, 0.3] if n_classes == 2 else [0.5, 0.3, 0.2])
    X, new = rng.normal(y[:, None] / 2, 1, (len(y), 2)), rng.uniform(-0.5, 1.5, (50, 2))
    noise = Randomizer("add", stats.uniform(-1, 2))
    model = ReconstructedNB([noise, None]).fit(np.c_[seeded(noise, X[:, 0]), X[:, 1]], y)
    true = stats.norm.pdf(new[:, :, None], np.arange(n_classes) / 2).prod(axis=1) * np.bincount(y)
    found = model.predict_proba(new)
    np.testing.assert_allclose(found, true / true.sum(axis=1, keepdims=True), atol=0.06)
    assert model.guarantee_.kind == "none" and "x1" in model.guarantee_.reveals[0]
    veilml.save(model, tmp_path / "m.veil")
    np.testing.assert_array_equal(veilml.load(tmp_path / "m.veil").predict_proba(new), found)
    veilml.export_onnx(model, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: new})[2], found)


def test_categories_and_labels_can_be_randomized_too(rng):
    sick = rng.random(40_000) < 0.2
    ward = np.where(rng.random(len(sick)) < np.where(sick, 0.9, 0.1), 2, 1)
    wards = Randomizer.randomized_response(1.5, ["(other)", "a", "b"])
    labels, entropy = Randomizer.randomized_response(1, [0, 1]), Entropy(rng.bytes)
    X = pd.DataFrame(
        {"Ward": np.array(["(other)", "a", "b"])[mechanism_of(wards).simulate(ward, entropy)]}
    )
    y = mechanism_of(labels).simulate(sick.astype(int), entropy)
    model = ReconstructedNB({"ward": wards}, label_randomizer=labels).fit(X, y)
    chances = model.predict_proba(pd.DataFrame({"ward": ["a", "b"]}))[:, 1]
    np.testing.assert_allclose(chances, [0.02 / 0.74, 0.18 / 0.26], atol=0.07)
    assert model.guarantee_.epsilon == 2.5 and "randomized too" in str(model.guarantee_)


def test_a_misspelt_column_is_not_taken_for_a_clear_one(rng):
    X = pd.DataFrame({"age": rng.normal(size=40)})
    with pytest.raises(veilml.VeilError, match="'agee', but X has no such"):
        ReconstructedNB({"agee": NOISE}).fit(X, np.arange(40) % 2)


@parametrize_with_checks([ReconstructedNB(bins=10)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_class_weight_scales_the_priors(rng):
    X, y = rng.normal(size=(400, 2)), np.arange(400) % 2
    plain, weighted = (
        veilml.ReconstructedNB(class_weight=own).fit(X, y).decision_function(X)
        for own in (None, {1: 5})
    )
    np.testing.assert_allclose(weighted - plain, np.log(5))


@pytest.fixture
def raw(patients):
    """Reports of age, beside clear columns with missing numbers and missing text."""
    X = patients.drop(columns="outcome").assign(age=seeded(NOISE, patients.age.to_numpy(float)))
    X.loc[[5, 6], "ward"] = None
    return X, patients.outcome


@pytest.mark.filterwarnings("ignore:.*missing value")
@pytest.mark.filterwarnings("error:.*the schema lacks")
def test_raw_pandas_and_polars_frames_give_one_model_in_one_file(raw, tmp_path):
    X, y = raw
    model = ReconstructedNB({"age": NOISE}, bins=8).fit(X.astype({"ward": "category"}), y)
    expected = model.predict_proba(X)
    assert model.score(X, y) > 0.8
    polars = pl.from_pandas(X)
    other = ReconstructedNB({"age": NOISE}, bins=8).fit(polars, pl.from_pandas(y))
    np.testing.assert_allclose(other.predict_proba(polars), expected)
    veilml.save(other, tmp_path / "m.veil")
    loaded = veilml.load(tmp_path / "m.veil")
    np.testing.assert_allclose(loaded.predict_proba(X[["ward", "marker", "age"]]), expected)
    # A missing category is no evidence, so those rows score as they do without the column.
    without = ReconstructedNB({"age": NOISE}, bins=8).fit(X.drop(columns="ward"), y)
    np.testing.assert_allclose(without.predict_proba(X.drop(columns="ward"))[5:7], expected[5:7])


@pytest.mark.filterwarnings("ignore:.*missing value")
def test_a_schema_fixes_the_columns_their_types_and_the_missing_words(raw):
    X, y = raw
    coded = X.assign(ward=X.ward.map({"Général": 1, "north": 2, "south": 3}), note="unused")
    coded["marker"] = coded.marker.fillna(-9)
    schema = veilml.Schema.learn(
        coded.assign(outcome=y), label="outcome", drop="note", categories="ward", missing="-9"
    )
    model = ReconstructedNB({"age": NOISE}, bins=8, schema=schema).fit(coded, y)
    assert model.model_.interface.columns == ["age", "marker", "ward"]
    assert "ward=2" in model.model_.interface.feature_titles
    np.testing.assert_array_equal(
        model.predict_proba(coded), model.predict_proba(coded.assign(marker=X.marker))
    )
    with pytest.raises(veilml.VeilError, match="'ward' as a category"):
        ReconstructedNB({"ward": NOISE}, schema=schema).fit(coded, y)
