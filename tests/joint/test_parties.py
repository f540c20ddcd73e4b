"""Holder, Broker and Querier, with their servers in the background of this process."""

import errno
import os
import pickle
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.parties import HOLDERS, write_parties

import veilml
from veilml.joint.training import coordinator

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
BUDGET = {"budget": 1.5, "delta_budget": 1e-5}


@pytest.fixture
def ann(cli, patients):
    write_parties(cli, protocol="dh", bins=4, id="id")
    return veilml.Querier("parties.toml", key="ann.key", retry_for=0)


@pytest.fixture
def private_holders(ann, patients):
    """One holder has a pandas frame, one a polars frame, and one a file."""
    patients[2::3].to_csv("north.csv", index=False)
    tables = patients[::3], pl.from_pandas(patients[1::3]), "north.csv"
    with ExitStack() as stack:
        for name, table in zip(HOLDERS, tables, strict=True):
            allowed = {"allow": ["train", "private"], "ledger": f"{name}.ledger", **BUDGET}
            holder = veilml.Holder("parties.toml", table, key=f"{name}.key", **allowed)
            stack.enter_context(holder.serve(background=True))
        yield


def test_parties_train_the_model_of_the_estimator(ann, private_holders, patients):
    model = ann.train(C=3)
    wanted = veilml.JointSVC(C=3, schema="schema.toml").fit(patients, patients.outcome)
    np.testing.assert_allclose(
        model.decision_function(patients), wanted.decision_function(patients), atol=1e-8
    )


def test_no_epsilon_is_spent_on_a_model_that_cannot_be_written(ann, private_holders, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(veilml.VeilError, match="overwritten"):
        ann.train(epsilon=1, output="schema.toml")
    with monkeypatch.context() as disk, pytest.raises(veilml.VeilError, match="Make room"):
        disk.setattr(os, "fsync", full)
        ann.train(epsilon=1, output="model")
    assert not [*Path().glob("*.ledger"), *Path().glob("*.queries")]

    model = ann.train(epsilon=1, output="model")
    room = coordinator.largest_model_bytes(model.interface, coordinator.JointSettings(epsilon=1))
    assert Path("model").stat().st_size <= room
    assert veilml.inspect("east.ledger").about["spent"] == 1


def test_budgets_stay_in_place_when_the_notebook_changes_folder(ann, private_holders, monkeypatch):
    ann.train(epsilon=1)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.raises(veilml.LeakError, match=r"but east\.ledger has 0\.5 left"):
        ann.train(epsilon=1)
    ann.train(epsilon=0.5)
    assert not list(Path().iterdir())


def test_a_server_tells_its_risks_and_frees_its_port(ann, patients):
    holder = veilml.Holder("parties.toml", patients, key="east.key")
    for _ in range(2):
        with (
            pytest.warns(veilml.VeilWarning, match="1,000 labels"),
            holder.serve(background=True) as server,
        ):
            assert server.url == holder.url and "running" in repr(server)
            with pytest.raises(veilml.VeilError, match="Cannot listen"):
                holder.serve(background=True)
    server.wait()
    assert "stopped" in server._repr_html_()


def test_a_server_blocks_until_ctrl_c_and_then_stops(ann, monkeypatch):
    def interrupt(_):  # A real SIGINT is ignored if the tests run in a shell's background.
        raise KeyboardInterrupt

    broker = veilml.Broker("parties.toml", key="broker.key")
    monkeypatch.setattr(veilml.PartyServer, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        broker.serve()
    with broker.serve(background=True) as server:
        assert server.url == broker.url


def test_matching_takes_ids_from_an_index_or_a_polars_column(ann, patients):
    rows = patients[:8].set_axis(pd.Index([f"{n:03}" for n in range(8)], name="id"))
    west = veilml.Holder("parties.toml", rows[2:], key="west.key", allow="match")
    north = veilml.Holder("parties.toml", rows[:5], key="north.key", allow="match")
    with west.serve(background=True), north.serve(background=True):
        for table in (rows, pl.from_pandas(rows.reset_index())):
            matched = veilml.Holder("parties.toml", table, key="east.key").match()
            assert (list(matched.table.id), matched.left_out) == (["002", "003", "004"], 5)
    assert "Left out" in pickle.loads(pickle.dumps(matched))._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "listening", "words"),
    [
        ({"allow": "private"}, {}, "needs `ledger`"),
        ({"allow": "private", "ledger": "spent", "budget": 1}, {}, "needs `delta_budget`"),
        ({"allow": ["query", "all"]}, {}, "`allow` takes some of"),
        ({"max_queries": -1}, {}, "`max_queries` must"),
        ({"counts": "patients.csv"}, {}, "overwritten"),
        ({"ledger": "schema.toml", "budget": 1}, {}, "overwritten"),
        ({"key": "ann.key"}, {}, "a holder's is needed"),
        ({"key": None}, {}, "`key` must be the path"),
        ({}, {"tls_cert": "cert.pem"}, "goes with https"),
        ({}, {"port": 70_000}, "`port` must"),
    ],
)
def test_a_holder_keeps_the_rules_of_the_command(arguments, listening, words, ann):
    arguments = {"key": "east.key"} | arguments
    with pytest.raises(veilml.VeilError, match=words):
        veilml.Holder("parties.toml", "patients.csv", **arguments).serve(
            background=True, **listening
        ).stop()


def test_a_party_is_not_pickled_with_its_key(ann):
    with pytest.raises(veilml.VeilError, match="holds a key"):
        pickle.dumps(ann)
    assert veilml.inspect("ann.key").about["public_key"] in ann._repr_html_()
