import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn import metrics
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_info, threadpool_limits

from veilml import VeilError
from veilml.core.threads import map_threads
from veilml.learn.calibration import calibrate
from veilml.learn.folds import assign_folds
from veilml.learn.metrics import decide, fold_scores
from veilml.learn.selection import Task, cross_validate
from veilml.learn.svm import blas
from veilml.learn.svm.design import Design
from veilml.learn.svm.kernels import Kernel
from veilml.learn.svm.losses import SquaredHinge
from veilml.learn.svm.newton import Newton
from veilml.learn.svm.reduced import Reduced, ReducedSearch


def design_of(features, memory=1 << 30):
    return Design(lambda rows: features[rows].copy(), *features.shape, memory)


def problem(rng, n_rows, width):
    features = rng.normal(size=(n_rows, width))
    return features, np.where(features[:, 0] + rng.normal(size=n_rows) > 0, 1.0, -1.0)


def objective(weights, features, signs, costs, C):
    shortfall = np.maximum(0, 1 - signs * (features @ weights))
    gradient = weights - 2 * C * (costs * signs * shortfall) @ features
    return 0.5 * weights @ weights + C * costs @ shortfall**2, gradient


@given(
    st.integers(0, 1000), st.integers(2, 80), st.integers(1, 30), st.sampled_from([0.01, 1, 100])
)
def test_solver_matches_an_independent_optimiser(seed, n_rows, width, C):
    rng = np.random.default_rng(seed)
    features, signs = problem(rng, n_rows, width)
    costs = rng.choice([0.0, 0.5, 3.0], size=(3, n_rows))
    solver = Newton(design_of(features), signs, costs, SquaredHinge())
    assert solver.solve(C)
    for ours, cost in zip(solver.weights, costs, strict=True):
        arguments = (features, signs, cost, C)
        options = {"ftol": 0, "gtol": 1e-10, "maxiter": 5000}
        peer = minimize(objective, 0 * ours, arguments, "L-BFGS-B", jac=True, options=options)
        assert objective(ours, *arguments)[0] <= peer.fun * (1 + 1e-9)
        np.testing.assert_allclose(ours, peer.x, atol=1e-4)


@pytest.mark.parametrize("held_rows", [0, 700, 3000])
def test_warm_path_on_threads_and_in_blocks_reaches_each_minimum(rng, held_rows):
    features, signs = problem(rng, 3000, 400)
    costs = rng.choice([0.0, 1.0], size=(2, 3000))
    solver = Newton(design_of(features, 8 * 400 * held_rows), signs, costs, SquaredHinge())
    for C in (0.001, 0.1, 10):
        assert solver.solve(C)
        for weights, cost in zip(solver.weights, costs, strict=True):
            assert np.abs(objective(weights, features, signs, cost, C)[1]).max() < 1e-6


def test_solver_says_when_it_runs_out_of_steps(rng):
    features, signs = problem(rng, 100, 60)
    solver = Newton(design_of(features), signs, np.ones((1, 100)), SquaredHinge())
    assert not solver.solve(1000, max_steps=1)


def test_blas_calls_refuse_arrays_that_they_would_misread():
    with pytest.raises(TypeError):
        blas.update_grams(np.zeros((1, 3, 3)), np.ones((4, 3), dtype=np.float32), [4, 0])
    with pytest.raises(TypeError):
        blas.update_grams(np.zeros((1, 3, 3)), np.ones((3, 4)).T, [4, 0])
    with pytest.raises(TypeError):
        blas.update_grams(np.zeros((1, 3, 3)), np.ones((4, 3)), [4, 1])
    with pytest.raises(np.linalg.LinAlgError):
        blas.solve_positive(-np.eye(3)[None], np.ones((1, 3)))


@pytest.mark.parametrize("gamma", [2.0**-11, 2.0**-5, 0.5])
def test_search_shortcuts_keep_the_held_out_scores_of_plain_fits(cancer, rng, gamma):
    X, _, y, _ = cancer
    features = np.c_[pairwise_kernels(X, X[:60] + 0.1, "rbf", gamma=gamma), np.ones(len(X))]
    task = Task(y, assign_folds(3, y, None, rng), np.array([2.0, 1.0]), "accuracy")
    Cs = (0.125, 2.0, 32.0)
    path = cross_validate(design_of(features), task, Cs, lambda: None)
    plain = np.empty((len(Cs), len(y)))
    for at, C in enumerate(Cs):
        for held in task.folds == np.arange(3)[:, None]:
            peer = LinearSVC(C=C, fit_intercept=False, dual=False, tol=1e-12, max_iter=10**4)
            peer.fit(features[~held], y[~held], sample_weight=task.class_costs[y[~held]])
            plain[at, held] = peer.decision_function(features[held])
    assert (
        np.abs(path.held_out[:, 0] - plain[path.best]).mean()
        < 0.03 * np.abs(plain[path.best]).mean()
    )
    np.testing.assert_allclose(
        path.scores.mean(axis=1), ((plain > 0) == y).mean(axis=1), atol=0.006
    )


