"""PerturBoost as a scikit-learn classifier."""

from dataclasses import fields, replace
from typing import Any, Self

from veilml.core import defaults
from veilml.core.randomness import Seed
from veilml.learn.boosting import STEP
from veilml.models.estimator import ModelClassifier, search_results
from veilml.net.address import Provider
from veilml.outsource.base import Rows
from veilml.outsource.boost.masking import BoostSettings
from veilml.outsource.boost.method import BOOST
from veilml.outsource.training import Venue, train
from veilml.provider.methods.boost import BoostResult


class PerturBoostClassifier(ModelClassifier):
    """AdaBoost on a provider, from RASP-masked rows and a masked pool of random classifiers.

    Masking is obfuscation, not encryption: stumps show the provider every column but for its name
    and units, and a few known rows give the table with either base. Read `guarantee_`. The
    features need no scaling, and a frame may have text, categories and missing values.

    Parameters
    ----------
    base : {"linear", "stump"}, default="linear"
        The weak learners: random half-spaces, or random cuts of one column.
    provider : str or Provider, optional
        Where to train. On this machine if not given. The token comes from VEILML_TOKEN.
    random_state : int, optional
        Steers folds and the pool, never the mask or the noise. Keep it secret.
    rounds : int or "auto", default="auto"
        The number of boosting rounds. With "auto", cross-validation decides.
    n_queries : int, default=4800
        The number of weak learners in the pool.
    order_preserving : bool, default=False
        For stumps, pass each column through a secret increasing map before masking.
    noise : float, default=0.0
        The standard deviation of Gaussian noise added to each feature before masking.
    cv, class_weight, scoring, probability, threshold, schema
        As in `OutsourcedSVC`.

    Attributes
    ----------
    n_rounds_ : int
        The number of rounds in the model.
    best_score_, cv_results_
        As in GridSearchCV, with "rounds" as the one parameter.
    guarantee_ : Guarantee
        What the provider can learn.
    model_ : Model
        The result as plain data, which `veilml.save` writes.
    """

    def __init__(
        self,
        base: str = defaults.BOOST_BASE,
        provider: str | Provider | None = None,
        random_state: Seed = None,
        *,
        rounds: int | str = "auto",
        n_queries: int = defaults.QUERIES,
        order_preserving: bool = False,
        noise: float = 0.0,
        cv: Any = defaults.CV,
        class_weight: Any = None,
        scoring: str = defaults.SCORING,
        probability: bool = False,
        threshold: float | None = None,
        schema: Any = None,
    ) -> None:
        self.base = base
        self.provider = provider
        self.random_state = random_state
        self.rounds = rounds
        self.n_queries = n_queries
        self.order_preserving = order_preserving
        self.noise = noise
        self.cv = cv
        self.class_weight = class_weight
        self.scoring = scoring
        self.probability = probability
        self.threshold = threshold
        self.schema = schema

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
        names = (field.name for field in fields(BoostSettings))
        settings = BoostSettings(**{name: getattr(self, name) for name in names})
        venue = Venue.of(self.provider)
        data = self._weighted_training_data(X, y, sample_weight, groups, self.cv)
        settings = replace(settings, cv=data.cv)
        rows = Rows(data.features, data.labels, data.interface, data.groups, data.weights)
        self.model_, (result,) = train(BOOST, rows, settings, venue)
        assert isinstance(result, BoostResult)
        outcome = result.outcome
        last = STEP * len(outcome.scores) if self.rounds == "auto" else int(self.rounds)
        steps = range(1, len(outcome.scores) + 1)
        params = [{"rounds": min(STEP * step, last)} for step in steps]
        self.cv_results_ = search_results(params, outcome.scores)
        self.n_rounds_ = outcome.rounds
        self.best_score_ = outcome.score
        return self
