import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
    minmax_scale,
)
from sklearn.svm import SVC, NuSVC

import veilml
from veilml import LeakError, LeakWarning, OutsourcedSVC, VeilError, VeilWarning, convert_svc

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
MODEL_A = (
    "svm_type c_svc / kernel_type rbf / gamma 0.5 / nr_class 2 / total_sv 2 / rho 0.25 / "
    "label 7 3 / nr_sv 1 1 / SV / 1 1:1 / -1 1:-1"
)


def exact(source, degree=16):
    return convert_svc(source, degree, accept_leak=True)


def table(n_classes=2, n_rows=200, width=3):
    shape = {"n_informative": 3, "n_redundant": 0, "n_classes": n_classes, "flip_y": 0.3}
    X, y = make_classification(n_rows, width, random_state=0, **shape)
    return minmax_scale(X, (-1, 1)), np.array(["oak", "ash", "yew", "elm"])[y]


def model_file(tmp_path, text):
    path = tmp_path / "svm.model"
    path.write_text(text.replace(" / ", "\n") + "\n")
    return path


def assert_same(ours, source, X):
    np.testing.assert_allclose(ours.decision_function(X), source.decision_function(X), atol=1e-6)
    assert (ours.predict(X) == source.predict(X)).all()


@pytest.mark.parametrize("as_input", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "source",
    [
        SVC(gamma=0.4, C=10),
        SVC(gamma="auto", break_ties=True),
        SVC(gamma="scale", decision_function_shape="ovo"),
        SVC(kernel="linear"),
        NuSVC(gamma=0.5, nu=0.8),
    ],
)
def test_a_high_degree_gives_the_sources_scores_and_votes(rng, source, n_classes, as_input):
    X, y = table(n_classes)
    source.fit(as_input(X), y)
    assert_same(exact(source, 30), source, as_input(rng.uniform(-1, 1, (2000, 3))))


def test_tied_votes_go_to_the_earliest_class(rng):
    source, X = SVC(gamma=0.4, C=10).fit(*table(4)), rng.uniform(-1, 1, (2000, 3))
    tied = source.classes_[source.decision_function(X).argmax(axis=1)] != source.predict(X)
    assert tied.any() and (exact(source).predict(X[tied]) == source.predict(X[tied])).all()


def test_positive_means_the_second_class_of_an_svc():
    converted = exact(SVC(gamma=0.5).fit([[-1], [1]], [0, 1]))
    assert converted.decision_function([[1]]) == pytest.approx([0.864665], abs=1e-6)
    assert converted.predict([[1]]) == [1]


@pytest.mark.parametrize(("X", "gamma"), [([0, 4], 0.25), ([0, 40], 0.0025), ([3, 3], 1.0)])
def test_gamma_scale_is_the_fitted_number(X, gamma):
    assert convert_svc(SVC().fit(np.c_[X], [0, 1])).gamma_ == pytest.approx(gamma)


def test_gamma_scale_is_not_the_support_vectors():
    X, y = load_iris(return_X_y=True)
    source = SVC(C=100).fit(X, y)
    assert abs(source.support_vectors_.var() / X.var() - 1) > 0.05
    assert convert_svc(source).gamma_ == pytest.approx(1 / (4 * X.var()), rel=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    "scalers",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False), "passthrough", MinMaxScaler((-1, 1))],
        [MinMaxScaler(clip=True), RobustScaler()],
        [MaxAbsScaler(clip=True)],
    ],
)
def test_scalers_are_folded_in(scalers, kernel, tmp_path):
    X, y = table(3)
    raw = pd.DataFrame(X * [1, 50, 0.01] + [0, 900, 3], columns=["a", "b", "c"])
    source = make_pipeline(*scalers, SVC(kernel=kernel, gamma=0.1)).fit(raw[:60], y[:60])
    converted = exact(source, 24)
    assert_same(converted, source, raw)
    assert "scalers" in str(converted.guarantee_)
    veilml.save(converted, tmp_path / "model")
    assert (
        veilml.load(tmp_path / "model").predict(raw[["c", "a", "b"]]) == source.predict(raw)
    ).all()


