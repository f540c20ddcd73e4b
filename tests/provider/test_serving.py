"""A provider that is started from Python, its tokens, and which token a client sends."""

import asyncio

import pytest

import veilml
from veilml import Provider, VeilError, VeilWarning


@pytest.mark.slow
def test_a_provider_serves_beside_a_notebooks_event_loop(tmp_path, patients, monkeypatch):
    monkeypatch.delenv("VEILML_TOKEN", raising=False)

    async def cell():
        with pytest.warns(VeilWarning, match="There is no token"):
            server = veilml.serve(port=0, data=tmp_path, background=True)
        with server:
            assert "running" in repr(server) and server.url in server._repr_html_()
            options = {"label": "outcome", "C": 10, "gamma": 0.5}
            return server, veilml.train_outsourced(patients, provider=server.url, **options)

    for _ in range(2):  # Stopping frees the folder.
        server, model = asyncio.run(cell())
        assert "stopped" in repr(server) and model.score(patients, patients.outcome) > 0.85


def test_an_issued_token_stays_revocable_and_no_other_is_sent(tmp_path, monkeypatch):
    tokens = veilml.TokenStore(tmp_path)
    monkeypatch.setenv("VEILML_TOKEN", tokens.add("alice"))
    monkeypatch.setenv("BOBS", tokens.add("bob"))
    assert list(tokens.list()) == ["alice", "bob"]
    with veilml.serve(port=0, data=tmp_path, background=True) as server:
        assert veilml.connect(server.url).list() == []
        with pytest.raises(VeilError, match="Set UNSET_TOKEN"):
            veilml.connect(Provider(server.url, token_env="UNSET_TOKEN")).list()
        tokens.remove("alice")
        with pytest.raises(VeilError, match="refused the token"):
            veilml.connect(server.url).list()
        assert veilml.connect(Provider(server.url, token_env="BOBS")).list() == []


def test_a_token_given_as_its_variable_is_refused_and_not_repeated(tmp_path):
    token = veilml.TokenStore(tmp_path).add("alice")
    with pytest.raises(VeilError, match="not the token itself") as caught:
        Provider("http://127.0.0.1", token_env=token)
    assert token not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"behind_proxy": True}, "needs a token"),
        ({"parallel": 0}, "`parallel`"),
        ({"max_landmarks": 10**6}, "`max_landmarks`"),
        ({"retention_hours": float("nan")}, "`retention_hours`"),
    ],
)
def test_python_is_held_to_the_commands_rules(options, words, tmp_path, monkeypatch):
    monkeypatch.delenv("VEILML_TOKEN", raising=False)
    with pytest.raises(VeilError, match=words):
        veilml.serve(port=0, data=tmp_path / "data", background=True, **options).stop()
    assert not (tmp_path / "data").exists()
