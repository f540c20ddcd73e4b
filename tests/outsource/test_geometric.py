"""Geometric perturbation, and the commands with each --method."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from support.processes import SAMPLES, make_job

import veilml
from veilml import OutsourcedSVC, PerturBoostClassifier
from veilml.core import container
from veilml.provider.methods.kinds import QUERIES, REPLIES

METHODS = [
    "boost",
    "boost --base stump",
    "boost --base stump --order-preserving",
    "geometric -C 1,100 --gamma 0.1,1",
]
TRAIN = "patients.csv --label outcome --method"


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_a_geometric_job_is_the_table_moved_rigidly(kernel):
    X = np.random.default_rng(0).uniform(-1, 1, (120, 4))
    (job, key), (other, _) = (make_job(method="geometric", kernel=kernel) for _ in range(2))
    sent = job.rows[:, :4]
    assert pdist(sent) == pytest.approx(pdist(X[key.order]))
    assert np.abs(sent - sent.mean(axis=0) - X[key.order] + X.mean(axis=0)).mean() > 0.05
    assert not np.allclose(np.cov(sent.T), np.cov(other.rows[:, :4].T))
    if kernel == "rbf":
        assert np.linalg.norm(sent.mean(axis=0)) > 0.02  # The rows were centred, and then shifted.
        assert job.rows == pytest.approx(job.kernel.lift_rows(sent))
    job, key = make_job(2000, method="geometric", kernel=kernel, noise=0.1)
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 4))[key.order] - key.centre
    assert (np.linalg.solve(key.mask, job.rows.T).T[:, :4] - X).std() == pytest.approx(0.1, 0.05)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_the_geometric_model_maps_back_to_the_masked_one(kernel, cancer):
    X, X_test, y, _ = cancer
    settings = {"C": [1, 10], "gamma": [0.03, 0.3], "random_state": 0}
    fits = (OutsourcedSVC(kernel, method=m, **settings).fit(X, y) for m in ("svm", "geometric"))
    masked, geometric = (model.decision_function(X_test) for model in fits)
    assert geometric == pytest.approx(masked, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_by_files(method, cli, folder, patients):
    job = json.loads(cli(f"mask {TRAIN} {method} --key key -o job --json").stdout)
    assert job["method"] == method.split()[0] and job["guarantee"]["kind"] == "obfuscation"
    assert ("noise of 0.05" in str(job["guarantee"])) == (job["method"] == "geometric")
    cli("solve job -o result")
    for name in ("job", "result"):
        for word in ("marker", "north", "relapsed"):
            assert word.encode() not in (folder / name).read_bytes()
    cli("unmask result --key key --job job -o model")
    assert veilml.load("model").score(patients, patients.outcome) > 0.9
    assert (folder / "key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_through_a_provider_with_added_rows(method, cli, provider, patients):
    patients[:160].to_csv("patients.csv", index=False)
    patients[160:].to_csv("more.csv", index=False)
    line = f"outsource {TRAIN} {method} --key key --detach --json --provider"
    job = json.loads(cli(line, provider.url).stdout)["id"]
    assert json.loads(cli(f"jobs fetch {job} --key key -o first --json").stdout)["rows"] == 160
    added = cli(f"jobs append {job} more.csv --key key -o model --json")
    assert json.loads(added.stdout)["rows"] == 240 and json.loads(added.stdout)["cv_score"] > 0.85
    local = cli("predict model more.csv --proba").stdout
    assert cli("predict model more.csv --proba --provider", provider.url).stdout == local


@pytest.mark.slow
def test_the_estimator_gets_the_same_model_from_a_provider(provider, cancer):
    X, X_test, y, _ = cancer
    fits = (PerturBoostClassifier("stump", url, 2**70).fit(X, y) for url in (None, provider.url))
    here, there = fits
    assert there.decision_function(X_test) == pytest.approx(here.decision_function(X_test))
    assert (veilml.predict_remotely(there, X_test, provider.url) == here.predict(X_test)).all()
    assert provider.http.get("/v1/jobs").json() == []


@pytest.mark.parametrize(
    "flags", ["boost -C 1", "boost --kernel poly", "svm --base stump", "geometric --rounds 5"]
)
def test_an_option_of_another_method_is_refused(flags, cli, folder):
    for command in ("outsource", "mask --key key"):
        assert "does not apply" in cli(f"{command} {TRAIN} {flags} -o out", code=2).stderr
    assert not (folder / "out").exists()


def test_a_key_of_another_method_is_the_wrong_key(cli, refused):
    cli(f"mask {TRAIN} boost --key key -o job")
    assert "wrong key" in refused("unmask --key key -o model", SAMPLES / "result.veil")


@pytest.mark.parametrize("name", ["stumps", "planes", "geometric"])
def test_version_1_files_still_open_and_agree(name, cli):
    old, table = SAMPLES / name, pd.read_csv(SAMPLES / "table.csv").dropna(subset="dose")
    cli("solve -o result", old / "job.veil")
    cli("unmask result -o solved --key", old / "key.veil", "--job", old / "job.veil")
    cli("unmask -o unmasked --key", old / "key.veil", old / "result.veil")
    for model in (old / "model.veil", "unmasked", "solved"):
        scores = veilml.load(model).decision_function(table).reshape(len(table), -1)[:, 0]
        # Solving again may break a tie between two queries the other way.
        slack = 0.3 if model == "solved" else 1e-6
        assert scores == pytest.approx(np.loadtxt(old / "scores.txt"), abs=slack)


def test_a_version_1_boosted_query_gets_its_reply():
    query = container.read(QUERIES, SAMPLES / "stumps" / "query.veil")
    reply = container.read(REPLIES, SAMPLES / "stumps" / "reply.veil")
    assert query.answer().scores == pytest.approx(reply.scores)
