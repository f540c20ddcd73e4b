"""Every model kind keeps one contract, and commands that use a model agree with Python."""

import json
from pathlib import Path
from typing import get_args

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import veilml
from veilml.models.kinds import Scorer
from veilml.models.onnx.graph import DOUBLE, Graph

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
KINDS = get_args(get_args(Scorer)[0])
SAMPLES = Path(__file__).parents[1] / "compat" / "formats"


@pytest.fixture(params=KINDS, ids=lambda kind: kind.type)
def model(request):
    """A stored model of each kind. A new kind needs a sample file, and no edit here."""
    for path in sorted(SAMPLES.rglob("*.veil")):
        if veilml.inspect(path).kind == "model" and type(veilml.load(path).scorer) is request.param:
            return veilml.load(path)
    pytest.fail(f"{SAMPLES} has no model of this kind")


def test_a_kind_scores_exports_and_describes_itself(model, rng, tmp_path):
    scorer = model.scorer
    rows = rng.uniform(-1, 1, (20, scorer.n_features))
    scores = scorer.scores(rows)
    assert scores.shape == (20, scorer.n_scores)
    graph = Graph()
    exported = scorer.to_onnx(graph, graph.input("X", DOUBLE, scorer.n_features))
    graph.output("scores", exported, DOUBLE, scorer.n_scores)
    session = onnxruntime.InferenceSession(graph.model().SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": rows})[0], scores, atol=1e-9)
    assert scorer.stored_rows().shape[1:] == (scorer.n_features,)
    veilml.save(model, tmp_path / "model")
    assert veilml.inspect(tmp_path / "model").about["method"] == scorer.describe()["method"]
    np.testing.assert_array_equal(veilml.load(tmp_path / "model").scorer.scores(rows), scores)


@pytest.fixture
def trained(folder, patients):
    X, y = patients.drop(columns="outcome"), patients.outcome
    veilml.save(veilml.TaylorSVC(probability=True).fit(X, y), "model.veil")


def test_commands_and_functions_agree(trained, cli):
    cli("predict model.veil patients.csv --proba --keep age -o command.csv")
    veilml.predict("model.veil", "patients.csv", probability=True, keep="age", output="python.csv")
    assert Path("command.csv").read_text() == Path("python.csv").read_text()
    printed = cli("evaluate model.veil patients.csv --threshold 0.2 --json").stdout
    found = veilml.evaluate("model.veil", pd.read_csv("patients.csv"), threshold=0.2)
    assert json.loads(printed) == found.to_dict()
    notes = cli("export model.veil -o command.onnx").stderr
    assert veilml.export_onnx("model.veil", "python.onnx").notes[0] in notes
    assert Path("command.onnx").read_bytes() == Path("python.onnx").read_bytes()


def test_no_output_replaces_an_input(trained):
    Path("ca.pem").write_text("A certificate")
    provider = veilml.Provider("https://127.0.0.1:1", ca="ca.pem")
    for output in ("model.veil", "patients.csv", "ca.pem"):
        with pytest.raises(veilml.VeilError, match="would be overwritten"):
            veilml.predict("model.veil", "patients.csv", output=output, provider=provider)
    with pytest.raises(veilml.VeilError, match="would be overwritten"):
        veilml.export_onnx("model.veil", "model.veil")