def test_memory_cap_bounds_the_search_and_keeps_its_result(rng):
    rows = rng.uniform(-1, 1, (60_000, 2))
    labels = (np.hypot(*rows.T) > 0.8).astype(np.int64)
    kernel = Kernel()
    task = Task(labels, assign_folds(2, labels, None, rng), np.ones(2), "accuracy")
    arrays = kernel.lift_rows(rows), kernel.lift_landmarks(rng.uniform(-1, 1, (300, 2)))
    peaks, weights = [], []
    for memory_mb in (2000, 10):
        tracemalloc.start()
        with threadpool_limits(1):
            outcome = ReducedSearch(Reduced(*arrays, kernel, task, memory_mb), task, 300).run(
                [0.01], [1.0], 300
            )
        peaks.append(tracemalloc.get_traced_memory()[1] >> 20)
        tracemalloc.stop()
        weights.append(outcome.weights)
    assert peaks[0] > 130 and peaks[1] < 60
    np.testing.assert_allclose(*weights, atol=1e-6)
    with pytest.raises(VeilError, match="memory cap that is 4 MB higher"):
        ReducedSearch(Reduced(*arrays, kernel, task, 1), task, 300).run([1.0], [1.0], 300)


@pytest.mark.parametrize("name", ["rbf", "linear", "poly", "sigmoid"])
def test_kernels_match_scikit_learn(rng, name):
    rows, landmarks, kernel = rng.normal(size=(9, 4)), rng.normal(size=(7, 4)), Kernel(name, 3, 0.5)
    ours = kernel.apply(kernel.lift_rows(rows) @ kernel.lift_landmarks(landmarks).T, 0.3)
    settings = {"gamma": 0.3, "degree": 3, "coef0": 0.5, "filter_params": True}
    np.testing.assert_allclose(
        ours, pairwise_kernels(rows, landmarks, name, **settings), atol=1e-12
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_scores_match_scikit_learn(rng, n_classes):
    labels, folds = rng.integers(n_classes, size=300), np.arange(300) % 3
    truth = np.eye(n_classes)[labels][:, n_classes == 2 :]
    scores = (truth + rng.normal(size=truth.shape)).round(1)  # Rounding makes ties.
    predicted, mean = decide(scores), "binary" if n_classes == 2 else "macro"
    peers = {
        "accuracy": lambda i: metrics.accuracy_score(labels[i], predicted[i]),
        "balanced_accuracy": lambda i: metrics.balanced_accuracy_score(labels[i], predicted[i]),
        "f1": lambda i: metrics.f1_score(labels[i], predicted[i], average=mean),
        "f1_macro": lambda i: metrics.f1_score(labels[i], predicted[i], average="macro"),
        "roc_auc": lambda i: metrics.roc_auc_score(truth[i], scores[i]),
        "average_precision": lambda i: metrics.average_precision_score(truth[i], scores[i]),
    }
    for name, peer in peers.items():
        expected = [peer(folds == fold) for fold in range(3)]
        np.testing.assert_allclose(fold_scores(name, scores[None], labels, folds)[0], expected)


def test_folds_are_stratified_and_keep_groups_together(rng):
    labels = np.repeat([0, 1], [90, 10])
    folds = assign_folds(5, labels, None, rng)
    assert np.bincount(folds[labels == 1]).tolist() == [2] * 5
    assert np.bincount(folds).tolist() == [20] * 5
    groups = rng.integers(25, size=100)
    folds = assign_folds(5, labels, groups, rng)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    assert set(folds) == set(range(5))


def test_calibration_finds_a_known_sigmoid(rng):
    scores = rng.normal(size=(50_000, 1))
    labels = (rng.random(50_000) < 1 / (1 + np.exp(-(2 * scores[:, 0] - 1)))).astype(np.int64)
    fitted = calibrate(scores, labels)
    np.testing.assert_allclose(fitted.slopes + fitted.offsets, [2, -1], atol=0.06)


def test_useless_scores_calibrate_to_the_class_share():
    labels = np.repeat([0, 1], [300, 100])
    backwards = -1.0 * labels[:, None]
    np.testing.assert_allclose(
        calibrate(backwards, labels).probabilities(backwards)[:, 1], 0.25, atol=0.01
    )


def test_threads_give_blas_its_limit_back_even_after_an_error():
    before = threadpool_info()
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda divisor: 1 / divisor, [1, 0, 2])
    assert threadpool_info() == before


@pytest.mark.parametrize("direct", [True, False])
def test_blas_and_its_fallback_agree_with_numpy(rng, monkeypatch, direct):
    assert blas._routine("cython_blas", "no_such_routine", 1) is None
    if not direct:
        for name in ("_dsyrk", "_dtrsv", "_dpotrf"):
            monkeypatch.setattr(blas, name, None)
    rows = rng.normal(size=(12, 4))
    grams = np.array([50 * np.eye(4)] * 2)
    first, second, removed = rows[:5], rows[5:9], rows[9:]
    expected = grams + np.array([first.T @ first, second.T @ second - removed.T @ removed])
    blas.update_grams(grams, rows, [5, 4, 0, 3])
    np.testing.assert_allclose(np.triu(grams), np.triu(expected))
    targets = rng.normal(size=(2, 4))
    solutions = np.linalg.solve(expected, targets[..., None])[..., 0]
    blas.solve_positive(grams, targets)
    np.testing.assert_allclose(targets, solutions)
    with pytest.raises(np.linalg.LinAlgError):
        blas.solve_positive(-np.eye(3)[None], np.ones((1, 3)))
