"""A fitted estimator of each kind, and the answers by which its pickle is judged."""

import numpy as np
import pandas as pd
from sklearn.svm import SVC

import veilml

_STEPS = np.arange(120.0)
X = np.column_stack([np.sin(_STEPS), np.cos(3 * _STEPS), np.sin(7 * _STEPS + 1)]).round(3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
TWO = np.where(X[:, 0] + X[:, 1] ** 2 > 0.4, "ill", "well")
THREE = np.digitize(X[:, 0] + 0.5 * X[:, 2], [-0.4, 0.4])
PEOPLE = pd.DataFrame(
    {"age": 20 + _STEPS % 50, "ward": np.resize(["a", "b", "c"], 120), "x": X[:, 0]}
)
WORDS = [["cough", "fever"], ["cough"], ["rash"], ["rash", "itch"], ["fever"], ["itch"]]
SCHEMA_FREE = {"bounds": (-1, 1), "classes": ["ill", "well"]}


def fit_all():
    """By name: a fitted estimator, and the name of the input that it takes."""
    holders = [(X[at::3], TWO[at::3]) for at in range(3)]
    small = {"C": [1, 10], "gamma": [0.3], "n_landmarks": 12, "random_state": 0}
    boost = {"rounds": 15, "n_queries": 60, "random_state": 0}
    noise = veilml.Randomizer("add", "uniform(-0.3, 0.3)", bounds=(-1, 1))
    ill = ["ill", "ill", "well", "well", "ill", "well"]
    on_arrays = {
        "outsourced_geometric": veilml.OutsourcedSVC(method="geometric", **small).fit(X, THREE),
        "outsourced_linear": veilml.OutsourcedSVC("linear", C=[1]).fit(X, TWO),
        "boost_linear": veilml.PerturBoostClassifier(**boost).fit(X, TWO),
        "boost_stump": veilml.PerturBoostClassifier("stump", **boost).fit(X, THREE),
        "taylor_cells": veilml.TaylorSVC(cells=2, gamma=1.0, random_state=0).fit(X, TWO),
        "taylor_columns": veilml.TaylorSVC(max_columns=5).fit(X, THREE),
        "taylor_features": veilml.TaylorFeatures().fit(X),
        "converted": veilml.convert_svc(SVC(gamma=0.2).fit(X, TWO)),
        "converted_voting": veilml.convert_svc(SVC(gamma=0.2).fit(X, THREE)),
        "private": veilml.PrivateSVC(2.0, **SCHEMA_FREE).fit(X, TWO),
        "joint": veilml.JointSVC().fit(holders),
        "joint_private": veilml.JointSVC(epsilon=2.0, **SCHEMA_FREE).fit(holders),
        "knn_rows": veilml.PrivateKNN(3, "dh", bins=4).fit([(x[:8], y[:8]) for x, y in holders]),
        "knn_columns": veilml.PrivateKNN(3, split="columns").fit(
            [(X[:30, :1], TWO[:30]), (X[:30, 1:], None)]
        ),
        "perturber_noise": veilml.Perturber("noise").fit(X),
        "perturber_condensation": veilml.Perturber("condensation", group_size=3).fit(X),
        "bayes": veilml.ReconstructedNB(noise, bins=8).fit(noise.randomize(X), TWO),
    }
    on_frames = {
        "outsourced": veilml.OutsourcedSVC(probability=True, **small).fit(FRAME, TWO),
        "taylor": veilml.TaylorSVC(probability=True, random_state=0).fit(FRAME, TWO),
    }
    fitted = {name: (estimator, "array") for name, estimator in on_arrays.items()}
    fitted |= {name: (estimator, "frame") for name, estimator in on_frames.items()}
    fitted["knn_words"] = veilml.PrivateKNN(1, "dh").fit([(WORDS, ill)]), "words"
    for method in ("optimal", "mondrian"):
        recoding = veilml.anonymize(PEOPLE, ["age", "ward"], method=method).recoding
        fitted[f"encoder_{method}"] = veilml.GeneralizationEncoder(recoding).fit(PEOPLE), "people"
    return fitted


def answers(estimator, takes):
    rows = {"array": X[:4], "frame": FRAME[:4], "people": PEOPLE[:4], "words": WORDS[1:3]}[takes]
    if isinstance(estimator, veilml.Perturber):  # Its noise is fresh, so only the shape repeats.
        return {"shape": list(estimator.transform(X).shape)}
    methods = ("predict", "decision_function", "predict_proba", "transform")
    return {
        method: np.asarray(getattr(estimator, method)(rows)).tolist()
        for method in methods
        if hasattr(estimator, method)
    }
