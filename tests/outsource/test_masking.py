import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import kstest, uniform

from veilml import VeilError, solve, unmask
from veilml.core import container
from veilml.core.randomness import Entropy
from veilml.core.rotation import draw_rotation
from veilml.models.interface import Interface
from veilml.outsource.settings import SvmSettings
from veilml.outsource.svm.landmarks import draw_landmarks
from veilml.outsource.svm.linear_mask import draw_mask
from veilml.outsource.svm.masking import mask

KERNELS = ["rbf", "linear", "poly", "sigmoid"]


@pytest.fixture
def masked(cancer):
    X, _, y, _ = cancer

    def make(**settings):
        settings = {"C": [1, 8], "gamma": [0.01, 0.1], "random_state": 0} | settings
        return mask(X, y, Interface((0, 1), X.shape[1]), SvmSettings(**settings))

    return make


@pytest.mark.parametrize("kernel", KERNELS)
def test_provider_solution_equals_the_one_from_unmasked_rows(cancer, masked, kernel):
    job, key = masked(kernel=kernel, n_landmarks=80)
    rows = job.kernel.lift_rows(cancer[0][key.order] - key.centre)
    landmarks = job.kernel.lift_landmarks(key.landmarks)
    np.testing.assert_allclose(job.rows @ job.landmarks.T, rows @ landmarks.T, atol=1e-9, rtol=0)
    theirs, plain = solve(job).outcome, solve(replace(job, rows=rows, landmarks=landmarks)).outcome
    assert theirs.cells == plain.cells and theirs.best == plain.best
    np.testing.assert_allclose(theirs.weights, plain.weights, atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_job_holds_no_cell_and_no_part_of_the_key(cancer, masked, kernel):
    job, key = masked(kernel=kernel)
    data = container.encode(job)
    windows = {data[at : at + 8] for at in range(len(data) - 7)}
    for secret in (cancer[0], cancer[0] - key.centre, key.mask, key.landmarks, key.centre):
        values = secret[secret % 1 != 0]  # The class costs are whole numbers too.
        assert not windows.intersection(value.tobytes() for value in values)
    assert key.order.tobytes() not in data
    assert not np.array_equal(job.labels, cancer[2])
    # The mask is no rotation, so distances cannot be read off the masked rows.
    ratios = pdist(job.rows) / (pdist(job.kernel.lift_rows(cancer[0][key.order] - key.centre)))
    assert ratios.std() > 0.02


def test_two_jobs_from_one_seed_differ_but_give_one_model(cancer, masked):
    (one, one_key), (two, two_key) = masked(), masked()
    assert one.id != two.id
    assert not np.array_equal(one_key.order, two_key.order)
    assert cdist(one.rows, two.rows).min() > 0.1
    assert np.abs(one.landmarks - two.landmarks).mean() > 0.1
    first, second = unmask(solve(one), one_key), unmask(solve(two), two_key)
    np.testing.assert_allclose(
        first.decision_function(cancer[1]), second.decision_function(cancer[1]), atol=1e-6
    )


def test_there_is_no_default_seed(masked):
    keys = [masked(random_state=None)[1] for _ in range(2)]
    assert not np.allclose(keys[0].landmarks, keys[1].landmarks)


def test_row_noise_has_its_scale_and_ignores_the_seed(cancer, masked):
    def noise_of(job, key):
        sent = np.linalg.solve(key.mask, job.rows.T).T[:, :-2] + key.centre
        return (sent[np.argsort(key.order)] - cancer[0]).ravel()

    job, key = masked(noise=0.2)
    first, second = noise_of(job, key), noise_of(*masked(noise=0.2))
    assert first.std() == pytest.approx(0.2, rel=0.05)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06
    assert "noise of 0.2" in str(job.guarantee)
    assert np.abs(noise_of(*masked())).max() < 1e-9


def test_guarantee_says_what_leaks(masked):
    guarantee = masked()[0].guarantee
    assert guarantee.kind == "obfuscation"
    for words in ("distances", "31 true rows", "class number", "seed", "unmasked model"):
        assert words in str(guarantee)
    assert "secure" not in str(guarantee) and "encrypt" not in str(guarantee)


def test_key_stays_out_of_logs_and_pickles(masked):
    key = masked()[1]
    assert repr(key) == str(key) == "<SvmKey: secret>"
    for leak in (pickle.dumps, copy.deepcopy):
        with pytest.raises(TypeError, match="cannot be pickled"):
            leak(key)


def test_mask_is_well_conditioned_and_inverted():
    matrix, inverse = draw_mask(150, Entropy(np.random.default_rng(0).bytes))
    assert 4 < np.linalg.cond(matrix) <= 9
    np.testing.assert_allclose(matrix.T @ inverse, np.eye(150), atol=1e-12)


def test_mask_favours_no_direction():
    entropy = Entropy(np.random.default_rng(0).bytes)
    turns = np.array([draw_rotation(3, entropy) for _ in range(3000)])
    # Each entry of a uniform rotation in three dimensions is uniform on [-1, 1].
    for entry in turns.reshape(-1, 9).T:
        assert kstest(entry, uniform(-1, 2).cdf).pvalue > 0.001


def test_entropy_has_the_right_distributions():
    entropy = Entropy(np.random.default_rng(0).bytes)
    assert kstest(entropy.normal(20_000), "norm").pvalue > 0.01
    firsts = [entropy.permutation(4)[0] for _ in range(4000)]
    np.testing.assert_allclose(np.bincount(firsts), 1000, rtol=0.1)


def test_landmarks_follow_the_rows(rng):
    rows = rng.normal(size=(2000, 3)) @ [[1, 0.8, 0], [0, 0.5, 0], [0, 0, 2]] + 5
    normal, _ = draw_landmarks(rows, "normal", 20_000, rng)
    np.testing.assert_allclose(np.cov(normal.T), np.cov(rows.T), atol=0.15)
    boxed, _ = draw_landmarks(rows, "uniform", 20_000, rng)
    np.testing.assert_allclose(boxed.min(axis=0), rows.min(axis=0), atol=0.01)
    np.testing.assert_allclose(boxed.max(axis=0), rows.max(axis=0), atol=0.01)


@pytest.mark.parametrize("kind", ["normal", "uniform"])
@pytest.mark.parametrize("shape", [(20, 3), (2, 9)])
def test_a_landmark_is_never_a_row_even_if_all_rows_are_alike(rng, kind, shape):
    rows = np.ones(shape)
    assert cdist(draw_landmarks(rows, kind, 50, rng)[0], rows).min() > 1e-4


@pytest.mark.parametrize(
    "change",
    [
        lambda job: {"labels": job.labels + 1},
        lambda job: {"labels": job.labels[1:]},
        lambda job: {"folds": job.folds * 10**9},
        lambda job: {"landmarks": job.landmarks[:, 1:]},
        lambda job: {"first_landmarks": 10**6},
        lambda job: {"Cs": (8.0, 1.0)},
        lambda job: {"gammas": ()},
        lambda job: {"class_costs": -job.class_costs},
    ],
)
def test_inconsistent_jobs_are_refused(masked, change):
    job = masked()[0]
    with pytest.raises(VeilError):
        replace(job, **change(job))


def test_result_of_the_wrong_shape_is_refused(masked):
    job, key = masked()
    result = solve(job)
    short = replace(result.outcome, weights=result.outcome.weights[:, 1:])
    with pytest.raises(VeilError, match="does not fit its job"):
        unmask(replace(result, outcome=short), key)
