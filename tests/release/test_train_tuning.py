"""What `veilml.train` does for a raw table: robust scaling, selection by loss, and a budget."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import veilml
from veilml.learn.selection import DEFAULT_CS, Task, rank
from veilml.learn.taylor import solver
from veilml.release import guarantees
from veilml.release.taylor.settings import TaylorSettings

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")


def incomes(n_rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": rng.normal(50, 10, n_rows), "age": rng.normal(40, 9, n_rows)})
    frame["town"] = rng.choice(["north", "south"], n_rows)
    frame["label"] = np.where(frame["income"] > 50, "yes", "no")
    frame.loc[0, "income"] = 1e7
    return frame


def test_an_outlier_squeezes_a_column_only_under_a_given_gamma(tmp_path):
    frame = incomes()
    model = veilml.train(frame, "label", output=tmp_path / "model")
    given = veilml.train(frame, "label", gamma=model.scorer.gamma)
    assert model.score(frame, frame["label"]) > 0.95
    assert given.score(frame, frame["label"]) < 0.7
    assert model.scorer.weights.shape == given.scorer.weights.shape
    assert guarantees.ROBUST_SCALING in model.guarantee.reveals
    assert guarantees.ROBUST_SCALING not in given.guarantee.reveals
    assert veilml.inspect(tmp_path / "model").version == 1

    veilml.export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = {i.name: frame[i.name].to_numpy()[:, None] for i in session.get_inputs()}
    np.testing.assert_allclose(session.run(None, inputs)[1][:, 1], model.decision_function(frame))


def test_the_estimator_scales_a_raw_frame_as_train_does_and_leaves_arrays_alone():
    frame = incomes()
    X, y = frame.drop(columns="label"), frame["label"]
    wanted = veilml.train(frame, "label").decision_function(X)
    np.testing.assert_allclose(veilml.TaylorSVC().fit(X, y).decision_function(X), wanted)
    scaling = veilml.TaylorSVC().fit(X[["income", "age"]].to_numpy(), y).model_.scorer.scaling
    assert scaling.limits is None
    assert (scaling.scale == 1).all()


def test_without_a_scoring_the_loss_decides():
    labels = np.arange(10) % 2
    task = Task(labels, np.arange(10) // 5, np.ones(2), "accuracy")
    signs = 2.0 * labels - 1
    timid, confident = 0.01 * signs, np.append(-0.1 * signs[0], signs[1:])
    held_out = np.array([[timid], [confident]])
    assert TaylorSettings(scoring=None).rank(held_out, task).best == 1
    assert TaylorSettings(scoring="accuracy").rank(held_out, task).best == 0
    assert rank(held_out, task).best == 0


@pytest.mark.parametrize("conjugate", [False, True])
def test_a_spent_budget_leaves_the_likeliest_gamma_and_C_up_to_1(conjugate, monkeypatch):
    if conjugate:
        monkeypatch.setattr(solver, "FACTORED", 0)
        monkeypatch.setattr(solver, "WRITTEN_OUT", 0)
    X = np.random.default_rng(0).uniform(-1, 1, (200, 8))
    y = X[:, :3].argmax(axis=1)
    hurried = veilml.TaylorSVC(C=None, gamma=None, seconds=1e-9, random_state=0).fit(X, y)
    full = veilml.TaylorSVC(C=None, gamma=1 / 8, random_state=0).fit(X, y)
    assert hurried.cv_results_["params"] == [{"C": C, "gamma": 1 / 8} for C in DEFAULT_CS[:4]]
    np.testing.assert_allclose(
        hurried.cv_results_["mean_test_score"], full.cv_results_["mean_test_score"][:4]
    )


def test_an_ample_budget_changes_nothing_and_a_bad_one_is_refused():
    frame = incomes(100)
    models = [
        veilml.train(frame, "label", search=True, seconds=seconds, random_state=0)
        for seconds in (None, 1e6)
    ]
    assert models[0].selection == models[1].selection
    with pytest.raises(veilml.VeilError, match="`seconds` must be a number above 0"):
        veilml.train(frame, "label", search=True, seconds=0)
