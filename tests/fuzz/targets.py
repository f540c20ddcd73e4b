"""What the fuzzer opens, and how it then uses it. A target takes a sample and a spoiler."""

import tempfile
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from support.shared_group import by_columns, by_rows, people

import veilml
from veilml import unmask
from veilml.cli.output import report
from veilml.collect import guarantees
from veilml.collect.mechanisms import respond
from veilml.collect.mechanisms.randomizer_file import mechanisms_of, read_randomizers
from veilml.core import container
from veilml.core.guarantee import Share
from veilml.crypto.party_key import PartyKey
from veilml.joint.parties.allowance import Allowance
from veilml.joint.parties.parties_file import Parties
from veilml.joint.parties.party import Party
from veilml.models.interface import Interface
from veilml.net import frames
from veilml.net.peers_file import read_peers
from veilml.outsource.appending import mask_more
from veilml.outsource.base import check_result
from veilml.outsource.key import KEYS
from veilml.outsource.prediction import score_batch
from veilml.privacy.ledger import Account
from veilml.provider.limits import Limits
from veilml.provider.methods.kinds import JOBS, REPLIES, RESULTS
from veilml.provider.methods.shares import receiving, sealing
from veilml.provider.methods.shares.messages import KeptModel
from veilml.provider.methods.shares.plan import Plan
from veilml.provider.methods.shares.remote import Servers
from veilml.provider.methods.shares.terms import Contribution, QueryTerms, TrainingTerms
from veilml.provider.server import tasks
from veilml.publish.statement import Statement
from veilml.tables.io.read import read_table
from veilml.tables.schema.file import read_schema, schema_text

SAMPLES = Path(__file__).resolve().parents[1] / "compat" / "formats" / "v1"
LIBSVM = """svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 3\ntotal_sv 4\nrho 0.1 -0.2 0.3
label 1 2 3\nnr_sv 2 1 1\nSV\n1 0.5 1:0.1 2:0.9\n0.5 1 1:0.3\n-1 1 2:-0.4\n-1 -1 1:-0.7 2:0.2\n"""
HIERARCHY = "nurse;medical;*\ndoctor;medical;*\nporter;other;*\nclerk;other;*\n"
PEERS = "".join(
    f'[peers.{name}]\naddress = "{name}.example:8751"\npublic_key = "{name * 64}"\n'
    for name in "ab"
)
PROVIDERS = "".join(
    f'[{name}]\nurl = "https://{name}.example"\ntoken_env = "T_{name}"\nca = "ca.pem"\n'
    f'timeout = 5\nretry_for = 5\npublic_key = "{name[0] * 64}"\n'
    for name in ("a", "b", "dealer")
)


def show(facts, guarantee):
    for as_json in (False, True):
        report(facts, guarantee, as_json)


def each_of(*uses):
    """One refusal must not hide the other uses. It is raised last, so that it is counted."""
    refusals = []
    for use in uses:
        try:
            use()
        except veilml.VeilError as error:
            refusals.append(error)
    for error in refusals:
        raise error


def opened(sample, spoiler):
    info = veilml.inspect(path := spoiler.file(SAMPLES / sample, "container"))
    show(info.about, info.guarantee)
    return path


def answer(query):
    return query.answer()


def use_model(model, rows=None):
    rows = ROWS if rows is None else rows
    show(model.describe(), model.guarantee)
    uses = [partial(model.predict, rows), partial(model.decision_function, rows)]
    uses += [partial(veilml.save, model, "saved"), partial(veilml.export_onnx, model, "onnx")]
    if model.calibration:
        uses.append(partial(model.predict_proba, rows))
    if model.scorer.type in ("landmark", "boosted"):
        uses.append(lambda: score_batch(model.scorer, model.interface.features(rows), answer))
    if model.scorer.type == "landmark":
        uses.append(partial(veilml.convert_svc, model, accept_leak=True))
    each_of(*uses)


def model(sample, spoiler):
    use_model(veilml.load(opened(sample, spoiler)), REPORTS if "collected" in sample else ROWS)


