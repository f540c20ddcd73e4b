"""Prediction by a provider, under a fresh mask (the dissertation's section 2.4.4)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilml.core import progress
from veilml.core.arrays import Floats, Matrix
from veilml.core.errors import VeilError
from veilml.core.randomness import Entropy
from veilml.masks.linear import draw_mask, mask_rows
from veilml.models.landmark import LandmarkScorer
from veilml.models.model import Model
from veilml.models.store import plain_model
from veilml.net.address import Provider
from veilml.outsource.claims import query_guarantee
from veilml.provider.client import connect
from veilml.provider.queries import Query, Reply

# So many rows of each batch are scored here too. They catch a provider that gets a tenth of the
# rows wrong with a probability of 96%.
CHECKED_ROWS = 32
_BATCH_BYTES = 32 << 20


def predict_remotely(model: Any, X: Any, provider: str | Provider) -> NDArray[Any]:
    """The classes that `model.predict(X)` gives, worked out by a provider from masked rows.

    This is obfuscation: the provider learns the rows' distances and their scores, and can
    recover the rows if it knows a few. The token comes from VEILML_TOKEN.

    Parameters
    ----------
    model : a fitted OutsourcedSVC, or an outsourced model from `veilml.load`
    X : the rows, as the model's own `predict` takes them
    provider : a URL, or a `veilml.Provider`
    """
    plain = plain_model(model, "predict_remotely")
    scores = remote_scores(plain, plain.interface.features(X), Provider.of(provider))
    return np.asarray(model.classes_[plain.decide(scores)])


def remote_scores(model: Model, features: Matrix, provider: Provider) -> Floats:
    scorer = model.scorer
    if not isinstance(scorer, LandmarkScorer):
        raise VeilError(
            f"A provider predicts with outsourced models only, and this is a "
            f"{scorer.describe()['method']}. Predict on this machine."
        )
    with connect(provider) as remote:
        row_bytes = 8 * (scorer.kernel.lifted_width(scorer.n_features) + 4 * scorer.n_scores)
        room = min(remote.limits.upload_mb, remote.limits.memory_mb) << 19
        size, scores = max(1, min(_BATCH_BYTES, room) // row_bytes), []
        for start in range(0, features.shape[0], size):
            progress.report("Predicting", start, features.shape[0])
            with progress.listening(lambda *_: None):
                scores.append(score_batch(scorer, features[start : start + size], remote.answer))
        progress.report("Predicting", 1, 1)
    return model.checked(np.vstack(scores))


def score_batch(scorer: LandmarkScorer, rows: Matrix, ask: Callable[[Query], Reply]) -> Floats:
    (n_rows, width), kernel, entropy = rows.shape, scorer.kernel, Entropy()
    matrix, inverse = draw_mask(kernel.lifted_width(width), entropy)
    order = entropy.permutation(n_rows)
    query = Query(
        guarantee=query_guarantee(kernel, width),
        rows=mask_rows(rows, order, scorer.centre, kernel, matrix, 0.0, entropy),
        landmarks=kernel.lift_landmarks(scorer.landmarks) @ inverse.T,
        kernel=kernel,
        gamma=scorer.gamma,
        weights=scorer.weights,
    )
    replied, scores = ask(query).scores, np.empty((n_rows, scorer.n_scores))
    if replied.shape == scores.shape:
        scores[order] = replied + scorer.biases
        some = (n_rows * entropy.uniform(CHECKED_ROWS)).astype(np.int64)
        slack = 1e-6 + 1e-9 * np.abs(scorer.weights).sum()
        if np.allclose(scores[some], scorer.scores(rows[some]), rtol=1e-6, atol=slack):
            return scores
    raise VeilError(
        "The provider's scores differ from those worked out here for a sample of the rows, so "
        "none are used. Predict on this machine, or with another provider."
    )
