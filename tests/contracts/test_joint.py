"""Every k-NN protocol gives the plain answer, and the joint commands agree with Python."""

import pickle
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.parties import HOLDERS, write_parties

import veilml
from veilml.joint.knn.protocols import PROTOCOLS


@pytest.mark.parametrize("split", ["rows", "columns"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_protocol_finds_the_nearest_record(protocol, split, rng):
    X, y = rng.uniform(-1, 1, (8, 3)), np.arange(8)
    by_rows = [(X[:4], y[:4]), (X[4:], y[4:])]
    holders = by_rows if split == "rows" else [(X[:, :1], y), (X[:, 1:], None)]
    model = veilml.PrivateKNN(1, protocol, bins=6, split=split).fit(holders)
    queries = rng.uniform(-1, 1, (3, 3))
    records = model.tokenize(X)
    for tokens, found in zip(model.tokenize(queries), model.predict(queries), strict=True):
        assert found == np.argmax([veilml.bwc_similarity(tokens, record) for record in records])
    assert model.guarantee_.kind == "cryptographic"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--allow all", "--allow takes some of query,match"),
        ("--allow private --ledger spent --budget 1", "--allow private needs --delta-budget"),
        ("--tls-cert cert.pem", "--tls-cert goes with https"),
    ],
)
def test_a_mistake_of_usage_exits_with_2(flags, words, cli):
    write_parties(cli)
    done = cli(f"joint holder parties.toml patients.csv --key east.key {flags}", code=2)
    assert words in done.stderr


@pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
def test_the_commands_and_the_classes_agree(cli, patients):
    write_parties(cli, protocol="dh", bins=4, id="id")
    rows = patients.assign(id=np.arange(240) % 100 + 1000)
    rows[::3].to_csv("east.csv", index=False)
    new = patients[-2:].drop(columns="outcome")
    new.to_csv("new.csv", index=False)
    ann = veilml.Querier("parties.toml", key="ann.key")
    with ExitStack() as stack:
        stack.enter_context(veilml.Broker("parties.toml", key="broker.key").serve(background=True))
        for start, name in enumerate(HOLDERS):
            allowed = {"key": f"{name}.key", "allow": "query,train,match"}
            stack.enter_context(
                veilml.Holder("parties.toml", rows[start::3], **allowed).serve(background=True)
            )
        cli("joint query parties.toml new.csv --key ann.key -o command.csv")
        predictions = ann.query(new, output="python.csv")
        cli("joint train parties.toml --key ann.key -C 2 -o command.veil")
        ann.train(C=2, output="python.veil")
        cli("joint match parties.toml east.csv --key east.key -o command.tsv")
        veilml.Holder("parties.toml", "east.csv", key="east.key").match(output="python.tsv")
    for suffix in ("csv", "veil", "tsv"):
        assert Path(f"command.{suffix}").read_bytes() == Path(f"python.{suffix}").read_bytes()
    wanted = pd.read_csv("command.csv").set_axis(new.index)
    assert pickle.loads(pickle.dumps(predictions)).table.to_dict() == wanted.to_dict()
    assert "Guarantee: cryptographic" in predictions._repr_html_()