def test_searches_and_frozen_estimators_are_unwrapped():
    X, y = table()
    search = GridSearchCV(make_pipeline(MinMaxScaler(), SVC(gamma=1)), {"svc__C": [1, 9]}).fit(X, y)
    assert_same(exact(FrozenEstimator(search)), search, X)


def test_libsvm_models_keep_their_sign_and_have_no_width(tmp_path):
    converted = exact(model_file(tmp_path, MODEL_A))
    X = [[1, 0], [-1, 0], [0, 0], [1, 2]]
    assert converted.predict(X).tolist() == [7, 3, 3, 3]
    expected = [0.614665, -1.114665, -0.25, -0.132980]
    assert converted.decision_function(X) == pytest.approx(expected, abs=1e-6)
    assert exact(model_file(tmp_path, MODEL_A.replace("7 3", "3 7"))).predict([[1]]) == [3]


def test_libsvm_model_with_four_classes(rng, tmp_path):
    X, y = table(4)
    source = SVC(gamma=0.4).fit(X, np.unique(y, return_inverse=True)[1])
    lines = [
        "svm_type c_svc / kernel_type rbf / gamma 0.4 / nr_class 4 / label 9 2 5 -1",
        "rho " + " ".join(map(str, -source.intercept_)),
        "nr_sv " + " ".join(map(str, source.n_support_)) + " / SV",
    ]
    for coefficients, (a, b, c) in zip(source.dual_coef_.T, source.support_vectors_, strict=True):
        lines.append(" ".join(map(str, coefficients)) + f" 1:{a} 2:{b} 3:{c}")
    X = rng.uniform(-1, 1, (500, 3))
    expected = np.array([9, 2, 5, -1])[source.predict(X)]
    assert (exact(model_file(tmp_path, " / ".join(lines))).predict(X) == expected).all()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("c_svc", "epsilon_svr", "no classifier"),
        ("rbf", "polynomial", "Only the Gaussian"),
        (" / -1 1:-1", "", "truncated"),
        ("gamma 0.5 / ", "", "lacks the line 'gamma'"),
        ("rho 0.25", "rho nan", "damaged"),
        ("1:-1", "1:x", "line 11"),
    ],
)
def test_bad_libsvm_models_are_named(tmp_path, old, new, words):
    with pytest.raises(VeilError, match=words):
        convert_svc(model_file(tmp_path, MODEL_A.replace(old, new)))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_outsourced_models_convert_and_must_not_reach_the_provider(cancer, kernel):
    X, X_test, y, _ = cancer
    source = OutsourcedSVC(kernel, releasable=True, probability=True, random_state=0).fit(X, y)
    assert kernel == "linear" or source.cv_results_["param_gamma"].max() == 1 / 30
    converted = convert_svc(source, X=X_test)
    assert converted.agreement_ == np.mean(converted.predict(X_test) == source.predict(X_test))
    assert converted.agreement_ > 0.98
    assert np.abs(converted.predict_proba(X_test) - source.predict_proba(X_test)).mean() < 0.02
    assert "never reaches the provider" in converted.guarantee_.assumes[0]


def test_degree_follows_the_rule():
    source = SVC(gamma=0.1).fit(*table(n_rows=120, width=8))
    assert 37 <= len(source.support_) < 110  # Degree 3 has 165 weights, and degree 4 has 495.
    with warnings.catch_warnings(action="error"):
        assert convert_svc(source).degree_ == convert_svc(source, 3).degree_ == 3
    with pytest.raises(LeakError, match="Use degree 3"):
        convert_svc(source, 4)
    with pytest.warns(LeakWarning, match="recoverable"):
        assert convert_svc(source, 4, accept_leak=True).guarantee_.kind == "none"
    assert convert_svc(SVC().fit(*table(n_rows=2000))).degree_ == 5


def test_rule_binds_each_pair_and_counts_distinct_vectors():
    X, y = table(n_rows=600)
    apart = np.vstack([X, [[9, 9, 9]] * 200]), np.append(y, ["far"] * 200)
    source = SVC(gamma=0.01, C=100).fit(*apart)
    assert len(source.support_) > 300 and convert_svc(source).degree_ == 2
    copies = SVC(C=0.01).fit(np.tile(X[:8], (40, 1)), np.tile(y[:8], 40))
    assert len(copies.support_) > 100 and convert_svc(copies).degree_ == 2


