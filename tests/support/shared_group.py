"""Holders, the queriers Ann and Bob, and three servers on shares, all in this process."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

import veilml
from veilml.crypto.party_key import PartyKey
from veilml.joint.parties.allowance import USES, Allowance
from veilml.joint.parties.holder import HolderServer
from veilml.joint.parties.holding_file import read_holding
from veilml.joint.parties.parties_file import Parties
from veilml.joint.parties.party import Caller, Party, direct
from veilml.joint.shares import coordinator
from veilml.models.interface import Interface
from veilml.provider.methods.shares.receiving import local_servers, run_locally
from veilml.tables.io.dialect import Dialect

COLUMNS = {"east": ["x", "kind"], "west": ["y", "outcome"], "north": ["z"]}


def people(count, seed=0, classes=("low", "high")):
    """The class depends on x and y, which different holders have."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(0, 10, (count, 3)).round(2), columns=["x", "y", "z"])
    edges = [10] if len(classes) == 2 else [8, 12]
    return table.assign(
        id=[f"P{seed}-{row:03}" for row in range(count)],
        kind=rng.choice(["a", "b"], count),
        outcome=np.array(classes)[np.searchsorted(edges, table.x + table.y)],
    )


def declare(classes=("low", "high")):
    bounds = dict.fromkeys("xyz", (0, 10))
    return veilml.Schema.declare(
        "outcome", classes=classes, bounds=bounds, categories={"kind": ["a", "b"]}
    )


class Keeper(dict):
    def keep(self, model):
        self[model.terms.id] = model

    def use(self, query):
        if query.model_id not in self:
            raise veilml.VeilError("No such model.")
        return self[query.model_id]


class LocalServers:
    public_keys = local_servers()

    def __init__(self):
        self.keepers = [Keeper(), Keeper(), Keeper()]

    def check(self):
        """They are always up."""

    def run(self, jobs):
        self.jobs = jobs
        return run_locally(jobs, self.keepers)


class Group:
    def __init__(self, folder, tables, split="rows", classes=("low", "high")):
        self.folder, self.tables = Path(folder), tables
        self.keys = {name: PartyKey.new() for name in (*tables, "ann", "bob")}
        entries = {name: {"public_key": key.public} for name, key in self.keys.items()}
        holders = {name: entries[name] | {"url": "http://127.0.0.1:1"} for name in tables}
        for name in tables if split == "columns" else ():
            holders[name]["columns"] = COLUMNS[name]
        file = {"schema": "schema.toml", "split": split, "id": "id", "holders": holders}
        file["queriers"] = {name: entries[name] for name in ("ann", "bob")}
        file["servers"] = list(local_servers())
        declare(classes).save(self.folder / "schema.toml")
        (self.folder / "parties.toml").write_text(tomli_w.dumps(file))
        self.parties = Parties.read(self.folder / "parties.toml")
        self.interface = Interface.of_schema(self.parties.schema)
        self.servers, self.holders, self.allowances = LocalServers(), {}, {}
        self.start(*tables)

    def start(self, *names, without=(), max_queries=1000, agreed=None, **limits):
        uses = set(USES) - {"private", *without}
        agreement = replace(self.parties.agreement, **agreed or {})
        for name in names:
            allowance = Allowance(uses, max_queries, self.folder / f"{name}.counts", **limits)
            holding = read_holding(self.parties, name, self.tables[name], Dialect(), uses)
            self.allowances[name] = allowance
            self.holders[name] = HolderServer(self.keys[name], agreement, holding, allowance)

    def caller(self, name="ann", change=None):
        """`change` gets each recipient and message, and gives the message to send."""
        party = Party(self.keys[name], self.parties.agreement, "querier")
        caller = Caller(party, direct(name, self.holders))
        if change:
            ask = caller.ask
            caller.ask = lambda to, call, body, kind: ask(to, call, change(to, body), kind)
        return caller

    def train(self, change=None, **settings):
        caller = self.caller(change=change)
        return coordinator.train(caller, self.keys["ann"], self.servers, self.interface, **settings)

    def query(self, model, rows=None, ids=(), name="ann", change=None):
        features = None if rows is None else self.interface.features(rows)
        ids = tuple(text.lower() for text in ids)
        caller = self.caller(name, change)
        codes = coordinator.classify(caller, self.keys[name], self.servers, model, features, ids)
        return np.array(self.interface.classes)[codes]

    def spent(self, holder):
        return self.allowances[holder].counts().spent


def by_rows(folder, table, **settings):
    return Group(folder, {"east": table[::3], "west": table.drop(table.index[::3])}, **settings)


def by_columns(folder, table, unlabeled):
    """Each holder has its own order, and one person whom no other has."""
    rows = pd.concat([table, unlabeled.assign(outcome=None)])
    tables = {}
    for seed, (name, columns) in enumerate(COLUMNS.items()):
        own = pd.concat([rows, people(1, 100 + seed)], ignore_index=True)
        tables[name] = own.sample(frac=1, random_state=seed)[["id", *columns]]
    return Group(folder, tables, "columns")
