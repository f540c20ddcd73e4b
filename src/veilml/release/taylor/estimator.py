"""The Taylor-feature SVM as a scikit-learn classifier."""

from dataclasses import fields
from typing import Any, Self

import numpy as np

from veilml.core import defaults
from veilml.core.randomness import Seed
from veilml.models.estimator import ModelClassifier, search_results
from veilml.release.taylor.training import TaylorSettings, train


class TaylorSVC(ModelClassifier):
    """A linear SVM on Taylor features: close to a Gaussian SVM, fast, and without stored rows.

    The loss is the squared hinge, as in LinearSVC. Storing no rows proves nothing: read
    `guarantee_`, and heed a LeakWarning. Like SVC, this expects scaled features.

    Parameters
    ----------
    degree : the highest degree of a feature
    gamma : a number, or "auto" for 1 / n_features (with `cells`, a value that suits their size)
    C : a number
        A list, or None for LIBSVM's grid, in `C` or `gamma` asks for a cross-validated search.
    class_weight : None, "balanced", or a dict from class to weight
    cv : a number of folds, or a splitter that holds out each row once
    scoring : "accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc" or "average_precision"
    max_columns : keep this many columns, those with the highest F-score
    cells : fit an expansion in each of up to this many k-means cells, for a large gamma
    min_cell_rows : the fewest rows in a cell. Small cells leak more.
    probability : whether to offer `predict_proba`, calibrated by cross-validation
    threshold : with two classes, the probability from which `classes_[1]` is predicted
    random_state : steers folds and cells

    Attributes
    ----------
    gamma_ : the number in use
    columns_ : the indices of the columns in use
    best_params_, best_score_, best_index_, cv_results_ : after cross-validation, as in GridSearchCV
    guarantee_ : what the model tells whoever gets it
    model_ : the result as plain data, which `veilml.save` writes
    """

    def __init__(
        self,
        degree: int = 2,
        gamma: Any = "auto",
        C: Any = 1.0,
        *,
        class_weight: Any = None,
        cv: Any = 5,
        scoring: str = "accuracy",
        max_columns: int | None = None,
        cells: int | None = None,
        min_cell_rows: int = defaults.MIN_CELL_ROWS,
        probability: bool = False,
        threshold: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self.degree = degree
        self.gamma = gamma
        self.C = C
        self.class_weight = class_weight
        self.cv = cv
        self.scoring = scoring
        self.max_columns = max_columns
        self.cells = cells
        self.min_cell_rows = min_cell_rows
        self.probability = probability
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Rows with the same value in `groups`, such as one person's, share a fold."""
        settings = TaylorSettings(
            **{field.name: getattr(self, field.name) for field in fields(TaylorSettings)}
        )
        rows, labels, interface = self._training_data(X, y)
        self.model_, trials = train(rows, labels, interface, settings, groups)
        scorer: Any = self.model_.scorer
        self.gamma_ = scorer.gamma
        self.columns_ = np.arange(rows.shape[1]) if scorer.columns is None else scorer.columns
        for stale in ("cv_results_", "best_params_", "best_score_", "best_index_"):
            self.__dict__.pop(stale, None)
        if chosen := self.model_.selection:
            params = [{"C": C, "gamma": trial.gamma} for trial in trials for C in trial.Cs]
            self.cv_results_ = search_results(params, np.vstack([t.ranking.scores for t in trials]))
            self.best_params_ = {"C": chosen.C, "gamma": self.gamma_}
            self.best_index_, self.best_score_ = params.index(self.best_params_), chosen.score
        return self
