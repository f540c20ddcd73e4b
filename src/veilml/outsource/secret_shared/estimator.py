"""Training on secret shares as a scikit-learn classifier."""

from typing import Any, Self

from veilml.core.errors import VeilError
from veilml.core.randomness import Seed
from veilml.models.estimator import ModelClassifier
from veilml.outsource.base import Rows
from veilml.outsource.secret_shared.method import SHARES
from veilml.outsource.secret_shared.owner import SharesSettings
from veilml.outsource.secret_shared.split import Split, side_by_side, stacked
from veilml.outsource.training import Venue, train


class SecretSharedSVC(ModelClassifier):
    """A Gaussian-kernel SVM that three servers train and tune on secret shares of the rows.

    Each server learns only sizes, if all follow the protocol and no two collude. No cryptographer
    has reviewed the proof, and it does not cover what the model discloses. Read `guarantee_`. The
    features need no scaling, and a frame may have text, categories and missing values.

    Parameters
    ----------
    providers : list of three Provider, or path, optional
        Each with its own token, and the dealer last, or the file that lists them. If not given,
        all three run in this process, which protects nothing.
    split : {"rows", "columns"}, optional
        For several owners, who hold other rows or other columns. They all run in this process and
        the model is revealed, so this is for trials. One owner, if not given.
    probability : bool, default=False
        Whether the estimator has `predict_proba`.
    random_state : int, optional
        Steers the held-back rows, the folds and the public frequencies, and never the shares. They
        decide the rounding, so two fits can differ.
    class_weight : "balanced" or dict, optional
        What an error on each class costs. It moves the decision, and no server learns it.
    threshold : float, optional
        With two classes, the probability from which the second is predicted.
    schema : Schema or path, optional
        The columns of a frame. One is learned if a frame needs it.

    Attributes
    ----------
    gamma_ : float
        The chosen gamma, for the features as they were shared.
    best_score_ : float
        Its held-out accuracy at the servers. With more than two classes, that is the mean accuracy
        of each class against the rest.
    guarantee_ : Guarantee
        What a server learns, and what the model discloses.
    model_ : Model
        The result as plain data, which `veilml.save` writes.
    """

    def __init__(
        self,
        providers: Any = None,
        split: str | None = None,
        probability: bool = False,
        random_state: Seed = None,
        *,
        class_weight: Any = None,
        threshold: float | None = None,
        schema: Any = None,
    ) -> None:
        self.providers = providers
        self.split = split
        self.probability = probability
        self.random_state = random_state
        self.class_weight = class_weight
        self.threshold = threshold
        self.schema = schema

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Share the rows, have the servers train, and test their model on rows held back.

        Parameters
        ----------
        X : array, sparse matrix, pandas or polars DataFrame, or list
            The training rows. With `split="columns"`, a list of each owner's X, with the rows in
            one order. With `split="rows"`, a list of each owner's pair (X, y).
        y : array-like of shape (n_rows,)
            The classes, unless they are in those pairs.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value, such as one person's, are held back together.

        Returns
        -------
        self
        """
        self.__dict__.pop("model_", None)  # If this fit fails, the last model must not answer.
        venue = Venue.of(None, providers=self.providers)
        if self.split is None:
            features, labels, interface = self._training_data(X, y)
            split = Split(n_owners=1)
        elif self.split == "rows":
            X, y, tables = stacked(X, y)
            features, labels, interface = self._training_data(X, y)
            split = Split.by_rows(tables)
        elif self.split == "columns":
            X, y, tables = side_by_side(X, y)
            features, labels, interface = self._training_data(X, y)
            split = Split.by_columns(tables, interface)
        else:
            raise VeilError(f"`split` must be None, 'rows' or 'columns', not {self.split!r}.")
        settings = SharesSettings(self.class_weight, self.threshold, self.random_state, split=split)
        self.model_, _ = train(SHARES, Rows(features, labels, interface, groups), settings, venue)
        assert self.model_.selection is not None
        self.gamma_ = self.model_.selection.gamma
        self.best_score_ = self.model_.selection.score
        return self

    @property
    def _keeps_missing(self) -> bool:  # type: ignore[override]
        """Only one owner's encoding has flags for missing values."""
        return self.split is None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True
        return tags
