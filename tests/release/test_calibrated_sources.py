"""convert_svc on scikit-learn's CalibratedClassifierCV."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import veilml

pytestmark = pytest.mark.filterwarnings("ignore::veilml.LeakWarning")


def blobs(n_classes=2):
    """The classes overlap and differ in size, so that calibration changes some labels."""
    X, y = make_blobs([150, 40, 60, 50][:n_classes], cluster_std=3.5, random_state=0)
    return pd.DataFrame(X, columns=["u", "v"]), np.array(list("abcd"))[y]


def calibrated(estimator, **options):
    return CalibratedClassifierCV(estimator, **{"ensemble": False, "cv": 3} | options)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("nesting", ["outside", "inside", "frozen"])
def test_probabilities_and_labels_are_the_sources(n_classes, nesting, tmp_path):
    X, y = blobs(n_classes)
    svc = SVC(gamma=0.05, class_weight="balanced")
    plain = make_pipeline(StandardScaler(), svc).fit(X, y)
    source = {
        "outside": make_pipeline(StandardScaler(), calibrated(svc)),
        "inside": calibrated(plain),
        "frozen": CalibratedClassifierCV(FrozenEstimator(plain)),
    }[nesting].fit(X, y)
    assert (source.predict(X) != plain.predict(X)).any()
    converted = veilml.convert_svc(source, 12, True, X, output=tmp_path / "model")
    assert converted.agreement_ == 1
    assert veilml.inspect(tmp_path / "model").version == (1 if n_classes == 2 else 2)
    for model in (converted, veilml.load(tmp_path / "model")):
        np.testing.assert_allclose(model.predict_proba(X), source.predict_proba(X), atol=1e-6)
        assert (model.predict(X) == source.predict(X)).all()
    veilml.export_onnx(converted, tmp_path / "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "onnx")
    (entry,) = session.get_inputs()
    labels, _, probabilities = session.run(None, {entry.name: X.to_numpy()})
    np.testing.assert_allclose(probabilities, source.predict_proba(X), atol=1e-6)
    assert (labels == source.predict(X)).all()


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (calibrated(SVC(), ensemble=True), "ensemble=False"),
        (calibrated(SVC(), method="isotonic"), "isotonic"),
        (calibrated(SVC(), method="temperature"), "temperature"),
        (calibrated(SVC(decision_function_shape="ovo")), "ovo"),
        (calibrated(LinearSVC()), "LinearSVC"),
        (calibrated(calibrated(SVC())), "inside another"),
    ],
)
def test_what_cannot_be_carried_over_is_refused_by_name(source, named):
    with pytest.raises(veilml.VeilError, match="not fitted"):
        veilml.convert_svc(source)
    with pytest.raises(veilml.VeilError, match=named):
        veilml.convert_svc(source.fit(*blobs(3)))
