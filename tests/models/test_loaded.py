"""A loaded model in scikit-learn's tools, and the results of using one."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import veilml
from veilml import OutsourcedSVC, PrivateSVC, TaylorSVC, VeilError

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")


@pytest.fixture(params=[False, True], ids=["scores", "probabilities"])
def pair(request, folder, patients):
    """An estimator and the model that was loaded from its file, with their rows."""
    X, y = patients.drop(columns="outcome").astype({"age": float}), patients.outcome
    fitted = TaylorSVC(probability=request.param, random_state=0).fit(X, y)
    veilml.save(fitted, "model.veil")
    return fitted, veilml.load("model.veil"), X, y


def test_scikit_learn_gets_the_estimators_results_from_its_file(pair):
    *classifiers, X, y = pair

    def results(classifier):
        names = ["accuracy", "f1_macro", "roc_auc"]
        names += ["neg_log_loss"] if hasattr(classifier, "predict_proba") else []
        calibrated = CalibratedClassifierCV(FrozenEstimator(classifier)).fit(X, y)
        axes = Figure().subplots()
        return [
            [metrics.get_scorer(name)(classifier, X, y) for name in names],
            permutation_importance(classifier, X, y, n_repeats=2, random_state=0).importances,
            partial_dependence(classifier, X, ["age"], grid_resolution=3).average,
            partial_dependence(classifier, X, ["ward"], categorical_features=["ward"]).average,
            metrics.RocCurveDisplay.from_estimator(classifier, X, y, ax=axes).roc_auc,
            calibrated.predict_proba(X),
        ]

    for expected, found in zip(*map(results, classifiers), strict=True):
        np.testing.assert_allclose(found, expected)


def test_a_model_refuses_to_be_fitted_and_names_the_fix(pair):
    _, model, X, y = pair
    for ensemble in (True, False):
        with pytest.raises(VeilError, match="FrozenEstimator"):
            CalibratedClassifierCV(model, ensemble=ensemble).fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.filterwarnings("ignore:'k' .2. greater than or equal to 'n_classes'")
def test_classes_out_of_order_get_a_warning_and_a_sorted_view(n_classes):
    X, y = (part[: 50 * n_classes] for part in load_iris(return_X_y=True))
    names = np.array(["z", "a", "m"][:n_classes])
    model = TaylorSVC(gamma=0.05, probability=True, random_state=0).fit(X, y).model_
    model = replace(model, interface=replace(model.interface, classes=tuple(names.tolist())))
    for name in ("roc_auc" if n_classes == 2 else "roc_auc_ovr", "top_k_accuracy"):
        scorer = metrics.get_scorer(name)
        with pytest.warns(veilml.VeilWarning, match="with_sorted_classes"):
            scorer(model, X, names[y])
        assert scorer(model.with_sorted_classes(), X, names[y]) > 0.95


def test_a_model_without_probabilities_says_why(cancer):
    model = TaylorSVC().fit(cancer[0], cancer[2]).model_
    with pytest.raises(VeilError, match="no probabilities"):
        model.predict_proba(cancer[1])


@pytest.mark.parametrize(
    "settings",
    [{"kernel": "linear", "threshold": 0.3}, {"kernel": "poly", "degree": 1, "coef0": 2}],
)
def test_coefficients_give_a_linear_models_scores(cancer, settings):
    X, new, y, _ = cancer
    fitted = OutsourcedSVC(C=1, gamma=0.5, random_state=0, **settings).fit(X, y)
    for model in (fitted, fitted.model_):
        assert model.coef_.shape == (1, len(model.coef_names_))
        linear = new @ model.coef_[0] + model.intercept_
        np.testing.assert_allclose(linear, model.decision_function(new), atol=1e-8)


def test_a_converted_linear_svm_has_its_sources_coefficients():
    svc = SVC(kernel="linear").fit(*load_iris(return_X_y=True))
    converted = veilml.convert_svc(svc)
    np.testing.assert_allclose(converted.coef_, svc.coef_, atol=1e-9)
    np.testing.assert_allclose(converted.intercept_, svc.intercept_)


def test_only_a_flat_boundary_has_coefficients(cancer):
    X, new, y, _ = cancer
    private = PrivateSVC(5, bounds=(-2, 3), classes=[0, 1], degree=1).fit(X, y)
    scaling = private.model_.scorer.scaling  # It clips to limits that the noise has a part in.
    new = new.clip(*(scaling.limits - scaling.shift) / scaling.scale)
    ratios = private.decision_function(new) / (new @ private.coef_[0] + private.intercept_)
    assert (ratios > 0).all()
    for curved in (TaylorSVC(2), OutsourcedSVC(C=1, gamma=0.1)):
        assert not hasattr(curved, "coef_") and not hasattr(curved.fit(X, y), "coef_")


def test_a_model_of_numbers_and_booleans_reads_them_from_a_file(folder, rng):
    X = pd.DataFrame({"a": rng.normal(size=50), "b": rng.random(50) < 0.5})
    fitted = TaylorSVC().fit(X, X.b)
    X.to_csv("rows.csv", index=False)
    assert (
        veilml.predict(fitted, "rows.csv").table.prediction.tolist() == fitted.predict(X).tolist()
    )


def test_evaluate_agrees_with_scikit_learn(pair):
    fitted, _, X, y = pair
    found, predicted = veilml.evaluate("model.veil", X.assign(outcome=y)), fitted.predict(X)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, fitted.decision_function(X)))
    assert found.confusion_matrix == metrics.confusion_matrix(y, predicted).tolist()


def test_results_are_picklable_and_show_users_text_as_text(folder, patients):
    table = patients.replace("cured", "<b>cured")
    model = TaylorSVC().fit(table.drop(columns="outcome"), table.outcome).model_
    veilml.save(model, "model.veil")
    for result in (
        model,
        veilml.predict(model, table, keep="ward"),
        veilml.evaluate(model, table),
        veilml.inspect("model.veil"),
        veilml.export_onnx(model, "model.onnx"),
    ):
        html = pickle.loads(pickle.dumps(result))._repr_html_()
        assert "<table>" in html and "&lt;b&gt;cured" in html and "<b>" not in html
        assert len(repr(result)) < 80 and getattr(veilml, type(result).__name__) is type(result)


@pytest.mark.slow
def test_predict_starts_without_scikit_learn_or_onnx(folder, patients):
    rows = patients[["age"]]
    veilml.save(make_pipeline(StandardScaler(), TaylorSVC()).fit(rows, patients.outcome), "model")
    program = (
        "import sys; from veilml.cli.app import app\n"
        "app('predict model patients.csv -o out.csv'.split(), standalone_mode=False)\n"
        "assert not {'sklearn', 'onnx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert len(pd.read_csv("out.csv")) == len(patients)
