import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import veilml
from veilml import LeakWarning, TaylorSVC, VeilError, VeilWarning

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")


def draw(rng, rows, n_classes, shift=0.0):
    X = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)), columns=["a", "b", "c"])
    odds = 3 * X.to_numpy()[:, :n_classes]
    odds[:, 1] += shift
    y = (rng.random((rows, 1)) > softmax(odds, axis=1).cumsum(axis=1)).sum(axis=1)
    return X, y


def private(X, y):
    return veilml.PrivateSVC(epsilon=20, bounds=(-1, 1), classes=np.unique(y)).fit(X, y)


def naive_bayes(X, y):
    randomizer = veilml.Randomizer("add", "norm(0, 0.05)")
    return veilml.ReconstructedNB(randomizer).fit(X, y)


MAKERS = {
    "taylor": lambda X, y: TaylorSVC(C=1, gamma=0.1).fit(X, y),
    "private": private,
    "converted": lambda X, y: veilml.convert_svc(SVC(gamma=0.1).fit(X, y)),
    "outsourced": lambda X, y: veilml.OutsourcedSVC(random_state=0).fit(X, y),
    "boosted": lambda X, y: veilml.PerturBoostClassifier(random_state=0).fit(X, y),
    "naive Bayes": naive_bayes,
    "pipeline": lambda X, y: make_pipeline(StandardScaler(), TaylorSVC(C=1, gamma=0.05)).fit(X, y),
}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", MAKERS)
def test_any_model_gets_probabilities_that_its_labels_follow(folder, rng, kind, n_classes):
    source = MAKERS[kind](*draw(rng, 300, n_classes))
    X, y = draw(rng, 600, n_classes, shift=-1.5)
    veilml.calibrate(source, X.assign(y=y), label="y", output="model.veil")
    model = veilml.load("model.veil")
    X_new, y_new = draw(rng, 2000, n_classes, shift=-1.5)
    probabilities = model.predict_proba(X_new)
    assert (model.predict(X_new) == probabilities.argmax(axis=1)).all()
    peer = CalibratedClassifierCV(FrozenEstimator(source)).fit(X, y).predict_proba(X_new)
    assert log_loss(y_new, probabilities) < log_loss(y_new, peer) + 0.03
    assert sum("calibration rows" in text for text in model.guarantee.reveals) == 1


def test_a_private_models_bound_does_not_cover_the_rows(rng):
    source = private(*draw(rng, 300, 2)).model_
    X, y = draw(rng, 100, 2)
    with pytest.warns(LeakWarning, match="does not cover the calibration rows"):
        model = veilml.calibrate(source, X.assign(y=y), label="y")
    assert "if they are training rows, the bound no longer holds" in model.guarantee.assumes[0]
    assert model.guarantee.epsilon == source.guarantee.epsilon
    assert source.calibration is None and "calibration" not in str(source.guarantee)
    assert veilml.calibrate(model, X.assign(y=y), label="y").guarantee == model.guarantee


@pytest.fixture
def model(folder, patients):
    fitted = TaylorSVC(C=1, gamma=0.1).fit(patients.drop(columns="outcome"), patients.outcome)
    veilml.save(fitted, "model.veil")
    return fitted.model_


def test_the_command_and_the_function_agree(cli, model, patients):
    line = "calibrate model.veil patients.csv -o new.veil --threshold 0.2 --missing NA --json"
    assert json.loads(cli(line).stdout)["threshold"] == 0.2
    saved = veilml.load("new.veil")
    assert saved.calibration == veilml.calibrate(model, "patients.csv", threshold=0.2).calibration
    assert saved.interface.missing == model.interface.missing
    is_flagged = saved.predict(patients) == "relapsed"
    assert (is_flagged == (saved.predict_proba(patients)[:, 1] > 0.2)).all()
    assert veilml.calibrate(saved, patients).threshold == 0.2


def test_class_weights_are_kept(rng):
    X, y = draw(rng, 300, 3)
    first = veilml.calibrate(MAKERS["taylor"](X, y), X.assign(y=y), label="y")
    weighted = replace(first, probability_weights=(1.0, 5.0, 1.0))
    model = veilml.calibrate(weighted, X.assign(y=y), label="y")
    assert (model.predict(X) == (model.predict_proba(X) * [1, 5, 1]).argmax(axis=1)).all()


def test_bad_requests_are_refused(refused, model, patients):
    patients.head(19).to_csv("few.csv", index=False)
    patients[patients.outcome == "cured"].to_csv("cured.csv", index=False)
    assert "19 labeled row(s), which is too few" in refused("calibrate model.veil few.csv -o new")
    assert "no row of the class(es) 'relapsed'" in refused("calibrate model.veil cured.csv -o new")
    assert "overwritten" in refused("calibrate model.veil patients.csv -o patients.csv")
    assert "--threshold" in refused("calibrate model.veil patients.csv -o new --threshold 2")
    with pytest.raises(VeilError, match="not one of the classes"):
        veilml.calibrate(model, patients.replace("cured", "well"))


def test_doubtful_results_get_a_warning(rng):
    model = MAKERS["taylor"](*draw(rng, 300, 2))
    X, y = draw(rng, 2000, 2)
    for labels, words in (
        (1 - y, "no better than guessing"),
        (y * (rng.random(2000) < 0.1), "predicts '1' for 0 of these rows.*`threshold=P`"),
        (y * (y.cumsum() < 5), "fewer than 10 rows of the class"),
    ):
        with pytest.warns(VeilWarning) as caught:
            veilml.calibrate(model, X.assign(y=labels), label="y")
        assert pd.Series([str(warning.message) for warning in caught]).str.contains(words).any()