def test_degree_two_on_a_wide_table_warns():
    with pytest.warns(LeakWarning, match="at degree 2"):
        assert convert_svc(SVC().fit(*table(n_rows=30, width=60))).degree_ == 2


@pytest.mark.parametrize("as_input", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("usual", [0, -1])
def test_a_category_is_rare_by_its_support_vectors_not_its_rows(as_input, usual):
    X, y = table()
    X[:, 0] += np.where(y == "oak", 1, -1)
    inside = SVC(gamma=0.01).fit(X, y).support_
    outside = np.setdiff1d(np.arange(200), inside)[:20]

    def convert(count):
        marks = np.where(np.isin(np.arange(200), [*inside[:count], *outside]), 1e-3 + usual, usual)
        convert_svc(SVC(gamma=0.01).fit(as_input(np.column_stack([X, marks])), y))

    with pytest.warns(LeakWarning, match="'x3'.*one or two"):
        convert(2)
    with warnings.catch_warnings(action="error"):
        convert(4)


def test_poor_agreement_names_the_mend():
    X, y = table(width=8)
    with pytest.warns(VeilWarning, match=r"Scale the features.*1/n = 0\.125"):
        assert convert_svc(SVC(gamma=3, C=10).fit(X, y), 2, X=X).agreement_ < 0.9


def test_the_result_holds_no_row_and_does_not_grow_with_them(tmp_path):
    sizes = []
    for n_rows in (200, 2000):
        X, y = table(n_rows=n_rows)
        source = SVC().fit(X, y)
        veilml.save(converted := convert_svc(source, 3), tmp_path / "model")
        stored = (tmp_path / "model").read_bytes() + pickle.dumps(converted)
        cells = [cell.tobytes() for cell in X[np.abs(X) < 0.99]]
        assert any(cell in pickle.dumps(source) for cell in cells)
        assert not any(cell in stored for cell in cells)
        sizes.append(len(stored))
    assert abs(sizes[1] - sizes[0]) < 50


def test_sources_that_cannot_be_converted_are_refused():
    X, y = table()
    line = np.c_[[0, 1, 4, 5, 8, 9]]
    cases = {
        "not fitted": SVC(),
        "Only the Gaussian": SVC(kernel="poly").fit(X, y),
        "PCA cannot be folded": make_pipeline(PCA(), SVC()).fit(X, y),
        "no weight": SVC().fit(line, list("aabbcc"), sample_weight=[0, 0, 1, 1, 1, 1]),
        "cannot be rebuilt": SVC(gamma=1).fit(X, y).set_params(gamma=2),
        "no support vectors to remove": veilml.TaylorSVC().fit(X, y),
        "This is a dict": {},
    }
    for words, source in cases.items():
        with pytest.raises(VeilError, match=words):
            convert_svc(source)


def test_a_libsvm_model_of_two_classes_keeps_its_probabilities(tmp_path):
    converted = exact(
        model_file(tmp_path, MODEL_A.replace("nr_sv", "probA -2 / probB 0.5 / nr_sv"))
    )
    of_first_label = 1 / (1 + np.exp(-2 * np.array([0.614665, -1.114665]) + 0.5))
    assert converted.classes_.tolist() == [3, 7]
    assert converted.predict_proba([[1], [-1]])[:, 1] == pytest.approx(of_first_label, abs=1e-6)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_probabilities_that_cannot_be_kept_get_a_note(tmp_path):
    three_classes = (
        "svm_type c_svc / kernel_type linear / nr_class 3 / rho 0 0 0 / label 1 2 3 / "
        "probA -1 -1 -1 / probB 0 0 0 / nr_sv 1 1 1 / SV / 1 1 1:1 / -1 1 1:2 / -1 -1 1:3"
    )
    for source in (model_file(tmp_path, three_classes), SVC(probability=True).fit(*table())):
        with pytest.warns(VeilWarning, match="probabilities are not kept"):
            assert not hasattr(convert_svc(source), "predict_proba")
