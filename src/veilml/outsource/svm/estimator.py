"""The outsourced SVM as a scikit-learn classifier."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np

from veilml.core import defaults
from veilml.core.randomness import Seed
from veilml.models.estimator import ModelClassifier, search_results
from veilml.net.address import Provider
from veilml.outsource import methods
from veilml.outsource.base import Rows
from veilml.outsource.settings import SvmSettings
from veilml.outsource.training import Venue, train
from veilml.provider.methods.svm.messages import SvmResult


class OutsourcedSVC(ModelClassifier):
    """A kernel SVM whose whole parameter search runs on a provider, from masked rows.

    Masking is obfuscation, not encryption: a provider that knows a few true rows can reconstruct
    the table. Read `guarantee_`. By default it learns an encoding of the features, and climbs to
    the best C, gamma and number of landmarks. A given `C`, `gamma`, `kernel`, `noise` or
    `releasable` means a full grid search on the plain features, which expects all-numeric input to
    be scaled, like SVC. A frame with text, categories or missing values is scaled for you.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly", "sigmoid"}, default="rbf"
        "rbf" is the Gaussian kernel.
    C, gamma : float or list of float, optional
        The values to search, all of them. In a grid search, LIBSVM's grid if not given.
    n_landmarks : int or "auto", default="auto"
        The number of landmarks. With "auto", cross-validation decides.
    landmarks : {"auto", "mixture", "normal", "uniform", "centers"}, default="auto"
        Draw them about each class's clusters, with the rows' mean and covariance, or over the
        rows' ranges. "auto" is "mixture", or "normal" in a grid search. "centers" takes centers of
        k-means, which are rows or nearly: the model then stores those, and cannot be released.
    noise : float, default=0.0
        The standard deviation of Gaussian noise added to each feature before masking.
    cv : int or splitter, default=5
        The number of folds, or a splitter that holds out each row once.
    provider : str or Provider, optional
        Where to train. On this machine if not given. The token comes from VEILML_TOKEN.
    random_state : int, optional
        Steers folds and landmarks, never the mask or the noise. Keep it secret.
    degree : int, default=3
        The degree of the "poly" kernel.
    coef0 : float, optional
        The kernel's constant. If not given, 1 for "poly" and 0 for "sigmoid".
    class_weight : dict or "balanced", optional
        A factor on C for each class.
    scoring : str, optional
        What the search maximizes: "accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc",
        "average_precision" or "neg_log_loss". If not given, the scores are accuracies, and the
        held-out loss chooses; in a grid search, the accuracy does.
    probability : bool, default=False
        Offer `predict_proba`, calibrated on the held-out scores.
    threshold : float, optional
        With two classes, the probability from which ``classes_[1]`` is predicted.
    releasable : bool, default=False
        Keep gamma at most 1 / n_features, where `convert_svc` is accurate.
    memory_mb : int, default=2048
        Without a provider, the cap on kernel values and Newton matrices.
    scheduler : str, optional
        Without a provider, the address of a Dask scheduler to work on.
    method : {"svm", "geometric"}, default="svm"
        A random linear mask, or a rotation and a translation. `train_outsourced` gives the second
        a `noise` of 0.05; here, pass it yourself.
    schema : Schema or path, optional
        How to encode a frame's columns. If not given, one is learned where the frame needs it.
    tuning : {"auto", "grid"}, default="auto"
        "grid" is the method of Lin (2011): the squared hinge on the plain features, over a grid.
    seconds : float, optional
        A time budget for the search, which then returns the best model so far.

    Attributes
    ----------
    best_params_, best_score_, best_index_, cv_results_
        As in GridSearchCV.
    n_landmarks_ : int
        The number of landmarks in the model.
    guarantee_ : Guarantee
        What the provider can learn.
    model_ : Model
        The result as plain data, which `veilml.save` writes.
    """

    # Estimators that were pickled before they took these arguments read these defaults.
    tuning = "grid"
    seconds: float | None = None
    _keeps_missing = True

    def __init__(
        self,
        kernel: str = defaults.SVM_KERNEL,
        C: Any = None,
        gamma: Any = None,
        n_landmarks: int | str = "auto",
        landmarks: str = defaults.LANDMARKS,
        noise: float = 0.0,
        cv: Any = defaults.CV,
        provider: str | Provider | None = None,
        random_state: Seed = None,
        *,
        degree: int = defaults.POLY_DEGREE,
        coef0: float | None = None,
        class_weight: Any = None,
        scoring: str | None = None,
        probability: bool = False,
        threshold: float | None = None,
        releasable: bool = False,
        memory_mb: int = defaults.MEMORY_MB,
        scheduler: str | None = None,
        method: str = defaults.OUTSOURCE_METHOD,
        schema: Any = None,
        tuning: str = defaults.TUNING,
        seconds: float | None = None,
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
        self.schema = schema
        self.tuning = tuning
        self.seconds = seconds

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Mask the rows, have the job solved, and unmask the result.

        Parameters
        ----------
        X : array, sparse matrix, or pandas or polars DataFrame
            The training rows.
        y : array-like of shape (n_rows,)
            Their classes.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's loss, and counts in cross-validated scores and calibration.
            A row of weight 0 is left out. The provider sees the weights.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value, such as one person's, share a fold.

        Returns
        -------
        self
        """
        settings = SvmSettings(
            **{field.name: getattr(self, field.name) for field in fields(SvmSettings)}
        )
        venue = Venue.of(self.provider, self.memory_mb, self.scheduler)
        data = self._weighted_training_data(X, y, sample_weight, groups, self.cv)
        settings = replace(settings, cv=data.cv)
        rows = Rows(data.features, data.labels, data.interface, data.groups, data.weights)
        self.model_, (result,) = train(methods.load(self.method), rows, settings, venue)
        assert isinstance(result, SvmResult)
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
