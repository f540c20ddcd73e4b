"""The Taylor-feature SVM as a scikit-learn classifier."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np

from veilml.core import defaults
from veilml.core.files import PathLike
from veilml.core.randomness import Seed
from veilml.models.estimator import ModelClassifier, search_results
from veilml.release.taylor.settings import TaylorSettings
from veilml.release.taylor.training import train
from veilml.tables.schema import Schema


class TaylorSVC(ModelClassifier):
    """A linear SVM on Taylor features: close to a Gaussian SVM, fast, and without stored rows.

    The loss is the squared hinge, as in LinearSVC. Storing no rows proves nothing: read
    `guarantee_`, and heed a LeakWarning. Like SVC, this expects numeric input to be scaled. A
    frame with text, categories or missing values is encoded and scaled by a schema; unless
    `gamma` is given, its number columns are then scaled by their spread, as in `veilml.train`.

    Parameters
    ----------
    degree : int, default=2
        The highest degree of a feature.
    gamma : float, "auto", list or None, default="auto"
        "auto" is 1 / n_features, or with `cells` a value that suits their size. A list, or None
        for LIBSVM's grid, is searched by cross-validation.
    C : float, list or None, default=1.0
        The weight of the loss. A list or None is searched, as for `gamma`.
    schema : Schema or path, optional
        How to encode a frame's columns. If not given, one is learned where it is needed.
    class_weight : "balanced" or dict, optional
        Make some classes count more.
    cv : int or splitter, default=5
        The folds. A splitter must hold out each row once.
    scoring : str or None, default="accuracy"
        What the search maximizes: "accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc",
        "average_precision" or "neg_log_loss". With None it minimizes the held-out loss, and
        reports the accuracy.
    max_columns : int, optional
        Keep this many features, those with the highest F-score.
    cells : int, optional
        Fit a local expansion in each of up to this many k-means clusters, for a large gamma.
    min_cell_rows : int, default=50
        The fewest rows in such a cluster. Small ones leak more.
    probability : bool, default=False
        Offer `predict_proba`, calibrated by cross-validation.
    threshold : float, optional
        With two classes, the probability from which ``classes_[1]`` is predicted.
    random_state : int, optional
        Steers folds and clusters.
    seconds : float, optional
        A time budget for the search, after which the best point so far is fitted.

    Attributes
    ----------
    gamma_ : float
        The value in use.
    columns_ : ndarray of int
        The indices of the features in use.
    best_params_, best_score_, best_index_, cv_results_
        After cross-validation, as in GridSearchCV.
    guarantee_ : Guarantee
        What the model discloses to whoever gets it.
    model_ : Model
        The result as plain data, which `veilml.save` writes.
    """

    # Estimators that were pickled before they took a budget read this default.
    seconds: float | None = None

    def __init__(
        self,
        degree: int = TaylorSettings.degree,
        gamma: Any = "auto",
        C: Any = TaylorSettings.C,
        *,
        schema: Schema | PathLike | None = None,
        class_weight: Any = None,
        cv: Any = TaylorSettings.cv,
        scoring: str | None = TaylorSettings.scoring,
        max_columns: int | None = None,
        cells: int | None = None,
        min_cell_rows: int = defaults.MIN_CELL_ROWS,
        probability: bool = False,
        threshold: float | None = None,
        random_state: Seed = None,
        seconds: float | None = None,
    ) -> None:
        self.degree = degree
        self.gamma = gamma
        self.C = C
        self.schema = schema
        self.class_weight = class_weight
        self.cv = cv
        self.scoring = scoring
        self.max_columns = max_columns
        self.cells = cells
        self.min_cell_rows = min_cell_rows
        self.probability = probability
        self.threshold = threshold
        self.random_state = random_state
        self.seconds = seconds

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Train, after a search if `C` or `gamma` asks for one.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            The rows.
        y : array of shape (n_rows,)
            The labels.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies each row's loss, and counts in cross-validated scores and calibration.
            A row of weight 0 is left out.
        groups : array of shape (n_rows,), optional
            Rows with the same value, such as one person's, stay in one fold.

        Returns
        -------
        TaylorSVC
            This estimator.
        """
        settings = TaylorSettings(
            **{field.name: getattr(self, field.name) for field in fields(TaylorSettings)}
        )
        data = self._weighted_training_data(X, y, sample_weight, groups, self.cv)
        settings = replace(settings, cv=data.cv)
        rows = data.features
        self.model_, trials = train(
            rows, data.labels, data.interface, settings, data.groups, data.weights
        )
        scorer: Any = self.model_.scorer
        self.gamma_ = scorer.gamma
        self.columns_ = np.arange(rows.shape[1]) if scorer.columns is None else scorer.columns
        for stale in ("cv_results_", "best_params_", "best_score_", "best_index_"):
            self.__dict__.pop(stale, None)
        if chosen := self.model_.selection:
            params = [{"C": C, "gamma": trial.gamma} for trial in trials for C in trial.Cs]
            self.cv_results_ = search_results(params, np.vstack([t.ranking.scores for t in trials]))
            self.best_params_ = {"C": chosen.C, "gamma": self.gamma_}
            self.best_index_ = params.index(self.best_params_)
            self.best_score_ = chosen.score
        return self
