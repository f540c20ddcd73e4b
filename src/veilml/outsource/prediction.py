"""Prediction by a provider: on rows under a fresh mask, or on encrypted ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Floats, Matrix
from veilml.core.errors import VeilError
from veilml.core.extras import require
from veilml.core.guarantee import Guarantee
from veilml.core.randomness import Entropy
from veilml.models.kinds.boosted import BoostedScorer
from veilml.models.kinds.landmark import LandmarkScorer
from veilml.models.model import Model
from veilml.models.store import plain_model
from veilml.net.address import Provider
from veilml.outsource import guarantees
from veilml.outsource.boost.rasp import Rasp
from veilml.outsource.encrypted.polynomial import Polynomial
from veilml.outsource.sampling import WRONG_SCORES, check_sample
from veilml.outsource.svm.linear_mask import draw_mask, mask_rows
from veilml.provider.client import connect
from veilml.provider.methods.boost import BoostQuery, MaskedQueries
from veilml.provider.methods.kinds import AnyQuery, AnyReply
from veilml.provider.methods.svm.queries import Reply, SvmQuery

_BATCH_BYTES = 32 << 20


def predict_remotely(
    model: Any,
    X: Any,
    provider: str | Provider,
    *,
    encrypted: bool = False,
    encrypt_model: bool = False,
    return_guarantee: bool = False,
) -> Any:
    """The classes that `model.predict(X)` gives, worked out by a provider.

    Without `encrypted` this is obfuscation: the provider learns the rows' geometry and their
    scores, and can recover the rows if it knows a few. The token comes from veilml_TOKEN.

    Parameters
    ----------
    model : a fitted veilml estimator, or a model from `veilml.load`. Masked rows need an
        outsourced one, and encrypted rows a Taylor model of degree 3 or less.
    X : the rows, as the model's own `predict` takes them
    provider : a URL, or a `veilml.Provider`
    encrypted : encrypt the rows under CKKS. This needs the extra `he`, here and at the provider.
    encrypt_model : encrypt the model's weights too
    return_guarantee : return a pair: the classes, and the `Guarantee` of what was sent
    """
    plain = plain_model(model, "predict_remotely")
    if encrypt_model and not encrypted:
        raise VeilError("encrypt_model=True needs encrypted=True.")
    features, server = plain.interface.features(X), Provider.of(provider)
    scores, guarantee = remote_scores(plain, features, server, encrypted, encrypt_model)
    classes = np.asarray(model.classes_[plain.decide(scores)])
    return (classes, guarantee) if return_guarantee else classes


def remote_scores(
    model: Model,
    features: Matrix,
    provider: Provider,
    encrypted: bool = False,
    encrypt_model: bool = False,
) -> tuple[Floats, Guarantee]:
    if encrypted:
        return _encrypted_scores(model, features, provider, encrypt_model)
    scorer = model.scorer
    if not isinstance(scorer, LandmarkScorer | BoostedScorer):
        raise VeilError(
            f"A provider predicts on masked rows with outsourced models only, and this is a "
            f"{scorer.describe()['method']}. Pass --encrypted (encrypted=True), or predict on "
            "this machine."
        )
    with connect(provider) as remote:
        row_bytes = 8 * (scorer.n_features + 2 + 4 * scorer.n_scores)
        room = min(remote.limits.upload_mb, remote.limits.memory_mb) << 19
        size, scores = max(1, min(_BATCH_BYTES, room) // row_bytes), []
        for start in range(0, features.shape[0], size):
            progress.report("Predicting", start, features.shape[0])
            with progress.on_progress(lambda *_: None):
                scores.append(score_batch(scorer, features[start : start + size], remote.answer))
        progress.report("Predicting", 1, 1)
    return model.checked(np.vstack(scores)), guarantees.query_guarantee(scorer)


def score_batch(
    scorer: LandmarkScorer | BoostedScorer, rows: Matrix, ask: Callable[[AnyQuery], AnyReply]
) -> Floats:
    """The dissertation's section 2.4.4, and the poster's data transformation."""
    (n_rows, width), entropy = rows.shape, Entropy()
    order, guarantee = entropy.permutation(n_rows), guarantees.query_guarantee(scorer)
    query: AnyQuery
    if isinstance(scorer, BoostedScorer):
        rasp = Rasp.draw(scorer.queries, scorer.order_preserving, entropy)
        masked = rasp.mask_rows(rows, order, 0.0, entropy)
        query = BoostQuery(guarantee, masked, MaskedQueries(*rasp.mask_queries()), scorer.weights)
    else:
        kernel = scorer.kernel
        matrix, inverse = draw_mask(kernel.lifted_width(width), entropy)
        masked = mask_rows(rows, order, scorer.centre, kernel, matrix, 0.0, entropy)
        landmarks = kernel.lift_landmarks(scorer.landmarks) @ inverse.T
        query = SvmQuery(guarantee, masked, landmarks, kernel, scorer.gamma, scorer.weights)
    reply, scores = ask(query), np.empty((n_rows, scorer.n_scores))
    if not (isinstance(reply, Reply) and reply.scores.shape == scores.shape):
        raise VeilError(WRONG_SCORES)
    scores[order] = reply.scores + scorer.biases
    check_sample(scorer, rows, scores, 1e-6 + 1e-9 * np.abs(scorer.weights).sum())
    return scores


def _encrypted_scores(
    model: Model, features: Matrix, provider: Provider, encrypt_model: bool
) -> tuple[Floats, Guarantee]:
    polynomial, guarantee = (
        Polynomial.of(model.scorer),
        guarantees.encrypted_guarantee(encrypt_model),
    )
    require("tenseal", "he")
    from veilml.outsource.encrypted import prediction as encrypted

    encrypted.check_rows(polynomial, features)
    if not encrypt_model:
        encrypted.warn_of_clear_model(model)
    with connect(provider) as remote:
        scores = encrypted.encrypted_scores(
            polynomial, features, encrypt_model, guarantee, remote.limits, remote.answer
        )
    return model.checked(scores, 2 * polynomial.error), guarantee
