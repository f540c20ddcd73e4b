import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from veilml import Perturber, VeilError, anonymize
from veilml.core.randomness import Entropy
from veilml.publish.perturbation.condensation import _redraw, find_groups

METHODS = ["geometric", "rotation", "projection", "noise", "condensation"]


def expected_failures(perturber):
    fresh = {"check_fit_idempotent": "Each fit draws anew."}
    return fresh | {"check_estimators_pickle": "A key is never pickled, and noise is fresh."}


@parametrize_with_checks(
    [Perturber(each, group_size=3 if each == "condensation" else None) for each in METHODS],
    expected_failed_checks=expected_failures,
    xfail_strict=False,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def X(rng):
    return rng.normal(size=(3000, 4)) @ rng.normal(size=(4, 4)) * [1, 10, 100, 1000] + 50


@pytest.mark.parametrize("method", METHODS)
def test_no_value_goes_out_as_it_was_and_no_fit_repeats(method, X):
    first, second = (Perturber(method).fit_transform(X) for _ in range(2))
    assert (
        not np.isin(first, [X, scale(X)]).any() and not np.isclose(first, second).all(axis=1).any()
    )


def test_rotation_keeps_distances_and_geometric_adds_a_shift_and_noise(X):
    rotated = Perturber("rotation").fit_transform(X[:200])
    assert np.allclose(pdist(rotated), pdist(scale(X[:200]))) and np.allclose(
        rotated.mean(axis=0), 0
    )
    fitted = Perturber(noise=0.2).fit(X)
    assert np.std(fitted.transform(X) - fitted.transform(X)) == pytest.approx(
        0.2 * 2**0.5, rel=0.05
    )
    assert np.linalg.norm(fitted.transform(X).mean(axis=0)) > 0.05


def test_a_projection_has_orthogonal_rows_of_the_papers_length(X):
    fitted = Perturber("projection", n_components=3).fit(pd.DataFrame(X, columns=list("abcd")))
    matrix = fitted.perturbation_.motion.matrix
    assert np.allclose(matrix @ matrix.T, np.eye(3) * 4 / 3)
    assert list(fitted.get_feature_names_out()) == [f"projection_{n}" for n in (1, 2, 3)]
    assert fitted.guarantee_.kind == "obfuscation" and "a, b, c, d" in fitted.guarantee_.hides[0]


def test_additive_noise_is_in_each_columns_units(X):
    noise = Perturber("noise", noise=0.3).fit_transform(X) - X
    assert noise.std(axis=0) == pytest.approx(0.3 * X.std(axis=0), rel=0.1)


def test_condensation_redraws_groups_of_neighbors_with_their_moments(X):
    points, entropy = scale(X), Entropy()
    groups = list(find_groups(points, 7, entropy))
    assert sorted(np.concatenate(groups)) == list(range(3000))
    assert min(map(len, groups)) == 7 and max(map(len, groups)) < 14
    assert np.mean([points[group].var(axis=0) for group in groups]) < 0.15
    for size in (3, 7):
        (drawn,) = _redraw(X[None, :size], entropy)
        assert np.allclose(drawn.mean(axis=0), X[:size].mean(axis=0))
        assert np.allclose(np.cov(drawn.T), np.cov(X[:size].T))
    assert np.allclose(np.cov(Perturber("condensation").fit_transform(X).T), np.cov(X.T))


def test_a_key_stays_out_of_pickles_and_logs(X):
    result = anonymize(pd.DataFrame(X), perturb=[0, 1])
    for holder in (Perturber().fit(X), result):
        with pytest.raises(TypeError, match="key"):
            pickle.dumps(holder)
    assert "<TableKey: secret>" in repr(result.key)
    assert pickle.loads(pickle.dumps(Perturber("noise").fit(X))).transform(X).shape == X.shape


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "shuffle"}, "must be one of"),
        ({"noise": -1}, "from 0 up"),
        ({"method": "noise", "noise": 0}, "as they are"),
        ({"method": "projection", "n_components": 5}, "from 1 to 4"),
        ({"method": "condensation", "group_size": 2}, "from 3"),
        ({"method": "condensation", "group_size": 5000}, "that many rows"),
    ],
)
def test_bad_options_are_named(options, words, X):
    with pytest.raises(VeilError, match=words):
        Perturber(**options).fit_transform(X)
