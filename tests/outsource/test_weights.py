"""Weights of rows in outsourced training."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import veilml
from veilml import VeilError
from veilml.core import container
from veilml.outsource.appending import mask_more
from veilml.outsource.base import check_result, make_model

OPTIONS = {
    "svm": {"C": [1, 8], "gamma": 0.5, "n_landmarks": 20},
    "boost": {"rounds": 20, "n_queries": 96},
}
each_method = pytest.mark.parametrize("method", OPTIONS)


@pytest.fixture
def weighted(patients, rng):
    return patients.assign(w=rng.integers(0, 4, len(patients)))


def masked(table, method, **more):
    return veilml.mask(table, label="outcome", method=method, **OPTIONS[method], **more)


@each_method
def test_a_weighted_job_solves_as_one_with_repeated_rows(weighted, method):
    both = masked(weighted, method, weight="w", class_weight="balanced")
    job, key = both.job, both.key
    assert len(job.rows) == (weighted.w > 0).sum()
    assert np.array_equal(job.row_weights, weighted.w[weighted.w > 0].to_numpy()[key.order])
    copies = np.repeat(np.arange(len(job.rows)), job.row_weights.astype(int))
    labels = job.labels[copies]
    assert_allclose(job.class_costs, len(labels) / (2 * np.bincount(labels)))
    repeated = replace(
        job, rows=job.rows[copies], labels=labels, folds=job.folds[copies], row_weights=None
    )
    repeated_key = replace(key, order=key.order[copies], labels=labels, row_weights=None)
    model = veilml.unmask(job.solve(), key, job=job)
    peer = make_model([repeated.solve()], repeated_key)
    assert_allclose(model.scorer.weights, peer.scorer.weights, atol=1e-4)
    assert model.selection.score == pytest.approx(peer.selection.score)
    assert_allclose(model.calibration.slopes, peer.calibration.slopes, rtol=1e-2)


@each_method
def test_a_provider_that_ignores_the_weights_is_caught(weighted, method):
    job = masked(weighted, method, weight="w").job
    result = replace(job, row_weights=None).solve()
    with pytest.raises(VeilError, match="failed its check"):
        check_result(job, result)


@each_method
def test_only_a_job_with_weights_needs_a_new_provider(weighted, method, folder, monkeypatch):
    with_weights = masked(weighted, method, weight="w", output="w.job", key="w.key")
    without = masked(weighted, method, output="plain.job", key="plain.key")
    assert "row's weight" in str(with_weights.guarantee.reveals)
    assert "row's weight" not in str(without.guarantee.reveals)
    assert b"row_weights" not in (folder / "plain.job").read_bytes()
    versions = [veilml.inspect(name).version for name in ("w.job", "w.key", "plain.job")]
    assert versions == [2, 2, 1]
    assert "w" not in veilml.unmask(veilml.solve("w.job"), "w.key").interface.schema.names
    monkeypatch.setitem(container.VERSIONS, "job", 1)
    with pytest.raises(VeilError, match="newer veilml"):
        veilml.solve("w.job")


@each_method
def test_added_rows_have_the_weight_one(weighted, method):
    both = masked(weighted, method, weight="w")
    rows = both.key.interface.features(weighted[:6])
    job = both.job.extended([mask_more(rows, np.arange(6) % 2, both.key, 5)])
    assert np.array_equal(job.row_weights, [*both.job.row_weights, *[1] * 6])
    check_result(job, job.solve())


@each_method
@pytest.mark.parametrize("spoil", [np.negative, np.zeros_like, np.diff, lambda w: w * 1e12])
def test_a_job_refuses_unsound_weights(weighted, method, spoil):
    job = masked(weighted, method, weight="w").job
    with pytest.raises(VeilError, match="weight must be"):
        replace(job, row_weights=spoil(job.row_weights))


@pytest.mark.parametrize(
    "estimator",
    [
        veilml.OutsourcedSVC(**OPTIONS["svm"], random_state=0),
        veilml.PerturBoostClassifier(**OPTIONS["boost"], random_state=0),
    ],
)
def test_an_estimator_drops_rows_of_weight_zero_and_heeds_the_others(weighted, estimator):
    def scores(table, weights):
        estimator.fit(table[columns], table.outcome, weights)
        return estimator.decision_function(weighted[columns])

    columns = ["age", "marker", "ward"]
    kept = weighted[weighted.w > 0]
    expected = scores(kept, kept.w)
    assert_allclose(scores(weighted, weighted.w), expected, atol=1e-5)
    assert not np.allclose(scores(kept, None), expected, atol=1e-2)


def test_the_commands_take_a_weight_column(weighted, cli):
    weighted.to_csv("w.csv", index=False)
    common = "w.csv --label outcome --weight w -C 1 --gamma 0.5 --n-landmarks 20 --seed 0"
    cli(f"mask {common} -o w.job --key w.key")
    assert veilml.inspect("w.job").version == 2
    cli(f"outsource {common} -o w.veil")
    model = veilml.train_outsourced(
        weighted, label="outcome", weight="w", C=1, gamma=0.5, n_landmarks=20, random_state=0
    )
    assert_allclose(veilml.load("w.veil").scorer.weights, model.scorer.weights, atol=1e-6)