def job(folder, spoiler):
    tasks.check_job(path := opened(f"{folder}/job.veil", spoiler), Limits())
    show(container.read(JOBS, path).describe(), None)
    tasks.train([path], Limits(), None)


def result(folder, spoiler):
    solved = container.read(RESULTS, opened(f"{folder}/result.veil", spoiler))
    each_of(
        lambda: show(solved.describe(), solved.guarantee),
        lambda: check_result(container.read(JOBS, SAMPLES / folder / "job.veil"), solved),
        lambda: use_model(unmask(solved, container.read(KEYS, SAMPLES / folder / "key.veil"))),
    )


def job_key(folder, spoiler):
    key = container.read(KEYS, opened(f"{folder}/key.veil", spoiler))
    each_of(
        lambda: use_model(unmask(container.read(RESULTS, SAMPLES / folder / "result.veil"), key)),
        lambda: mask_more(key.interface.features(ROWS), np.arange(len(ROWS)) % 2, key, 100),
    )


def supplement(sample, spoiler):
    path, first = opened(sample, spoiler), SAMPLES / "job.veil"
    tasks.check_supplement(path, tasks.check_job(first, Limits()), Limits())
    tasks.train([first, path], Limits(), None)


def query(folder, spoiler):
    tasks.predict(opened(f"{folder}/query.veil", spoiler), Limits())


def reply(folder, spoiler):
    show(container.read(REPLIES, opened(f"{folder}/reply.veil", spoiler)).describe(), None)


def recoding(name, spoiler):
    loaded = veilml.Recoding.load(opened(f"published/{name}.veil", spoiler))
    apply = partial(loaded.apply, PEOPLE, SAMPLES / f"published/{name}-key.veil")
    each_of(apply, partial(apply, clear=True), lambda: show(loaded.describe(), loaded.guarantee))


def table_key(name, spoiler):
    key = opened(f"published/{name}-key.veil", spoiler)
    veilml.Recoding.load(SAMPLES / f"published/{name}.veil").apply(PEOPLE, key)


def party_key(sample, spoiler):
    key = container.read(PartyKey, opened(sample, spoiler))
    Party(key, Parties.read(SAMPLES / "joint/parties.toml").agreement, "holder")


def ledger(sample, spoiler):
    if "counts" in sample:
        Allowance(max_queries=9, path=opened(sample, spoiler)).charge("ann", "query")
    else:
        Account(opened(sample, spoiler)).charge(Share("training", 0.1))


def message(talk, spoiler):
    """A whole conversation, in which one party forges the first message of one step."""
    encode, (converse, steps) = container.encode, TALKS[talk]
    waiting = {spoiler.rng.choice(steps.split()): True}

    def forge(record):
        is_chosen = record.KIND == "message" and waiting.pop(record.body.type, False)
        return spoiler.spoil(encode(record), "container") if is_chosen else encode(record)

    with mock.patch.object(container, "encode", forge):
        converse()


def libsvm(kernel, spoiler):
    path = spoiler.file(LIBSVM.replace("rbf", kernel), "text")
    use_model(veilml.convert_svc(path, accept_leak=True).model_, X)


def hierarchy(method, spoiler):
    path = spoiler.file(HIERARCHY, "text", "jobs.csv")
    jobs = pd.DataFrame({"job": ["nurse", "doctor", "porter", "clerk", None] * 2})
    veilml.anonymize(jobs, quasi=["job"], k=3, method=method, hierarchies={"job": path})


def schema(sample, spoiler):
    loaded = read_schema(spoiler.file(SAMPLES / sample, "toml"))
    schema_text(loaded)
    Interface.of_schema(loaded).features(ROWS)


def randomizer(sample, spoiler):
    columns = read_randomizers(spoiler.file(SAMPLES / sample, "toml"))
    show({}, guarantees.of_table(columns))
    respond.respond(read_table(SAMPLES / "collected/reports.csv"), columns, None, (), ())


