"""The outsourced SVM as a scikit-learn classifier."""

from dataclasses import fields
from numbers import Integral
from typing import Any, Self

import numpy as np

from veilml.core import defaults
from veilml.core.errors import VeilError
from veilml.core.randomness import Seed
from veilml.models.estimator import ModelClassifier, search_results
from veilml.net.address import Provider
from veilml.outsource.remote import solve_once
from veilml.outsource.settings import SvmSettings
from veilml.outsource.svm.masking import mask, unmask, warn_of_weak_seed
from veilml.provider.client import connect
from veilml.provider.methods.svm.messages import SvmResult
from veilml.provider.methods.svm.trainer import solve


class OutsourcedSVC(ModelClassifier):
    """A kernel SVM whose whole parameter search runs on a provider, from masked rows.

    Masking is obfuscation, not encryption: a provider who knows a few true rows can recover the
    table. Read `guarantee_`. Like SVC, this expects scaled features.

    Parameters
    ----------
    kernel : "rbf", "linear", "poly" or "sigmoid"
    C, gamma : a number, a list, or None for LIBSVM's grid
    n_landmarks : a count, or "auto" to let cross-validation decide
    landmarks : "normal" (the rows' mean and covariance) or "uniform" (their ranges)
    noise : the standard deviation of Gaussian noise added to each feature before masking
    cv : a number of folds, or a splitter that holds out each row once
    provider : a URL or a `veilml.Provider`; None for the embedded one. The token is VEILML_TOKEN.
    random_state : steers folds and landmarks, never the mask or the noise. Keep it secret.
    degree, coef0 : as in SVC, except that coef0 defaults to 1 for "poly"
    class_weight : None, "balanced", or a dict from class to weight
    scoring : "accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc" or "average_precision"
    probability : whether to offer `predict_proba`, calibrated on the held-out scores
    threshold : with two classes, the probability from which `classes_[1]` is predicted
    releasable : keep gamma at most 1 / n_features, where `convert_svc` is accurate
    memory_mb : the embedded provider's cap on kernel values and Newton matrices
    scheduler : the address of a Dask scheduler, for the embedded provider to work on
    method : "svm" for a random linear mask, or "geometric" for a rotation and a translation. The
        command gives the second a `noise` of 0.05; here, pass it yourself.

    Attributes
    ----------
    best_params_, best_score_, best_index_, cv_results_ : as in GridSearchCV
    n_landmarks_ : the number of landmarks in the model
    guarantee_ : what the provider can learn
    model_ : the result as plain data, which `veilml.save` writes
    """

    def __init__(
        self,
        kernel: str = "rbf",
        C: Any = None,
        gamma: Any = None,
        n_landmarks: int | str = "auto",
        landmarks: str = "normal",
        noise: float = 0.0,
        cv: Any = 5,
        provider: str | Provider | None = None,
        random_state: Seed = None,
        *,
        degree: int = 3,
        coef0: float | None = None,
        class_weight: Any = None,
        scoring: str = "accuracy",
        probability: bool = False,
        threshold: float | None = None,
        releasable: bool = False,
        memory_mb: int = defaults.MEMORY_MB,
        scheduler: str | None = None,
        method: str = "svm",
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.n_landmarks = n_landmarks
        self.landmarks = landmarks
        self.noise = noise
        self.cv = cv
        self.provider = provider
        self.random_state = random_state
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight
        self.scoring = scoring
        self.probability = probability
        self.threshold = threshold
        self.releasable = releasable
        self.memory_mb = memory_mb
        self.scheduler = scheduler
        self.method = method

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Rows with the same value in `groups`, such as one person's, share a fold."""
        settings = SvmSettings(
            **{field.name: getattr(self, field.name) for field in fields(SvmSettings)}
        )
        memory_mb: object = self.memory_mb
        if not isinstance(memory_mb, Integral):
            raise VeilError(f"memory_mb must be a whole number, not {memory_mb!r}.")
        if self.provider is not None and self.scheduler is not None:
            raise VeilError("Pass provider or scheduler, not both: a provider has its own cluster.")
        rows, labels, interface = self._training_data(X, y)
        job, key = mask(rows, labels, interface, settings, groups)
        if self.provider is not None or self.scheduler is not None:
            warn_of_weak_seed(self.random_state)
        if self.provider is None:
            result = solve(job, int(memory_mb), self.scheduler)
        else:
            with connect(Provider.of(self.provider)) as remote:
                result = solve_once(remote, job)
        assert isinstance(result, SvmResult)
        # The key is not kept: an estimator gets pickled, and the model has no use for the mask.
        self.model_ = unmask(result, key)
        cells = result.outcome.cells
        names = ("C",) if self.kernel == "linear" else ("C", "gamma")
        params = [{name: getattr(cell, name) for name in names} for cell in cells]
        self.cv_results_ = search_results(params, np.array([cell.scores for cell in cells]))
        self.cv_results_["n_landmarks"] = np.array([cell.n_landmarks for cell in cells])
        self.best_index_ = result.outcome.best
        self.best_params_ = params[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.n_landmarks_ = cells[self.best_index_].n_landmarks
        return self
