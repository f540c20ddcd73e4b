"""PerturBoost as a scikit-learn classifier."""

from dataclasses import fields
from typing import Any, Self

from veilml.core import defaults
from veilml.core.randomness import Seed
from veilml.learn.boosting import STEP
from veilml.models.estimator import ModelClassifier, search_results
from veilml.net.address import Provider
from veilml.outsource.boost import masking
from veilml.outsource.remote import solve_once
from veilml.outsource.svm.masking import warn_of_weak_seed
from veilml.provider.client import connect
from veilml.provider.methods.boost import BoostResult
from veilml.provider.methods.svm.trainer import solve


class PerturBoostClassifier(ModelClassifier):
    """AdaBoost on a provider, from RASP-masked rows and a masked pool of random classifiers.

    Masking is obfuscation, not encryption: stumps show the provider every column but for its name
    and units, and a few known rows give the table with either base. Read `guarantee_`. The
    features need no scaling.

    Parameters
    ----------
    base : "linear" for random half-spaces, or "stump" for random cuts of one column
    provider : a URL or a `veilml.Provider`; None for the embedded one. The token is VEILML_TOKEN.
    random_state : steers folds and the pool, never the mask or the noise. Keep it secret.
    rounds : a count, or "auto" to let cross-validation decide
    n_queries : the size of the pool
    order_preserving : for stumps, pass each column through a secret rising map before masking
    noise : the standard deviation of Gaussian noise added to each feature before masking
    cv, class_weight, scoring, probability, threshold : as in OutsourcedSVC

    Attributes
    ----------
    n_rounds_ : the number of rounds in the model
    best_score_, cv_results_ : as in GridSearchCV, with "rounds" as the one parameter
    guarantee_ : what the provider can learn
    model_ : the result as plain data, which `veilml.save` writes
    """

    def __init__(
        self,
        base: str = "linear",
        provider: str | Provider | None = None,
        random_state: Seed = None,
        *,
        rounds: int | str = "auto",
        n_queries: int = defaults.QUERIES,
        order_preserving: bool = False,
        noise: float = 0.0,
        cv: Any = 5,
        class_weight: Any = None,
        scoring: str = "accuracy",
        probability: bool = False,
        threshold: float | None = None,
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

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Rows with the same value in `groups`, such as one person's, share a fold."""
        names = (field.name for field in fields(masking.BoostSettings))
        settings = masking.BoostSettings(**{name: getattr(self, name) for name in names})
        job, key = masking.mask(*self._training_data(X, y), settings, groups)
        if self.provider is None:
            result = solve(job)
        else:
            warn_of_weak_seed(self.random_state)
            with connect(Provider.of(self.provider)) as remote:
                result = solve_once(remote, job)
        assert isinstance(result, BoostResult)
        self.model_, outcome = masking.unmask(result, key), result.outcome
        last = job.rounds or STEP * len(outcome.scores)
        params = [{"rounds": min(STEP * (at + 1), last)} for at in range(len(outcome.scores))]
        self.cv_results_ = search_results(params, outcome.scores)
        self.n_rounds_, self.best_score_ = outcome.rounds, outcome.score
        return self