def parties(sample, spoiler):
    text = (SAMPLES / sample).read_text().replace("..", str(SAMPLES))
    agreed = Parties.read(spoiler.file(text, "toml")).agreement
    east = Party(container.read(PartyKey, SAMPLES / "joint/key.veil"), agreed, "holder")
    agreed.check_can_query()
    east.unseal("ann", np.fromfile(SAMPLES / "joint/hello.sealed", np.uint8))


def sidecar(table, spoiler):
    spoiler.file(SAMPLES / f"{table}.guarantee.json", "json", "table.guarantee.json")
    if statement := Statement.beside(Path("table")) or respond.Statement.beside(Path("table")):
        statement.check_is_of(SAMPLES / table)
        show(statement.describe(), statement.guarantee)
        if statement.kind == "reports":
            mechanisms_of(statement.columns, table)


def servers_file(kind, spoiler):
    """These are only read. No address in them is connected to."""
    if kind == "peers":
        read_peers(spoiler.file(PEERS, "toml"))
    else:
        servers = Servers.of(spoiler.file(PROVIDERS, "toml"))
        assert len(servers.pinned_keys) < len(servers.inputs)


def peer_frame(kind, spoiler):
    run, words = bytes(32), np.arange(4, dtype=np.uint64)
    if kind == "greeting":
        frames.read_greeting(spoiler.spoil(run + bytes(48), "bytes"), run)
    else:
        (frame,) = frames.Writer(run).split(words)
        frames.Reader(run, "A").join((4,), lambda: spoiler.spoil(frame.tobytes(), "bytes"))


class _Keeper:
    def keep(self, model):
        self.model = model

    def use(self, query):
        return self.model


@cache
def _on_shares():
    """A tiny training whose model is kept, and a query to it."""
    owner, keepers = PartyKey.new(), [_Keeper() for _ in range(3)]
    plan = Plan(6, 2, np.ones((16, 2), np.int64) << 36, (1,), 2, 1, 8, 0)
    rows = sealing.feature_words(X)

    def jobs(kind, words, **more):
        part = Contribution(owner.public, 0, 6, tuple(range(words.shape[1])))
        parties = {"servers": receiving.local_servers(), "receiver": owner.public}
        terms = kind(id="1" * 32, contributions=(part,), **parties, **more)
        return receiving.jobs_of(terms, [sealing.share_part(terms, 0, words, owner)])

    table = np.hstack([rows, sealing.label_words(Y, 2)])
    training = jobs(TrainingTerms, table, plan=plan, releases_model=False)
    results = receiving.run_locally(training, keepers)
    return owner, keepers, training, results, jobs(QueryTerms, rows, model_id="1" * 32, n_rows=6)


def shares_record(kind, spoiler):
    owner, keepers, training, results, queries = _on_shares()
    record = {
        "training": training[0],
        "query": queries[0],
        "result": results[0],
        "share": keepers[0].model,
    }[kind]
    (path := Path("input")).write_bytes(spoiler.spoil(container.encode(record), "container"))
    if kind == "result":
        spoiled = container.read(type(record), path)
        receiving.read_training(training[0].terms, [spoiled, *results[1:]], owner)
    elif kind == "share":
        (keeper := _Keeper()).keep(container.read(KeptModel, path))
        receiving.run_locally(queries, [keeper, *keepers[1:]])
    else:
        tasks.check_job(path, Limits())
        others = training[1:] if kind == "training" else queries[1:]
        spoiled = container.read(type(record), path)
        show(spoiled.describe(), spoiled.guarantee)
        stores = [_Keeper() for _ in range(3)] if kind == "training" else keepers
        receiving.run_locally([spoiled, *others], stores)


def recorded_view(_, spoiler):
    path = Path("input")
    receiving.run_locally(_on_shares()[2], [_Keeper() for _ in range(3)], record_view=path)
    path.write_bytes(spoiler.spoil(path.read_bytes(), "container"))
    veilml.run_audit(path, np.vstack([X, -X]), np.tile(Y, 2))


