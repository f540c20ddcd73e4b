import socket
import time
from pathlib import Path

import httpx
import numpy as np
import pytest

from veilml import OutsourcedSVC, VeilError

TOKEN = "correct horse"
SAMPLES = Path(__file__).parent / "formats" / "v1"
JOB = (SAMPLES / "job.veil").read_bytes()


@pytest.fixture(scope="module")
def url(serving):
    with serving(TOKEN, "--memory-mb", "100") as address:
        yield address


@pytest.fixture
def http(url, monkeypatch):
    monkeypatch.setenv("VEILML_TOKEN", TOKEN)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False) as client:
        yield client


def test_remote_fit_equals_the_embedded_one_and_leaves_no_job(url, http, cancer):
    X, X_test, y, _ = cancer
    remote = OutsourcedSVC(provider=url, random_state=0).fit(X, y)
    local = OutsourcedSVC(random_state=0).fit(X, y)
    assert remote.best_params_ == local.best_params_
    np.testing.assert_allclose(
        remote.decision_function(X_test), local.decision_function(X_test), atol=1e-5
    )
    assert http.get("/v1/jobs").json() == []


def test_routes_take_a_job_file_and_give_a_result_file(http, cli, folder):
    route = f"/v1/jobs/{http.post('/v1/jobs', content=JOB).json()['id']}"
    while (state := http.get(route).json()["state"]) in ("queued", "running"):
        time.sleep(0.02)
    assert state == "done"
    (folder / "result").write_bytes(http.get(f"{route}/result").content)
    cli("unmask result -o model --key", SAMPLES / "key.veil")
    assert http.delete(route).status_code == 204
    assert http.get(route).status_code == 404


@pytest.mark.parametrize(
    "header", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}]
)
def test_only_health_is_open(url, header):
    with httpx.Client(base_url=url, headers=header, trust_env=False) as stranger:
        assert stranger.get("/v1/health").status_code == 200
        assert stranger.post("/v1/jobs", content=JOB).status_code == 401
        assert stranger.get("/v1/jobs").status_code == 401
        assert stranger.delete("/v1/jobs/0").status_code == 401


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "damaged"),
        (JOB[:-5], "truncated"),
        ((SAMPLES / "model.veil").read_bytes(), "is a model"),
    ],
    ids=["empty", "cut", "model"],
)
def test_bad_uploads_are_refused(http, body, words):
    answer = http.post("/v1/jobs", content=body)
    assert answer.status_code == 400 and words in answer.json()["detail"]


def test_failed_job_reports_its_cause_and_the_provider_goes_on(url, http, cancer):
    X, _, y, _ = cancer
    with pytest.raises(VeilError, match=r"failed.*memory cap"):
        OutsourcedSVC(n_landmarks=2000, provider=url).fit(X, y)
    assert OutsourcedSVC(C=1, gamma=0.1, provider=url).fit(X, y).score(X, y) > 0.9


def test_wrong_token_and_dead_provider_get_one_line(url, refused, monkeypatch):
    monkeypatch.setenv("VEILML_TOKEN", "wrong")
    line = "outsource patients.csv --label outcome -o model --provider"
    assert "VEILML_TOKEN" in refused(line, url)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert "Cannot reach" in refused(line, f"http://127.0.0.1:{reserved.getsockname()[1]}")


def test_serve_keeps_to_loopback_and_to_free_ports(url, refused):
    assert "loopback" in refused("serve --host 0.0.0.0")
    assert "--port" in refused("serve --port", httpx.URL(url).port)


def test_without_a_token_web_pages_are_still_kept_out(serving):
    with serving("") as url, httpx.Client(base_url=url, trust_env=False) as http:
        assert http.get("/v1/jobs").status_code == 200
        assert http.get("/v1/jobs", headers={"Origin": "https://page.test"}).status_code == 401
        assert http.get("/v1/jobs", headers={"Host": "page.test"}).status_code == 401
