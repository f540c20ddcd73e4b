"""SecretSharedSVC with its three servers in this process."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import veilml
from veilml import SecretSharedSVC, VeilError
from veilml.crypto.sharing.ring import signed
from veilml.crypto.sharing.wire import Role
from veilml.outsource.secret_shared import method
from veilml.outsource.secret_shared.held_back import check_held_back
from veilml.provider.methods.shares import messages
from veilml.provider.methods.shares.plan import ROW_BITS, Plan
from veilml.provider.methods.shares.receiving import _local_keys
from veilml.provider.methods.shares.sealing import open_part

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
SAMPLES = Path(__file__).parents[1] / "compat" / "formats" / "v2" / "fourier"


@pytest.fixture
def small_plan(monkeypatch):
    """The real protocol, on fewer frequencies, candidates and folds."""
    for_sizes = Plan.for_sizes

    def smaller(*sizes):
        plan = for_sizes(*sizes)
        zeros = len(plan.frequencies) // 16
        frequencies = plan.frequencies[zeros - 2 : zeros + 30]
        return replace(plan, frequencies=frequencies, multiples=(2,), n_folds=1, steps=16)

    monkeypatch.setattr(Plan, "for_sizes", smaller)


@pytest.fixture
def runs(monkeypatch):
    """The three jobs of each run."""
    seen, run_locally = [], method.run_locally

    def run(jobs):
        seen.append(jobs)
        return run_locally(jobs)

    monkeypatch.setattr(method, "run_locally", run)
    return seen


def diagonal(rng, count):
    """Neither column gives the class alone, and they have unlike units."""
    X = rng.normal(size=(count, 2))
    return X * [1000, 0.01] + 5, (X.sum(axis=1) > 0).astype(int)


def shared_parts(jobs):
    """What two colluding servers read of each owner's part."""
    terms = jobs[0].training
    return [
        signed(
            sum(
                open_part(terms, index, jobs[role].parts[index], role, _local_keys()[role])
                for role in (Role.A, Role.DEALER)
            )
        )
        for index in range(len(terms.contributions))
    ]


@parametrize_with_checks(
    [SecretSharedSVC(probability=True)],
    expected_failed_checks=lambda _: {
        "check_fit_idempotent": "Fresh shares round differently, and may pick another candidate.",
        "check_supervised_y_2d": "It compares two fits too.",
    },
    xfail_strict=False,
)
def test_estimator_checks(estimator, check, small_plan):
    check(estimator)


def test_a_raw_frame_gives_a_model_that_saves_predicts_and_exports(patients, tmp_path):
    X, y = patients.drop(columns="outcome"), patients.outcome
    fitted = SecretSharedSVC(probability=True, random_state=0).fit(X[:99], y[:99])
    assert fitted.model_.interface.encoding and fitted.score(X[99:], y[99:]) > 0.85
    assert fitted.guarantee_.kind == "none" and "protect nothing" in str(fitted.guarantee_)
    assert "of the others" not in str(fitted.guarantee_)
    veilml.save(fitted, tmp_path / "model")
    loaded = veilml.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    veilml.export_onnx(loaded, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    types = {"tensor(string)": object, "tensor(double)": float}
    columns = {one.name: X[[one.name]].to_numpy(types[one.type]) for one in session.get_inputs()}
    (probabilities,) = session.run(["probabilities"], columns)
    np.testing.assert_allclose(probabilities, fitted.predict_proba(X), atol=1e-6)


def test_the_stored_model_predicts_as_it_did():
    table, model = pd.read_csv(SAMPLES / "table.csv"), veilml.load(SAMPLES / "model.veil")
    assert veilml.inspect(SAMPLES / "model.veil").version == 2
    np.testing.assert_allclose(model.decision_function(table), table.score, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], table.probability, atol=1e-6)


def test_column_owners_each_share_their_own_columns(rng, runs):
    X, y = diagonal(rng, 600)
    fitted = SecretSharedSVC(split="columns", random_state=0).fit([X[:99, :1], X[:99, 1:]], y[:99])
    assert fitted.score(X[99:], y[99:]) > 0.9
    first, second = runs[0][0].training.contributions
    assert (first.columns, second.columns) == ((0, 2), (1,)) and first.owner != second.owner
    standardized = (X[:99, 1] - X[:99, 1].mean()) / X[:99, 1].std()
    shared = shared_parts(runs[0])[1] / 2**ROW_BITS
    assert np.abs(shared - standardized).min(axis=1).max() < 1e-6
    assert "The model is revealed" in str(fitted.guarantee_)
    assert "over all owners' rows" not in str(fitted.guarantee_)


def test_row_owners_each_share_their_own_rows(rng, runs):
    X, y = diagonal(rng, 600)
    owners = [(X[:99][y[:99] == label], y[:99][y[:99] == label]) for label in (0, 1)]
    fitted = SecretSharedSVC(split="rows", random_state=0).fit(owners)
    assert fitted.score(X[99:], y[99:]) > 0.9 and fitted.best_score_ > 0.85
    assert [set(part[:, -1]) for part in shared_parts(runs[0])] == [{0}, {1}]
    assert len(set(runs[0][0].training.owners)) == 2
    assert "The model is revealed" in str(fitted.guarantee_)
    assert "over all owners' rows" in str(fitted.guarantee_)


