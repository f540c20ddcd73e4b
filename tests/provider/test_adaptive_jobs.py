"""A default job at a provider: its limits, its progress, forged parts, and an older reader."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from fuzz.spoiling import pack, unpack
from support.processes import make_adaptive_job, make_job, until

import veilml
from veilml import VeilError, solve
from veilml.core import container
from veilml.outsource.appending import mask_more
from veilml.outsource.base import check_result
from veilml.provider.limits import Limits
from veilml.provider.methods.svm.messages import Adaptive, SvmJob, SvmResult
from veilml.provider.server import tasks


def stripped(record, *paths):
    """The record's file without the fields that the first release does not know."""
    header, arrays = unpack(container.encode(record))
    assert header["version"] == 1
    for *owners, field in (path.split(".") for path in paths):
        owner = header["content"]
        for name in owners:
            owner = owner[name]
        owner.pop(field, None)
    arrays.pop("adaptive.landmarks_as_rows", None)
    return pack(header, arrays)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", "f1"])
def test_an_older_provider_searches_the_grid_and_its_result_is_accepted(patients, scoring):
    masked = veilml.mask(patients[:200], label="outcome", scoring=scoring, n_landmarks=40)
    more = patients[200:]
    labels = (more.outcome == "relapsed").to_numpy().astype(np.int64)
    added = mask_more(masked.key.interface.features(more), labels, masked.key, 1)
    seen = container.decode(SvmJob, stripped(masked.job, "adaptive", "seconds"), "The job")
    assert seen.adaptive is None and seen.scoring in ("roc_auc", "f1")
    # The first release's default grid, and so the least that an operator will have allowed.
    Limits(grid_cells=110).check(seen.cost())
    answer = stripped(solve(seen.extended([added])), "outcome.is_adaptive")
    result = container.decode(SvmResult, answer, "The result")
    model = veilml.unmask(result, masked.key, job=masked.job.extended([added]))
    assert len(result.outcome.cells) == len(seen.Cs) * len(seen.gammas)
    assert model.selection.scoring == seen.scoring
    assert model.score(patients, patients.outcome) > 0.9


def test_spare_landmarks_over_the_limit_are_left_unused(tmp_path, rng):
    job, key = make_adaptive_job()
    assert max(cell.n_landmarks for cell in solve(job).outcome.cells) > 200
    added = mask_more(key.interface.features(rng.normal(size=(9, 4))), np.arange(9) % 2, key, 1)
    uploads = [tmp_path / "job", tmp_path / "added"]
    for record, path in zip((job, added), uploads, strict=True):
        container.write(record, path)
    limits = Limits(landmarks=200)
    tasks.check_supplement(uploads[1], tasks.check_job(uploads[0], limits), limits)
    result = container.decode(SvmResult, tasks.train(uploads, limits, None).result, "The result")
    assert max(cell.n_landmarks for cell in result.outcome.cells) == 200
    check_result(job.extended([added]), result)
    for fixed, _ in (make_adaptive_job(n_landmarks=201), make_job(n_landmarks=201)):
        with pytest.raises(VeilError, match="landmarks"):
            limits.check(fixed.cost())


@pytest.mark.parametrize(("n_rows", "n_classes", "cap_mb"), [(3000, 2, 30), (2000, 12, 45)])
def test_the_search_stays_within_the_memory_cap(n_rows, n_classes, cap_mb):
    job, _ = make_adaptive_job(n_rows, n_classes, n_landmarks=1000, landmarks="normal")
    job = replace(job, first_landmarks=250)
    Limits(memory_mb=cap_mb).check(job.cost())
    tracemalloc.start()
    try:
        cells = job.solve(cap_mb - job.cost().fixed_mb).outcome.cells
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 250 < max(cell.n_landmarks for cell in cells) < 750
    assert peak + job.rows.nbytes < cap_mb << 20


def test_a_listener_sees_the_steps_and_can_stop_the_search():
    job, _ = make_adaptive_job()
    seen = []

    def listen(stage, done, total):
        seen.append((stage, done, total))
        if done and total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), veilml.on_progress(listen):
        solve(job)
    stage = f"Searching with {job.first_landmarks} landmarks"
    assert (stage, 0, len(job.gammas)) in seen
    assert 0 < seen[-1][1] < seen[-1][2] == len(job.gammas)


@pytest.mark.slow
def test_a_provider_shows_the_steps_and_cancels_the_search(provider):
    job, _ = make_adaptive_job(12_000, n_landmarks=1500, landmarks="normal")
    job_id = provider.submit(container.encode(job))
    trainer = provider.trainer(job_id)
    jobs = veilml.connect(provider.url)
    assert jobs.show(job_id).progress.startswith("Searching with 1,500 landmarks")
    assert jobs.cancel(job_id).state == "cancelled"
    until(lambda: not trainer.is_running())


def test_distances_that_no_points_have_get_a_clear_error():
    job, _ = make_adaptive_job(n_landmarks=3)
    honest = solve(job)
    # The first landmark is at both others, which are far apart.
    products = np.zeros((3, job.rows.shape[1]))
    products[1, 2] = products[2, 1] = -1e3
    landmarks = np.eye(*products.shape)
    forged = replace(job, landmarks=landmarks, adaptive=Adaptive(products), Cs=(1e-9,))
    with pytest.raises(VeilError, match="not those of any points"):
        solve(forged)
    nothing = replace(honest.outcome, weights=0 * honest.outcome.weights)
    with pytest.raises(VeilError, match="do not solve"):
        check_result(replace(forged, Cs=job.Cs), replace(honest, outcome=nothing))


@pytest.mark.parametrize("value", [1e-15, 1e15])
def test_the_most_extreme_grid_gives_a_result_or_a_clear_error(value):
    job, _ = make_adaptive_job(n_landmarks=30)
    for extreme in (replace(job, gammas=(value,)), replace(job, Cs=(value,))):
        try:
            assert np.isfinite(solve(extreme).outcome.weights).all()
        except VeilError as error:
            assert "no solution" in str(error)
