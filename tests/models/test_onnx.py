import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, minmax_scale
from sklearn.svm import SVC

import veilml
from veilml import OutsourcedSVC, TaylorSVC, convert_svc
from veilml.models.onnx.graph import INT64, STRING, Graph
from veilml.models.onnx.spellings import category_codes
from veilml.tables.parsing.text import positions

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
ONE_CELL = {"C": 4, "gamma": 0.3, "random_state": 0}
MAKERS = {
    **{
        kernel: OutsourcedSVC(kernel, probability=True, **ONE_CELL).fit
        for kernel in ("rbf", "linear", "poly", "sigmoid")
    },
    "degree 1": TaylorSVC(1).fit,
    "degree 4": TaylorSVC(4, max_columns=3, probability=True).fit,
    "cells": TaylorSVC(3, cells=5, min_cell_rows=10, random_state=0).fit,
    "voting": lambda X, y: convert_svc(make_pipeline(MinMaxScaler(clip=True), SVC()).fit(X, y)),
    "ties": lambda X, y: convert_svc(SVC(break_ties=True).fit(X, y)),
    "collapsed": lambda X, y: convert_svc(SVC(kernel="linear").fit(X, y)),
}


def run(path, inputs):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, inputs)


def assert_same(outputs, model, X):
    labels, scores, *shares = outputs
    assert labels.tolist() == model.predict(X).tolist()
    expected = model.decision_function(X)
    expected = np.column_stack([-expected, expected]) if expected.ndim == 1 else expected
    np.testing.assert_allclose(scores, expected, atol=1e-9)
    assert len(shares) == (model.calibration is not None)
    for given in shares:
        np.testing.assert_allclose(given, model.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("classes", [[False, True, True], [7, -1, 3], ["b", "a", "é"]])
@pytest.mark.parametrize("name", MAKERS)
def test_onnxruntime_gives_our_labels_and_scores(rng, tmp_path, name, classes):
    X, y = load_iris(return_X_y=True)
    X = np.column_stack([minmax_scale(X, (-1, 1)), y == 2])
    model = MAKERS[name](X, np.array(classes)[y]).model_
    veilml.export_onnx(model, tmp_path / "model.onnx")
    X = rng.uniform(-1.2, 1.2, (300, 5))
    assert_same(run(tmp_path / "model.onnx", {"X": X}), model, X)


def test_the_predicted_class_has_the_higher_score(tmp_path):
    source = SVC(gamma=0.5).fit([[-1], [1]], [0, 1])
    veilml.export_onnx(convert_svc(source, 12, accept_leak=True), tmp_path / "model.onnx")
    labels, scores = run(tmp_path / "model.onnx", {"X": np.ones((1, 1))})
    assert labels == [1] and scores[0] == pytest.approx([-0.864665, 0.864665], abs=1e-6)


@pytest.mark.parametrize("command", ["train --threshold 0.3", "outsource -C 8 --gamma 0.5"])
def test_the_schemas_preprocessing_is_inside(cli, patients, command):
    patients = patients.rename(columns={"age": "scores"})  # Also the name of an output.
    patients.loc[:11, "ward"], patients.loc[20, "ward"] = "?", "annex"
    patients.to_csv("patients.csv", index=False)
    cli(f"{command} patients.csv --label outcome --missing ? --missing -9 -o model.veil")
    cli("export model.veil -o model.onnx")
    patients.loc[30:33, "ward"], patients.loc[40, "marker"] = ["new", "", "NORTH", "-9"], -9
    types = {"scores": float, "marker": float, "ward": object}
    inputs = {name: patients[[name]].to_numpy(kind) for name, kind in types.items()}
    assert_same(run("model.onnx", inputs), veilml.load("model.veil"), patients)
    facts = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    assert json.loads(facts["guarantee"])["kind"] == "obfuscation"


def test_whole_codes_may_come_as_pandas_spells_them_beside_a_gap(cli, patients):
    patients["ward"] = pd.factorize(patients.ward)[0]
    patients.to_csv("patients.csv", index=False)
    cli("train patients.csv --label outcome --category ward --drop age,marker -o model.veil")
    cli("export model.veil -o model.onnx")
    inputs = {"ward": patients[["ward"]].astype(float).astype(str).to_numpy(object)}
    assert_same(run("model.onnx", inputs), veilml.load("model.veil"), patients)


def test_a_missing_extra_is_named(cli, refused, monkeypatch):
    cli("train patients.csv --label outcome -o model.veil")
    monkeypatch.setattr("veilml.core.extras.find_spec", lambda name: None)
    assert "extra 'onnx'" in refused("export model.veil -o model.onnx")


@pytest.mark.parametrize(("degree", "n_classes"), [(1, 2), (4, 3)])
def test_a_private_model_clips_fills_and_scores_alike(rng, tmp_path, degree, n_classes):
    X, y = rng.normal(3, 2, (1500, 3)), rng.integers(n_classes, size=1500)
    X[::7, 1] = np.nan
    model = veilml.PrivateSVC(5, 0, (0, 8), range(n_classes), degree=degree).fit(X, y)
    veilml.export_onnx(model, tmp_path / "model.onnx")
    assert_same(run(tmp_path / "model.onnx", {"X": X}), model.model_, X)


def test_missing_words_and_categories_may_be_respelled(cli, patients):
    patients.loc[::3, "ward"] = "na"
    patients.to_csv("patients.csv", index=False)
    cli("train patients.csv --label outcome --drop age,marker --missing NA -o model.veil")
    assert "full-width" in cli("export model.veil -o model.onnx").stderr
    rows = pd.DataFrame({"ward": ["na", "nA", " Na ", "NA", "", " ", "nOrTh ", "GÉNÉRAL", "x"]})
    assert_same(run("model.onnx", {"ward": rows.to_numpy(object)}), veilml.load("model.veil"), rows)


@pytest.mark.parametrize("gap", [[], [""]])
@pytest.mark.parametrize("n_more", [0, 2000])
def test_the_graph_matches_spellings_as_python_does(gap, n_more):
    named = ["a", "A", "New York", "Straße", "é", "ΟΔΟΣ", "a.b", "(x|y)*", "\\d", "n/a", "007"]
    named.append("+ve")
    numbers = ["0", "3", "30", "-2.5", "0.125", "1e2"]
    categories = [*gap, *named, *numbers, *(f"ward no. {at}" for at in range(n_more))]
    missing = ["N/A", "-9", "not known"]
    changes = (str, str.upper, str.lower, str.swapcase, " {}\t".format, "{}x".format)
    values = [change(text) for text in [*categories[::-97], *named, *missing] for change in changes]
    values += ["new\xa0 york", "e\u0301", "axb", "x", "7", "", " ", "-9.00", "NOT  KNOWN", *numbers]
    values += [
        "3.",
        "+3.0",
        "3,0",
        "3,000",
        "03",
        "-0",
        ".0",
        "-2,50",
        "2.5",
        ".1250",
        "100",
        "300",
    ]
    values += ["'+ve", "'+VE", "'a"]
    graph = Graph()
    codes = category_codes(graph, graph.input("text", STRING, 1), categories, missing)
    graph.output("code", codes, INT64, 1)
    session = onnxruntime.InferenceSession(graph.model().SerializeToString())
    (found,) = session.run(None, {"text": np.array(values, dtype=object)[:, None]})
    cleaned = np.where(positions(values, missing) >= 0, "", values).tolist()
    expected = positions(cleaned, categories) % (len(categories) + 1)
    assert dict(zip(values, found.ravel(), strict=True)) == dict(zip(values, expected, strict=True))