def test_several_owners_have_raw_frames(patients, small_plan, runs):
    X, y = patients.drop(columns="outcome"), patients.outcome
    by_columns = SecretSharedSVC(split="columns", random_state=0)
    by_columns.fit([pl.from_pandas(X[["ward"]]), X[["marker", "age"]]], y)
    assert [part.columns for part in runs[0][0].training.contributions] == [(0, 1, 2, 5), (3, 4)]
    by_rows = SecretSharedSVC(split="rows", random_state=0)
    by_rows.fit([(X[:100], y[:100]), (X[100:].iloc[:, ::-1], y[100:].tolist())])
    assert by_columns.score(X, y) > 0.85 and by_rows.score(X, y) > 0.85


def test_parts_that_do_not_fit_are_refused(patients):
    X, y = patients.drop(columns="outcome"), patients.outcome
    age, ward = X[["age"]], X[["ward"]]
    for split, arguments, message in [
        ("diagonal", (X, y), "`split` must be"),
        ("rows", (X, y), "a pair"),
        ("rows", ([(X, y), (age, y)],), "do not both have"),
        ("rows", ([(X[1:], y), (X, y[1:])],), "Owner 1 has 239 rows"),
        ("rows", ([(X, y), (X, y == "cured")],), "labels are text"),
        ("columns", (X, y), "an X for each"),
        ("columns", ([age, ward[1:]], y), "the same rows"),
        ("columns", ([age, ward[::-1]], y), "different orders"),
        ("columns", ([age, X], y), "Two owners have"),
        ("columns", ([age.to_numpy(), ward], y), "all of one kind"),
        (None, (age[:9], y[:9]), "10 rows or more"),
    ]:
        with pytest.raises(VeilError, match=message):
            SecretSharedSVC(split=split).fit(*arguments)


@pytest.mark.parametrize("shares", [(0.85, 0.15), (0.45, 0.45, 0.1)])
def test_class_weights_move_the_decision_and_not_the_probabilities(shares, rng, small_plan):
    y = rng.choice(len(shares), 1300, p=shares)
    X = rng.normal(size=(len(y), 2)) + np.array([[0, 0], [1.2, 0], [0.6, 1.2]])[y]
    plain, balanced = (
        SecretSharedSVC(probability=True, class_weight=weight, random_state=0).fit(X[:300], y[:300])
        for weight in (None, "balanced")
    )
    rare = X[300:][y[300:] == y.max()]
    recalls = [(fitted.predict(rare) == y.max()).mean() for fitted in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.2
    assert np.abs(balanced.predict_proba(X) - plain.predict_proba(X)).mean() < 0.06


def test_a_threshold_decides(rng, small_plan):
    X, y = diagonal(rng, 90)
    fitted = SecretSharedSVC(probability=True, threshold=0.1, random_state=0).fit(X, y)
    np.testing.assert_array_equal(fitted.predict(X), fitted.predict_proba(X)[:, 1] > 0.1)


@pytest.mark.parametrize("cheater", list(Role))
def test_a_spoiled_model_is_refused_and_not_tried_again(cheater, rng, monkeypatch, runs):
    seal_result = messages.seal_result

    def tampering(terms, share, key):
        """It leaves the reported scores as they are, and pushes the bias toward one class."""
        if key.public == terms.servers[cheater]:
            share = share.copy()
            share[-terms.plan.width] += np.uint64(2**31)
        return seal_result(terms, share, key)

    X, y = diagonal(rng, 90)
    monkeypatch.setattr(messages, "seal_result", tampering)
    estimator = SecretSharedSVC(random_state=0)
    with pytest.raises(VeilError, match="may have cheated"):
        estimator.fit(X, y)
    assert len(runs) == 1 and not hasattr(estimator, "model_")


@pytest.mark.parametrize("signal", [0, 3])
@pytest.mark.parametrize("counts", [(5, 5), (9, 12), (89, 1), (85, 5), (60, 2, 1), (6,) * 12])
def test_honest_servers_are_not_refused(counts, signal, rng):
    y = np.repeat(np.arange(len(counts)), counts)
    X = rng.normal(size=(len(y), 3)) + signal * rng.normal(size=(len(counts), 3))[y]
    fitted = SecretSharedSVC(probability=True, class_weight="balanced", random_state=0).fit(X, y)
    np.testing.assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    ("n_classes", "n_rows", "n_wrong", "is_refused"),
    [
        (2, 3, 1, False),
        (2, 20, 5, False),
        (2, 20, 12, True),
        (2, 1000, 30, False),
        (2, 1000, 80, True),
        (30, 1000, 30, False),
        (30, 1000, 80, True),
    ],
)
def test_bad_luck_passes_the_check_and_more_does_not(n_classes, n_rows, n_wrong, is_refused, rng):
    """The servers report that one row in a hundred is wrong."""
    plan = Plan.for_sizes(3 * n_rows, 2, n_classes, rng)
    scores = 2 * np.eye(n_classes)[(np.arange(n_rows) < n_wrong).astype(int)] - 1
    reported = 0.01 * min(4, 8 / plan.n_scores)
    with pytest.raises(VeilError, match="held back") if is_refused else nullcontext():
        check_held_back(scores[:, -plan.n_scores :], np.zeros(n_rows, int), plan, reported)


def test_the_held_back_rows_reach_no_server_and_keep_groups_whole(rng, small_plan, runs):
    groups = np.repeat(np.arange(12), 4)
    SecretSharedSVC(random_state=0).fit(groups[:, None], groups % 2, groups=groups)
    (shared,) = shared_parts(runs[0])
    assert np.unique(shared[:, 0], return_counts=True)[1].tolist() == [4] * 9
