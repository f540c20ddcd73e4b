"""Dates and categories of many values, from training to prediction and ONNX."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import issparse

import veilml
from veilml import OutsourcedSVC, Schema, TaylorSVC, VeilError
from veilml.models.onnx import dates
from veilml.models.onnx.graph import DOUBLE, STRING, Graph
from veilml.tables.frames import as_table
from veilml.tables.io.dialect import Dialect
from veilml.tables.parsing.days import FIRST_DAY, LAST_DAY, read_days
from veilml.tables.schema import Date, encode

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
SAMPLES = Path(__file__).parents[1] / "compat" / "formats" / "v2"


@pytest.fixture
def visits(rng):
    days = rng.integers(0, 1000, 400)
    seen = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    seen[:20] = pd.NaT
    return pd.DataFrame({"seen": seen, "x": rng.normal(size=400), "y": days > 600})


@pytest.fixture
def shops(rng):
    codes = np.arange(2300) % 230
    x = np.where(rng.random(2300) < 0.1, np.nan, rng.normal(size=2300))
    frame = pd.DataFrame({"x": x, "shop": [f"s{code}" for code in codes], "z": rng.random(2300)})
    return frame.assign(y=(codes % 3 == 0) ^ (x > 1))


def onnx_scores(model, frame):
    veilml.export_onnx(model, "m.onnx")
    onnx.checker.check_model("m.onnx", full_check=True)
    session = onnxruntime.InferenceSession("m.onnx")
    inputs = {
        given.name: frame[[given.name]].astype("string").fillna("").to_numpy()
        if given.type == "tensor(string)"
        else frame[[given.name]].to_numpy(float)
        for given in session.get_inputs()
    }
    return session.run(None, inputs)[1][:, 1]


@pytest.mark.parametrize("train", [veilml.train, veilml.train_outsourced])
def test_a_model_learns_from_dates_and_takes_later_ones(folder, visits, train):
    train(visits, label="y", output="m.veil", random_state=0)
    assert veilml.inspect("m.veil").version == 2
    model = veilml.load("m.veil")
    assert model.score(visits[20:], visits.y[20:]) > 0.93
    later = visits[20:].assign(seen=pd.Timestamp("2060-01-01"))
    assert model.predict(later).mean() > 0.98
    both = pd.concat([visits, later])
    np.testing.assert_allclose(onnx_scores(model, both), model.decision_function(both), atol=1e-7)


@pytest.mark.parametrize("columns", [["seen"], ["seen", "x"]])
def test_an_estimator_reads_pandas_and_polars_dates_alike(visits, columns):
    X, y = visits[columns][20:], visits.y[20:]
    model = TaylorSVC().fit(pl.from_pandas(X).cast({"seen": pl.Date}), y)
    expected = TaylorSVC().fit(X, y).decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected)
    assert model.score(X, y) > 0.9


def test_a_private_model_takes_declared_dates(visits):
    bounds = {"seen": ("2020-01-01", "2023-01-01")}
    schema = Schema.declare("y", classes=[False, True], bounds=bounds)
    model = veilml.PrivateSVC(epsilon=1000, schema=schema).fit(visits[["seen"]], visits.y)
    assert model.score(visits[["seen"]], visits.y) > 0.85


def test_the_stored_model_with_dates_gives_its_scores():
    table = pd.read_csv(SAMPLES / "dates.csv")
    model = veilml.load(SAMPLES / "dates.veil")
    assert model.interface.schema == Schema.load(SAMPLES / "dates.toml")
    np.testing.assert_allclose(model.decision_function(table), table.score, atol=1e-9)


@pytest.mark.parametrize("order", ["ymd", "dmy", "mdy"])
def test_a_graph_reads_dates_as_python_does(rng, order):
    graph = Graph()
    column = Date("d", FIRST_DAY, LAST_DAY, 0.0, order=order)
    graph.output("days", dates.days(graph, graph.input("d", STRING, 1), column, ["NA"]), DOUBLE, 1)
    session = onnxruntime.InferenceSession(graph.model().SerializeToString())

    def read(texts):
        return session.run(None, {"d": np.array(texts, dtype=object).reshape(-1, 1)})[0][:, 0]

    day = {"ymd": "%Y/%m/%d", "dmy": "%d.%m.%Y", "mdy": "%m/%d/%Y"}[order]
    times = ["", " %H:%M", "T%H:%M:%SZ", " %H:%M:%S.%f-05:00", "T%H:%M:%S-0500", " %H:%M:%S+01:00"]
    moments = rng.integers(-(10**10), 10**10, 100).astype("datetime64[s]").tolist()
    patterns = [start + time for start in (day, "%Y-%m-%d") for time in times]
    texts = [moment.strftime(pattern) for moment in moments for pattern in patterns] + ["", "na"]
    np.testing.assert_allclose(read(texts), read_days(texts, order, 2050), rtol=0, atol=1e-8)
    assert not len(read([]))
    with pytest.raises(Exception, match="out of data bounds"):
        read(["31 Jan 2024"])


def test_randomizers_refuse_a_date_by_name(visits):
    schema = Schema.declare("y", classes=[0, 1], bounds={"seen": ("2020-01-01", "2023-01-01")})
    with pytest.raises(VeilError, match="'seen' as a date"):
        veilml.randomize_table(visits[["seen"]], columns="seen", schema=schema, epsilon=1)


@pytest.mark.parametrize("keep_missing", [False, True])
def test_a_wide_category_gives_the_dense_features_as_sparse_ones(shops, monkeypatch, keep_missing):
    schema = Schema.learn(shops, label="y")
    shops.loc[0, "shop"] = "new"
    table = as_table(shops, Dialect())
    features = encode.encode_features(schema, table, keep_missing=keep_missing)
    assert issparse(features)
    assert features.nnz < 3 * len(shops)
    monkeypatch.setattr(encode, "_MOST_DENSE_CATEGORIES", 1000)
    expected = encode.encode_features(schema, table, keep_missing=keep_missing)
    assert np.isnan(expected).any() == keep_missing
    np.testing.assert_array_equal(features.toarray(), expected)


@pytest.mark.parametrize("columns", [["x", "shop", "z"], ["shop"]])
def test_a_graph_looks_a_wide_category_up(folder, shops, columns):
    X = shops[columns]
    model = OutsourcedSVC(random_state=0).fit(X, shops.y).model_
    rows = pd.concat([X[:300], X[:2].assign(shop=["new", "S7 "])])
    np.testing.assert_allclose(onnx_scores(model, rows), model.decision_function(rows), atol=1e-7)
    if model.interface.encoding:
        constants = onnx.load("m.onnx").graph.initializer
        assert not any(tensor.dims == [230] for tensor in constants)  # Of a one-hot comparison.


@pytest.mark.slow
def test_later_rows_can_be_appended(folder, visits, provider):
    jobs = veilml.connect(provider.url)
    job = jobs.submit(visits, label="y", key="owner.key")
    later = visits[20:80].assign(seen=pd.Timestamp("2030-01-01"), y=True)
    grown = jobs.append(job, later, key="owner.key", wait=True)
    assert grown.rows == 460
    assert grown.model.predict(later).all()
