"""The audit finds nothing in one server's view, unless a pad is missing. A model does leak."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from support import sharing
from support.shares import NAMES, Trio

import veilml
from veilml.audit.attacks.shares.patterns import _chance
from veilml.core import container
from veilml.crypto.sharing.ring import Stream
from veilml.crypto.sharing.server import Server
from veilml.crypto.sharing.wire import Role
from veilml.provider.methods.shares import recording, sealing
from veilml.provider.methods.shares.messages import N_OPENING_MESSAGES
from veilml.provider.methods.shares.recording import ServerView

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")


def table(seed=0, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(90, 5))
    noisy = X[:, :n_classes] + 1.5 * rng.normal(size=(90, n_classes))
    return pd.DataFrame(X, columns=list("abcde")).assign(y=noisy.argmax(axis=1))


def audit_of_a_local_run(folder):
    path = folder / "view.veil"
    veilml.train_outsourced(table(), label="y", method="shares", record_view=path, random_state=0)
    return veilml.run_audit(path, table(), label="y")


def verdicts(report):
    return {finding.name: finding.verdict for finding in report.findings}


def test_an_honest_view_gives_nothing(tmp_path):
    report = audit_of_a_local_run(tmp_path)
    assert report.verdict == "not_found" and report.known_rows == 0
    assert verdicts(report) == {"patterns": "not_found", "unpadded_rows": "not_found"}
    assert all(finding.p_value == 1 for finding in report.findings)


@pytest.mark.parametrize("kept", [0, 1], ids=["no pad", "one pad for all rows"])
def test_the_same_attacks_find_the_rows_without_the_owners_pad(kept, tmp_path, monkeypatch):
    class Weak(Stream):
        def draw(self, shape):
            return kept * np.broadcast_to(super().draw(shape)[0], shape)

    monkeypatch.setattr(sealing, "Stream", Weak)
    report = audit_of_a_local_run(tmp_path)
    assert verdicts(report) == {"patterns": "leaks", "unpadded_rows": "leaks"}
    rows = next(finding for finding in report.findings if finding.name == "unpadded_rows")
    assert rows.rows_recovered >= (5 if kept else 60)


def test_messages_without_pads_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(Server, "_pad", lambda server, like: np.zeros(like.shape, np.uint64))
    report = audit_of_a_local_run(tmp_path)
    assert verdicts(report) == {"patterns": "leaks", "unpadded_rows": "not_found"}


@pytest.mark.parametrize("size", [1, 30, 500])
def test_the_chance_of_a_pattern_is_not_understated(size):
    samples = np.random.default_rng(0).integers(2**64, size=(1000, size), dtype=np.uint64)
    assert np.mean([_chance(words) <= 0.05 for words in samples]) < 0.065


@pytest.mark.parametrize("role", Role)
def test_a_servers_job_file_is_audited_with_or_without_its_key(role, tmp_path):
    frame = table()
    words = sharing.table_words(frame.to_numpy()[:, :5], frame.y.to_numpy(), 2)
    job = sharing.shared(sharing.training_terms(sharing.small_plan(90, 5, 2), "rows"), words)[role]
    container.write(job, tmp_path / "job")
    container.write(sharing.SERVER_KEYS[role], tmp_path / "key")
    sealed = veilml.run_audit(tmp_path / "job", frame, label="y")
    opened = veilml.run_audit(tmp_path / "job", frame, label="y", key=tmp_path / "key")
    assert sealed.verdict == opened.verdict == "not_found"
    assert list(verdicts(sealed)) == ["patterns"] and "unpadded_rows" in verdicts(opened)
    assert veilml.run_audit(job, frame.drop(columns="a"), label="y").verdict == "inconclusive"
    with pytest.raises(veilml.VeilError, match="wrong key"):
        veilml.run_audit(job, frame, label="y", key=sharing.OWNERS[0])


def test_a_long_view_is_cut_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MOST_RECORDED_WORDS", 5000)
    report = audit_of_a_local_run(tmp_path)
    assert len(container.read(ServerView, tmp_path / "view.veil").words) <= 5000
    assert any("were not recorded" in note for note in report.notes)


def test_a_view_is_recorded_only_where_there_is_one(tmp_path):
    path = tmp_path / "file"
    with pytest.raises(veilml.VeilError, match="`record_view` is for"):
        veilml.train_outsourced(table(), label="y", record_view=path)
    with pytest.raises(veilml.VeilError, match="`record_view` is for"):
        veilml.serve(data=tmp_path / "data", port=0, record_view=path, background=True)
    with pytest.raises(veilml.VeilError, match="file"):
        veilml.train_outsourced(table(), label="y", method="shares", record_view=path, output=path)
    assert not path.exists()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_released_model_gives_its_labels_to_the_holder_of_the_columns(n_classes, monkeypatch):
    monkeypatch.setattr("veilml.audit.targets.training_rows.price_mitigations", lambda *_: [])
    frame, others = table(0, n_classes), table(1, n_classes)
    X = frame.drop(columns="y")
    model = veilml.SecretSharedSVC(split="columns", random_state=0)
    model.fit([X[["a", "b"]], X[["c", "d", "e"]]], frame.y)

    def label_attack(rows):
        report = veilml.run_audit(model.model_, rows, label="y")
        return next(finding for finding in report.findings if finding.name == "training_labels")

    found = label_attack(frame)
    assert found.verdict == "leaks" and found.counted and found.attack.rate > 0.8
    assert label_attack(others).verdict == "not_found"


class RecordingTrio(Trio):
    def start(self, role, port=0):
        own = RecordingTrio(self.folder, "--record-view", self.folder / f"{NAMES[role]}.view")
        own.peer_ports, own._stack = self.peer_ports, self._stack
        return Trio.start(own, role, port)


@pytest.mark.slow
def test_real_traffic_has_the_same_shapes_and_uniform_bytes_for_two_tables(tmp_path):
    normal = table()
    # Mostly zeros, and other labels in the same numbers.
    sparse = (1000 * (table(1) > 1)).assign(y=normal.y.to_numpy()[::-1])
    runs = []
    with RecordingTrio(tmp_path) as trio:
        for frame in (normal, sparse):
            X = frame.drop(columns="y").to_numpy()
            model = veilml.SecretSharedSVC(trio.file, split="columns", random_state=0)
            model.fit([X[:, :2], X[:, 2:]], frame.y)
            runs.append([container.read(ServerView, tmp_path / f"{name}.view") for name in NAMES])
    for first, second in zip(*runs, strict=True):
        assert first.job.id != second.job.id
        assert np.array_equal(first.log, second.log) and first.table.shape == second.table.shape
        for view in (first, second):
            messages = list(view.messages())[N_OPENING_MESSAGES:]
            got = [message.words for message in messages if message.target == view.job.role]
            assert len(got) == 2 if view.job.role == Role.DEALER else len(got) > 100
            for words in (np.concatenate([view.table.view(np.uint64).ravel(), *got]), view.table):
                counts = np.bincount(words.ravel().view(np.uint8), minlength=256)
                assert chisquare(counts).pvalue > 1e-8
    report = veilml.run_audit(tmp_path / "b.view", sparse, label="y")
    assert report.verdict == "not_found" and report.guarantee.kind == "cryptographic"
