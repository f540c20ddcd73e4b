from math import factorial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import estimator_checks

from veilml import TaylorFeatures, VeilError
from veilml.learn.taylor import design as taylor_design
from veilml.learn.taylor.design import TaylorDesign
from veilml.learn.taylor.expansion import Expansion


def obvious_features(X, degree, gamma):
    powers = PolynomialFeatures(degree).fit(X).powers_
    norms = [np.prod([float(factorial(k)) for k in row]) ** -0.5 for row in powers]
    monomials = ((np.sqrt(2 * gamma) * X[:, None, :]) ** powers).prod(axis=2)
    return np.exp(-gamma * (X**2).sum(axis=1))[:, None] * monomials * norms


@estimator_checks.parametrize_with_checks([TaylorFeatures()])
def test_estimator_checks(estimator, check):
    check(estimator)


@given(st.integers(1, 7), st.integers(1, 5), st.floats(0, 1), st.integers(0, 99))
def test_dense_and_sparse_features_equal_the_formula(width, degree, density, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, width)) * (rng.random((20, width)) < density)
    expected, transformer = obvious_features(X, degree, 0.3), TaylorFeatures(degree, 0.3).fit(X)
    np.testing.assert_allclose(transformer.transform(X), expected, rtol=1e-12)
    sparse = transformer.transform(scipy.sparse.csr_matrix(X))
    assert sparse.nnz == np.count_nonzero(expected)
    np.testing.assert_allclose(sparse.toarray(), expected, rtol=1e-12)
    assert np.linalg.norm(expected, axis=1).max() <= 1 + 1e-12


def test_inner_products_tend_to_the_gaussian_kernel(rng):
    x, z = TaylorFeatures(12, 0.5).fit_transform([[0.5], [-0.5]])
    assert x @ z == pytest.approx(0.606531, abs=1e-6)
    X = rng.uniform(-1, 1, (30, 3))
    features = TaylorFeatures(18).fit_transform(X)
    np.testing.assert_allclose(features @ features.T, rbf_kernel(X, gamma=1 / 3), atol=1e-12)


def test_unsorted_and_repeated_sparse_entries_count_as_their_sum():
    X = scipy.sparse.csr_array(([1.0, 0.5, 0.25], [2, 0, 2], [0, 3]), shape=(1, 3))
    features = TaylorFeatures(3, 0.3).fit_transform(X).toarray()
    np.testing.assert_allclose(features, obvious_features(X.toarray(), 3, 0.3))


def test_names_are_those_of_polynomial_features(rng):
    frame = pd.DataFrame(rng.normal(size=(4, 3)), columns=["age", "mass", "dose"])
    output = TaylorFeatures(3).set_output(transform="pandas").fit_transform(frame)
    assert list(output) == list(PolynomialFeatures(3).fit(frame).get_feature_names_out())
    estimator_checks.check_transformer_get_feature_names_out_pandas("", TaylorFeatures())


def test_too_many_features_are_refused_with_the_degree_that_fits():
    with pytest.raises(VeilError, match=r"limit of 20,000,000\. Degree 3 would fit"):
        TaylorFeatures(5).fit(np.ones((2, 200)))


def shaped(rng, shape):
    if shape == "dense":
        return rng.uniform(-1, 1, (300, 5))
    if shape == "one-hot":  # Two large groups, a few strays, and a column that is never used.
        kinds = rng.choice(12, 400, p=[0.45, 0.45] + [0.01] * 10)
        return np.column_stack([rng.uniform(-1, 1, (400, 2)), np.eye(13)[kinds]])
    return rng.normal(size=(300, 25)) * (rng.random((300, 25)) < 0.08)


@pytest.mark.parametrize("held", [0, 1 << 30])
@pytest.mark.parametrize("as_input", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("shape", ["dense", "one-hot", "scattered"])
def test_products_equal_those_of_written_out_features(
    rng, monkeypatch, shape, degree, as_input, held
):
    monkeypatch.setattr(taylor_design, "HELD_BYTES", held)
    X, expansion = shaped(rng, shape), Expansion(degree, 0.4)
    every = obvious_features(X, degree, 0.4)
    weights, factors = rng.normal(size=(2, every.shape[1])), rng.normal(size=(2, len(X)))

    def same(ours, theirs):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)

    same(expansion.scores(as_input(X), weights), weights @ every.T)
    same(expansion.moments(as_input(X), factors), factors @ every)
    same(expansion.kernel(as_input(X)), every @ every.T)
    design = TaylorDesign(as_input(X), expansion)
    assert set(np.flatnonzero(every.any(axis=0))) <= set(design.used)
    full = np.column_stack([every[:, design.used], np.ones(len(X))])
    weights, rows = rng.normal(size=(2, design.width)), np.arange(0, len(X), 3)
    same(design.scores(weights), weights @ full.T)
    same(design.combine(factors), factors @ full)
    same(design.diagonal(factors[0]), factors[0] @ full**2)
    kept = factors[0].clip(0)
    same(design.multiplier(kept)(weights[0]), (kept * (full @ weights[0])) @ full)
    expected = (full[rows].T * factors[0, rows]) @ full[rows]
    grams, totals = np.zeros((1, *expected.shape)), np.zeros((1, design.width))
    design.accumulate(rows, factors[:1, rows], factors[1:, rows], grams, totals)
    same(np.triu(grams[0]), np.triu(expected))
    same(totals[0], factors[1, rows] @ full[rows])
    lower = [*range(design.leading_width(degree - 1) - 1), -1]
    same(design.leading_gram(rows, factors[0, rows], degree - 1), expected[np.ix_(lower, lower)])
