"""diffprivlib's classifiers, for private_accuracy.py. Runs in an environment of its own."""

import json
import sys
import warnings

import numpy as np
from diffprivlib import models


def candidates(epsilon, width):
    bounds = (-np.ones(width), np.ones(width))
    for C in (0.01, 0.1, 1, 10):
        yield models.LogisticRegression(epsilon=epsilon, data_norm=width**0.5, C=C)
    yield models.GaussianNB(epsilon=epsilon, bounds=bounds)
    yield models.RandomForestClassifier(epsilon=epsilon, bounds=bounds, classes=[0, 1])


def main():
    warnings.simplefilter("ignore")
    given = np.load(sys.argv[1])
    X, y, best = given["X"], given["y"], []
    for epsilon in given["epsilons"]:
        scores = [
            [
                model.fit(X[train], y[train]).score(X[test], y[test])
                for model in candidates(float(epsilon), X.shape[1])
            ]
            for train, test in zip(given["trains"], given["tests"], strict=True)
        ]
        best.append(np.mean(scores, axis=0).max())  # Picked on the test rows, in its favour.
    print(json.dumps(best))


if __name__ == "__main__":
    main()
