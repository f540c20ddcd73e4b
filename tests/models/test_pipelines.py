"""A saved Pipeline predicts what the pipeline does, and its guarantee lists what the steps add."""

import io
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC

import veilml
from veilml import OutsourcedSVC, PrivateSVC, TaylorSVC, VeilError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NUMBERS = ["dose", "time"]


def people(seed, n_rows=200):
    """With another seed than 0, it has values and categories that the first table lacks."""
    rng = np.random.default_rng(seed)
    wards = ["north", "North", " south", "east"] + (["NORTH", "west"] if seed else [])
    chances = None if seed else [0.4, 0.3, 0.27, 0.03]
    X = pd.DataFrame(
        {
            "dose": rng.normal(5, 1 + seed, n_rows),
            "time": 1e9 + rng.normal(size=n_rows),
            "grade": rng.integers(-1, 3 + seed, n_rows),
            "ward": rng.choice(wards, n_rows, p=chances),
            "smoker": rng.random(n_rows) < 0.5,
            "unused": np.nan,
        }
    )
    y = np.where(X.dose - 5 + (X.ward == "north") - X.smoker > 0, "ill", "well")
    X.loc[::9, "dose"] = np.nan
    X.loc[::11, "ward"] = np.nan
    return X, y


def numbers(*steps):
    return make_pipeline(SimpleImputer(), *steps), NUMBERS


def encoder(**settings):
    return OneHotEncoder(**{"handle_unknown": "ignore"} | settings)


BRANCHES = {
    "standard": [numbers(StandardScaler()), (encoder(), ["ward", "grade", "smoker"])],
    "clipped": [numbers(RobustScaler(), MinMaxScaler((-1, 2), clip=True), MaxAbsScaler(clip=True))],
    "scaled first": [
        (make_pipeline(MinMaxScaler(clip=True), SimpleImputer(add_indicator=True)), slice(0, 2))
    ],
    "empty column": [(SimpleImputer(strategy="median"), ["unused", "dose"])],
    "kept column": [(SimpleImputer(keep_empty_features=True), [-1, 0])],
    "marker": [
        (make_pipeline(SimpleImputer(missing_values=-1, add_indicator=True), RobustScaler()), [2])
    ],
    "marked category": [
        (make_pipeline(SimpleImputer(missing_values=-1, strategy="most_frequent"), encoder()), [2])
    ],
    "filled text": [
        (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder(drop="first")), ["ward"])
    ],
    "flagged text": [
        (make_pipeline(SimpleImputer(strategy="constant", add_indicator=True), encoder()), ["ward"])
    ],
    "infrequent": [
        (encoder(min_frequency=25, handle_unknown="infrequent_if_exist"), ["ward", "grade"]),
        (encoder(max_categories=2, drop="if_binary", handle_unknown="warn"), ["ward", "smoker"]),
        (encoder(min_frequency=25, drop=["north"]), ["ward"]),
    ],
    "scaled one-hot": [
        (make_pipeline(encoder(), StandardScaler(with_mean=False)), slice("grade", "ward"))
    ],
    "selected": [
        (encoder(), make_column_selector(dtype_exclude="number")),
        ("passthrough", np.array([False, False, True, False, False, False])),
        (PCA(), []),
    ],
}


def onnx_scores(path, X):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    inputs = {}
    for given in session.get_inputs():
        if given.name == "X":  # A column of text that the model does not use stays empty.
            inputs["X"] = pd.DataFrame(X).apply(pd.to_numeric, errors="coerce").to_numpy(float)
        elif given.type == "tensor(string)":
            inputs[given.name] = X[[given.name]].fillna("").to_numpy(object)
        else:
            inputs[given.name] = X[[given.name]].to_numpy(float)
    return session.run(["scores"], inputs)[0][:, 1]


def saved(pipeline):
    veilml.save(pipeline, "model.veil")
    return veilml.load("model.veil")


