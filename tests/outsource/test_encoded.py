"""What a default model, which has a learned encoding, can do after its training."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import veilml
from veilml import LeakError, OutsourcedSVC, VeilWarning, convert_svc
from veilml.core import container
from veilml.provider.methods.supplements import Supplement
from veilml.provider.methods.svm.messages import SvmJob
from veilml.release.conversion import expansion

pytestmark = pytest.mark.filterwarnings("ignore::veilml.LeakWarning")


def visits(count, seed):
    """A skewed amount, whose absence tells the class too."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"cost": rng.lognormal(0, 2, count), "age": rng.uniform(20, 90, count)})
    frame["ward"] = rng.choice(["north", "south"], count)
    frame.loc[rng.random(count) < 0.2, "cost"] = np.nan
    risk = np.log(frame.cost).fillna(5) + (frame.age - 55) / 20 + rng.normal(0, 0.3, count)
    return frame.assign(outcome=np.where(risk > 1, "back", "home"))


@pytest.fixture(scope="module")
def model():
    trained = veilml.train_outsourced(visits(400, 0), label="outcome", random_state=0)
    assert trained.interface.encoding
    return trained


@pytest.mark.slow
def test_a_low_landmark_limit_still_trains_appends_and_predicts(start_provider, tmp_path):
    server = start_provider("--max-landmarks", 150)
    jobs, key = veilml.connect(server.url), tmp_path / "key"
    more, new = visits(300, 1), visits(500, 2)
    job = jobs.submit(visits(200, 0), label="outcome", key=key)
    grown = jobs.append(job, more, key=key, wait=True)
    assert grown.rows == 500 and grown.model.score(new, new.outcome) > 0.93

    # An older provider would refuse more landmarks than its limit, so they are never sent.
    stored = server.data / "jobs" / job.id
    sent, added = container.read(SvmJob, stored / "0"), container.read(Supplement, stored / "1")
    assert len(sent.landmarks) == 150 and added.landmarks.shape[:2] == (1, 150)
    # The provider has the added rows as the model encodes them, missing values included.
    scorer = grown.model.scorer
    rows = grown.model.interface.features(more) - scorer.centre
    expected = -0.5 * np.square(rows - scorer.landmarks[0]).sum(axis=1)
    found = sent.extended([added]).rows[200:] @ sent.landmarks[0]
    np.testing.assert_allclose(np.sort(found), np.sort(expected), atol=1e-8)

    large = veilml.train_outsourced(visits(400, 0), label="outcome", n_landmarks=320)
    for one in (grown.model, large):
        assert (veilml.predict_remotely(one, new, server.url) == one.predict(new)).all()


@pytest.mark.slow
def test_the_released_model_predicts_on_encrypted_rows(model, provider):
    pytest.importorskip("tenseal")
    new = visits(200, 1)
    released = convert_svc(model, 2, X=new)
    assert released.agreement_ > 0.95
    found = veilml.predict_remotely(released, new, provider.url, encrypted=True)
    assert (found == released.predict(new)).all()


def test_onnx_gives_the_scores_of_the_model_and_of_its_release(model, tmp_path):
    new = visits(100, 1)
    for one in (model, convert_svc(model, 2).model_):
        session = onnxruntime.InferenceSession(veilml.export_onnx(one, tmp_path / "onnx").path)
        inputs = {given.name: new[[given.name]].to_numpy() for given in session.get_inputs()}
        labels, scores, *_ = session.run(None, inputs)
        assert labels.tolist() == one.predict(new).tolist()
        np.testing.assert_allclose(scores[:, 1], one.decision_function(new), atol=1e-8)


@pytest.mark.parametrize("scalers", [[], [StandardScaler()], [MinMaxScaler(clip=True)]])
def test_an_estimator_or_its_pipeline_is_saved_and_released_with_its_encoding(scalers, tmp_path):
    table, new = visits(400, 0).dropna(), visits(300, 1).dropna()
    X, X_new = table[["cost", "age"]], new[["cost", "age"]]
    pipeline = make_pipeline(*scalers, OutsourcedSVC(random_state=0)).fit(X, table.outcome)
    assert pipeline[-1].model_.interface.encoding
    veilml.save(pipeline, tmp_path / "model")
    scores = veilml.load(tmp_path / "model").decision_function(X_new)
    np.testing.assert_allclose(scores, pipeline.decision_function(X_new), atol=1e-8)
    for source in (pipeline, tmp_path / "model"):
        released = convert_svc(source, X=X_new)
        agreement = np.mean(released.predict(X_new) == pipeline.predict(X_new))
        assert released.agreement_ == pytest.approx(agreement) and agreement > 0.95
        assert "The encoding" in str(released.guarantee_)


def test_a_kernel_too_narrow_for_its_series_is_refitted(monkeypatch):
    X, X_test, y, _ = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    X, X_test = (MinMaxScaler((-1, 1)).fit(X).transform(rows) for rows in (X, X_test))
    source = OutsourcedSVC(C=4, gamma=1, random_state=0).fit(X, y)
    released = convert_svc(source, X=X_test)
    assert released.agreement_ > 0.95 and released.gamma_ < 1
    monkeypatch.setattr(expansion, "_REFIT_ERROR", np.inf)
    with pytest.warns(VeilWarning, match="Poor agreement"):
        assert convert_svc(source, X=X_test).agreement_ < released.agreement_


def test_poor_agreement_gets_advice_that_works(rng):
    table = pd.DataFrame(rng.lognormal(size=(600, 2)), columns=["u", "v"])
    table["outcome"] = np.sin(3 * np.log(table.u)) + 0.5 * np.log(table.v) > 0
    source = veilml.train_outsourced(table, label="outcome", random_state=0)
    for X in (table, None):
        with pytest.warns(VeilWarning, match="Poor agreement.*again with `releasable=True`"):
            convert_svc(source, 2, X=X)
    smooth = veilml.train_outsourced(table, label="outcome", releasable=True, random_state=0)
    assert convert_svc(smooth, X=table).agreement_ > 0.95


def test_a_model_whose_landmarks_are_centers_is_not_released(tmp_path):
    path = tmp_path / "model"
    veilml.train_outsourced(visits(100, 0), label="outcome", landmarks="centers", output=path)
    with pytest.raises(LeakError, match="centers"):
        convert_svc(path, accept_leak=True)
