"""Estimators take frames with text, categories, booleans and missing values."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score

import veilml
from veilml import OutsourcedSVC, PerturBoostClassifier, TaylorSVC, VeilError

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
ESTIMATORS = {
    "taylor": lambda: TaylorSVC(C=10),
    "outsourced": lambda: OutsourcedSVC(C=10, gamma=0.2, random_state=0),
    "boost": lambda: PerturBoostClassifier(random_state=0),
}


@pytest.fixture
def raw(patients, rng):
    X = patients.drop(columns="outcome").assign(
        smoker=rng.random(len(patients)) < 0.4,
        site=pd.Categorical(rng.choice([10, 20, 30], len(patients))),
    )
    X.loc[5:20, "ward"] = None
    return X, patients.outcome


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_saved_file_takes_the_same_raw_columns(raw, cli, name):
    X, y = raw
    fitted = ESTIMATORS[name]().fit(X, y)
    assert fitted.score(X, y) > 0.85
    assert (list(fitted.feature_names_in_), fitted.n_features_in_) == (list(X.columns), 5)
    veilml.save(fitted, "model.veil")
    expected = fitted.predict(X).tolist()
    assert veilml.load("model.veil").predict(X[X.columns[::-1]]).tolist() == expected
    X.assign(outcome=y).to_csv("raw.csv", index=False)
    printed = cli("predict model.veil raw.csv").stdout
    assert pd.read_csv(io.StringIO(printed)).prediction.tolist() == expected
    assert "Accuracy" in cli("evaluate model.veil raw.csv").stdout
    assert "schema, learned from the rows" in str(fitted.guarantee_)


def test_polars_gives_what_pandas_gives(raw):
    X, y = raw
    X = X.assign(site=X.site.astype(str).astype("category"))
    ours, theirs = TaylorSVC().fit(X, y), TaylorSVC().fit(pl.from_pandas(X), pl.from_pandas(y))
    kinds = [column.type for column in theirs.model_.interface.schema.columns]
    assert kinds == ["number", "number", "category", "category", "category"]
    assert list(theirs.feature_names_in_) == list(X.columns)
    for model in (theirs, theirs.model_):
        scores = model.decision_function(pl.from_pandas(X))
        np.testing.assert_allclose(scores, ours.decision_function(X))


@pytest.mark.parametrize(
    ("classes", "dtype"),
    [
        ([False, True], "bool"),
        ([False, True], "boolean"),
        ([9, 10], "Int64"),
        ([1.0, 2.0], "float64"),
        (["10", "9"], "str"),
        (["A", "a"], "category"),
        (["NA", "yes"], "object"),
    ],
)
def test_classes_keep_their_type(raw, tmp_path, classes, dtype):
    X, y = raw
    y = y.map({"cured": classes[0], "relapsed": classes[1]}).astype(dtype)
    fitted = TaylorSVC().fit(X, y)
    veilml.save(fitted, tmp_path / "model.veil")
    for model in (fitted, veilml.load(tmp_path / "model.veil")):
        assert repr(model.classes_.tolist()) == repr(classes)
        assert np.mean(model.predict(X) == y.to_numpy()) > 0.85


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_complete_numbers_are_neither_scaled_nor_filled(rng, frame):
    columns = {"a": rng.normal(size=60), "b": rng.integers(3, size=60), "c": rng.random(60) < 0.5}
    rows, y = np.column_stack(list(columns.values())), columns["a"] > 0
    fitted = TaylorSVC().fit(frame(columns), y)
    expected = TaylorSVC().fit(rows, y).decision_function(rows)
    np.testing.assert_allclose(fitted.decision_function(frame(columns)), expected)
    columns["a"][0] = np.nan
    with pytest.raises(VeilError, match=r"NaN.*`schema`"):
        fitted.predict(frame(columns))
    assert TaylorSVC().fit(frame(columns), y).score(frame(columns), y) > 0.9


def test_a_schema_or_its_path_is_used_as_it_is(patients, cli):
    cli("schema patients.csv --label outcome --drop age -o schema.toml")
    cli("train patients.csv --schema schema.toml -C 1 --gamma 0.25 -o model.veil")
    trained = veilml.load("model.veil")
    X, y = patients.drop(columns="outcome"), patients.outcome
    for schema in ("schema.toml", trained.interface.schema):
        scores = TaylorSVC(C=1, gamma=0.25, schema=schema).fit(X, y).decision_function(X)
        np.testing.assert_allclose(scores, trained.decision_function(X))
    with pytest.raises(VeilError, match="'lost', which is not one of the schema's classes"):
        TaylorSVC(schema="schema.toml").fit(X, y.replace("cured", "lost"))
    with pytest.raises(VeilError, match="must be a pandas or polars DataFrame"):
        TaylorSVC(schema="schema.toml").fit(X.to_numpy(), y)


@pytest.mark.parametrize("n_rows", [12, 240])
def test_searches_work_on_folds_of_any_size(raw, n_rows):
    X, y = (part[:n_rows] for part in raw)
    scores = cross_val_score(TaylorSVC(), X, y, cv=3, scoring="roc_auc", error_score="raise")
    assert scores.mean() > 0.6
    search = GridSearchCV(TaylorSVC(), {"C": [1, 8]}, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(X, y).score(X, y) > 0.8


def test_bad_labels_are_refused(raw):
    X, y = raw
    for labels, cause in [
        (y.mask(y.index == 4), "missing values"),
        (y[1:], "inconsistent numbers"),
        (None, "requires y"),
        (X.age / 7, "continuous"),
    ]:
        with pytest.raises(VeilError, match=cause):
            TaylorSVC().fit(X, labels)


NUMBERS_IN_OTHER_TYPES = {
    "digit strings": lambda frame: frame.astype({"b": str}),
    "categories": lambda frame: frame.astype({"b": "category"}),
    "polars strings": lambda frame: pl.from_pandas(frame).cast({"b": pl.String}),
    "polars dates": lambda frame: pl.from_pandas(frame).cast({"b": pl.Date}),
    "polars Int128": lambda frame: pl.from_pandas(frame).cast({"b": pl.Int128}),
}


@pytest.fixture
def numbers(rng):
    X = pd.DataFrame({"a": rng.normal(size=60), "b": rng.integers(4, size=60)})
    return X, (X.a + X.b > 1.5).astype(int)


@pytest.mark.parametrize("name", sorted(NUMBERS_IN_OTHER_TYPES.keys() - {"polars dates"}))
def test_what_scikit_learn_reads_as_numbers_gets_no_schema(numbers, name):
    X, y = numbers
    fitted = TaylorSVC().fit(NUMBERS_IN_OTHER_TYPES[name](X), y)
    expected = TaylorSVC().fit(X, y).decision_function(X)
    np.testing.assert_allclose(fitted.decision_function(X), expected)


@pytest.mark.parametrize("name", ["polars dates", "polars Int128"])
def test_declared_bounds_apply_to_polars_dates_and_wide_integers(numbers, name):
    X, y = numbers
    private = veilml.PrivateSVC(1e9, bounds=(-4, 4), classes=[0, 1], degree=1, C=1)
    expected = private.fit(X, y).decision_function(X)
    scores = private.fit(NUMBERS_IN_OTHER_TYPES[name](X), y).decision_function(X)
    np.testing.assert_allclose(scores, expected, atol=0.1)