@pytest.mark.parametrize("name", BRANCHES)
def test_the_file_the_command_and_onnx_predict_what_the_pipeline_does(cli, name):
    pipeline = make_pipeline(make_column_transformer(*BRANCHES[name]), TaylorSVC(gamma=0.1))
    pipeline.fit(*people(0))
    X, _ = people(1)
    expected = pipeline.decision_function(X)
    assert np.ptp(expected) > 1e-3
    model = saved(pipeline)
    veilml.export_onnx(pipeline, "model.onnx")
    for rows in (X[X.columns[::-1]], pl.from_pandas(X), X.to_numpy()):
        np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-6)
    np.testing.assert_allclose(onnx_scores("model.onnx", X), expected, atol=1e-6)
    X.to_csv("new.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("predict model.veil new.csv").stdout))
    assert printed.prediction.tolist() == pipeline.predict(X).tolist()


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_nested_transformers_with_weights_and_a_remainder(folder, output):
    X, y = people(0)
    X = X.drop(columns=["unused", "time"])
    inner = ColumnTransformer(
        [("dose", make_pipeline(SimpleImputer(), MinMaxScaler(clip=True)), ["dose"])],
        remainder="passthrough",
        transformer_weights={"dose": -2},
    )
    outer = make_column_transformer(
        (encoder(sparse_output=False), ["ward"]),
        (inner, ["grade", "dose"]),
        remainder=encoder(sparse_output=False),
    )
    pipeline = make_pipeline("passthrough", outer, make_pipeline(MaxAbsScaler(), TaylorSVC()))
    pipeline.set_output(transform=output).fit(X, y)
    new = people(1)[0][X.columns]
    np.testing.assert_allclose(
        saved(pipeline).decision_function(new), pipeline.decision_function(new)
    )


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_pipeline_without_column_names(folder, cancer, form):
    X, new, y, _ = cancer
    pipeline = make_pipeline(StandardScaler(with_mean=False), TaylorSVC()).fit(form(X), y)
    model, expected = saved(pipeline), pipeline.decision_function(new)
    np.testing.assert_allclose(model.decision_function(form(new)), expected)
    veilml.export_onnx("model.veil", "model.onnx")
    np.testing.assert_allclose(onnx_scores("model.onnx", new), expected)
    with pytest.raises(VeilError, match="rows of 30 columns"):
        model.predict(new[:, 1:])
    with pytest.raises(VeilError, match="column 'x0' is empty, and no step"):
        model.predict(new * np.nan)


def test_an_unknown_category_is_refused_where_the_pipeline_refuses_it(folder):
    X, y = people(0)
    pipeline = make_pipeline(OneHotEncoder(), TaylorSVC()).fit(X[["ward"]], y)
    veilml.export_onnx(pipeline, "model.onnx")
    np.testing.assert_allclose(
        onnx_scores("model.onnx", X), pipeline.decision_function(X[["ward"]])
    )
    with pytest.raises(VeilError, match=r"row 1, column 'ward'.*does not know 'west'"):
        saved(pipeline).predict(X.assign(ward="west"))
    with pytest.raises(Exception, match="out of data bounds"):
        onnx_scores("model.onnx", X.assign(ward="west"))


class OwnScaler(StandardScaler):
    pass


@pytest.mark.parametrize("write", [veilml.save, veilml.export_onnx])
@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([PCA(2), TaylorSVC()], "PCA cannot be stored"),
        ([make_column_transformer((make_pipeline(PCA(1)), [0, 1])), TaylorSVC()], "PCA"),
        ([StandardScaler(), FunctionTransformer(np.tanh), TaylorSVC()], "FunctionTransformer"),
        ([OwnScaler(), TaylorSVC()], "OwnScaler"),
        ([StandardScaler(), SVC()], "its SVC is none"),
        ([MinMaxScaler(), OneHotEncoder(), TaylorSVC()], "OneHotEncoder must come before"),
        ([MinMaxScaler(), SimpleImputer(missing_values=0), TaylorSVC()], "missing_values=0"),
    ],
)
def test_other_steps_are_refused_by_name(tmp_path, rng, write, steps, cause):
    X = rng.integers(1, 5, (40, 3))
    with pytest.raises(VeilError, match=cause):
        write(make_pipeline(*steps).fit(X, X[:, 0] > 2), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["a", " a"], "only in the spaces"),
        (["a", None, np.nan], "one kind of missing value"),
        ([pd.Timestamp(0), pd.Timestamp(10**18)], "all text, or all numbers"),
    ],
)
def test_categories_that_a_file_cannot_tell_apart_are_refused(folder, values, cause):
    X = np.array(values * 10, dtype=object)[:, None]
    with pytest.raises(VeilError, match=cause):
        saved(make_pipeline(OneHotEncoder(), TaylorSVC()).fit(X, np.arange(len(X)) % 2))


def test_fitted_steps_end_differential_privacy(folder, cancer):
    X, _, y, _ = cancer
    pipeline = make_pipeline(MinMaxScaler(), PrivateSVC(1, bounds=(0, 1), classes=[0, 1])).fit(X, y)
    for write in (veilml.export_onnx, veilml.save):
        with pytest.warns(veilml.LeakWarning, match="No bound of differential privacy holds"):
            write(pipeline, "model.veil")
    guarantee = veilml.inspect("model.veil").guarantee
    assert (guarantee.kind, guarantee.epsilon, guarantee.hides) == ("none", None, ())
    assert "MinMaxScaler, which is one row's own value" in str(guarantee)
    assert saved(veilml.load("model.veil")).guarantee == guarantee


def test_steps_that_learn_nothing_keep_differential_privacy(folder, rng):
    X = rng.integers(3, size=(100, 1)).astype(float)
    fill = SimpleImputer(strategy="constant", keep_empty_features=True)
    private = PrivateSVC(1, bounds=(0, 1), classes=[False, True])
    pipeline = make_pipeline(fill, encoder(categories=[[0, 1, 2]]), private).fit(X, X[:, 0] > 1)
    assert saved(pipeline).guarantee == private.guarantee_
    for change in ({"categories": "auto"}, {"min_frequency": 2}):
        pipeline = make_pipeline(encoder(**{"categories": [[0, 1, 2]]} | change), private)
        assert saved(pipeline.fit(X, X[:, 0] > 1)).guarantee.kind == "none"


def test_a_model_that_is_made_from_a_saved_pipeline_keeps_its_statement(folder, cancer):
    X, _, y, _ = cancer
    svm = OutsourcedSVC(C=1, gamma=0.01, random_state=0)
    model = saved(make_pipeline(StandardScaler(), svm).fit(X, y))
    assert model.guarantee.kind == svm.guarantee_.kind
    assert model.guarantee.reveals[-1].startswith("To whoever holds the model: the exact means")
    assert replace(model, guarantee=svm.guarantee_).guarantee == model.guarantee
    converted = veilml.convert_svc(model)
    assert "StandardScaler" in str(converted.guarantee_)
    assert np.mean(converted.predict(X) == model.predict(X)) > 0.9