def ask_neighbors(protocol, split):
    pairs = [(X[:, :1], Y), (X[:, 1:], Y)] if split == "columns" else [(X, Y)]
    veilml.PrivateKNN(1, protocol, bins=2, split=split).fit(pairs).predict(X[:1])


def train_jointly(**settings):
    veilml.JointSVC(1, bounds=(-1, 1), classes=[0, 1], **settings).fit(X, Y).predict(X)


def share_jointly(split):
    table, new = people(6), people(2, 1)
    with tempfile.TemporaryDirectory() as folder:
        if split == "rows":
            group = by_rows(folder, table)
            group.query(group.train(), new)
        else:
            group = by_columns(folder, table, new)
            group.query(group.train(), ids=new.id)


def kept_model(which, spoiler):
    """The querier's file of a model in shares, or a holder's account of it."""
    group = by_columns(".", people(6), new := people(2, 1))
    container.write(kept := group.train(), "kept.veil")
    path = Path("kept.veil" if which == "file" else f"east.counts.models/{kept.model_id}.veil")
    path.write_bytes(spoiler.spoil(path.read_bytes(), "container"))
    kept = container.read(veilml.SharedModel, "kept.veil")
    show(kept.describe(), kept.guarantee)
    group.query(kept, ids=new.id)


ROWS = pd.read_csv(SAMPLES / "table.csv").dropna(subset="dose")
REPORTS = pd.read_csv(SAMPLES / "collected/reports.csv")
PEOPLE = pd.read_csv(SAMPLES / "published/rows.csv", dtype={"zip": str})
X, Y = np.random.default_rng(0).uniform(-1, 1, (6, 2)), np.arange(6) % 2
_QUERYING = "hello status ticket ask ask answer scores scores rank rank label"
_TRAINING = "status plan plan key keys round round masked"
_SHARING = "begin relay propose propose part intent consent consent"
TALKS = {
    "bfv": (partial(ask_neighbors, "bfv", "rows"), f"{_QUERYING} voucher"),
    "dh": (partial(ask_neighbors, "dh", "rows"), _QUERYING),
    "columns": (partial(ask_neighbors, "dh", "columns"), f"{_QUERYING} shuffle"),
    "bfv columns": (partial(ask_neighbors, "bfv", "columns"), f"{_QUERYING} shuffle voucher"),
    "match": (partial(veilml.private_match, ["a", "b", "c"], ["b", "d"]), "match"),
    "train": (train_jointly, _TRAINING),
    "exact": (partial(train_jointly, exact=True), _TRAINING),
    "private": (partial(train_jointly, epsilon=1), _TRAINING),
    "shares": (partial(share_jointly, "rows"), _SHARING),
    "shared columns": (partial(share_jointly, "columns"), f"{_SHARING} match aligned aligned"),
}
_FOLDERS = [".", "geometric", "planes", "stumps", "../v2/encoded"]
_TABLES = ["levels", "ranges", "tree"]
_MODELS = ["taylor", "local", "converted", "voting", "linear", "private"]
_MODELS += [f"{folder}/model" for folder in (*_FOLDERS, "collected")]
TARGETS = {
    model: [f"{name}.veil" for name in _MODELS],
    job: _FOLDERS,
    result: _FOLDERS,
    job_key: _FOLDERS,
    supplement: ["supplement.veil"],
    query: [".", "stumps", "encrypted"],
    reply: [".", "encrypted"],
    recoding: _TABLES,
    table_key: _TABLES[1:],
    party_key: ["joint/key.veil"],
    ledger: ["ledger.veil", "joint/counts.veil"],
    message: list(TALKS),
    kept_model: ["file", "account"],
    libsvm: ["rbf", "linear"],
    hierarchy: ["optimal", "mondrian"],
    schema: ["schema.toml"],
    randomizer: ["collected/randomizer.toml"],
    parties: ["joint/parties.toml"],
    servers_file: ["peers", "providers"],
    peer_frame: ["greeting", "words"],
    shares_record: ["training", "query", "result", "share"],
    recorded_view: ["training"],
    sidecar: ["published/tree.csv", "collected/reports.csv"],
}
