"""Prediction by a provider on CKKS-encrypted rows, under a fresh key for each request."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Floats, Matrix, blocks
from veilml.core.errors import LeakWarning, VeilError, check_limit, warn
from veilml.core.guarantee import Guarantee
from veilml.crypto.seal.parameters import SLOTS
from veilml.models.model import Model
from veilml.outsource.encrypted.key import CkksKey
from veilml.outsource.encrypted.polynomial import TOLERANCE, Polynomial
from veilml.outsource.sampling import WRONG_SCORES, check_sample
from veilml.provider.limits import Limits
from veilml.provider.methods.base import Message
from veilml.provider.methods.ckks import MAX_PRODUCTS, EncryptedQuery, EncryptedReply, Forms

# The provider works on two requests while a third is encrypted.
_IN_FLIGHT = 3
_REQUEST_BYTES = 6 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Request:
    """A query, and what the owner keeps to read its reply."""

    query: EncryptedQuery
    key: CkksKey
    polynomial: Polynomial
    factors: Floats

    @classmethod
    def of(
        cls, polynomial: Polynomial, rows: Matrix, encrypt_model: bool, guarantee: Guarantee
    ) -> "Request":
        entries, factors = polynomial.entries(rows)
        key = CkksKey(polynomial.forms.parameters)
        starts = range(0, len(factors), SLOTS)
        sealed = key.encrypt(entry[start : start + SLOTS] for start in starts for entry in entries)
        weights = polynomial.weights
        model = (None, key.encrypt(weights.ravel())) if encrypt_model else (weights, None)
        query = EncryptedQuery(guarantee, polynomial.forms, sealed, *model)
        return cls(query, key, polynomial, factors)

    def scores(self, reply: Message) -> Floats:
        count, batches = self.query.forms.count, self.query.batches
        if not (isinstance(reply, EncryptedReply) and len(reply.scores) == count * batches):
            raise VeilError(WRONG_SCORES)
        values = self.key.decrypt(reply.scores).reshape(count, -1)[:, : len(self.factors)]
        return self.polynomial.scores(values, self.factors)


def check_rows(polynomial: Polynomial, features: Matrix) -> None:
    """Before anything is sent. One row that overflowed would spoil its whole batch."""
    for block in blocks(features.shape[0], polynomial.forms.width):
        overflowed = np.flatnonzero(np.isinf(polynomial.entries(features[block])[1]))
        if overflowed.size:
            row = block.start + overflowed[0] + 1
            raise VeilError(
                f"The values in data row {row} are too large to score under "
                "encryption. Check their units, or predict on this machine."
            )


def warn_of_clear_model(model: Model) -> None:
    if model.guarantee.kind != "differential-privacy":
        warn(
            "The provider gets the model's weights in the clear, and they can disclose training "
            "rows, as any released model can. To hide them, pass `encrypt_model=True`.",
            LeakWarning,
        )


def encrypted_scores(
    polynomial: Polynomial,
    features: Matrix,
    encrypt_model: bool,
    guarantee: Guarantee,
    limits: Limits,
    ask: Callable[[EncryptedQuery], Message],
) -> Floats:
    n_rows = features.shape[0]
    size = SLOTS * _batches(polynomial.forms, encrypt_model, limits)
    parts = [slice(start, start + size) for start in range(0, n_rows, size)]
    advance = progress.stage("Predicting on encrypted rows", len(parts))
    turn = threading.Lock()

    def work(part: slice) -> Floats:
        with turn:  # SEAL holds the GIL, so sharing it would only make every request late.
            request = Request.of(polynomial, features[part], encrypt_model, guarantee)
        return request.scores(ask(request.query))

    scores = np.empty((n_rows, polynomial.forms.count))
    # Unlike an executor's, these threads do not hold up Ctrl-C while they wait for the provider.
    with ThreadPool(min(_IN_FLIGHT, len(parts))) as pool:
        for part, part_scores in zip(parts, pool.imap(work, parts), strict=True):
            scores[part] = part_scores
            advance()
    # Only now, so that the provider cannot tell from further requests whether it was caught.
    for part in parts:
        check_sample(polynomial.scorer, features[part], scores[part], 2 * TOLERANCE)
    return scores


def _batches(forms: Forms, encrypt_model: bool, limits: Limits) -> int:
    """How many go in one request. An encrypted model goes with each, so it should be the less."""
    fix = "Use a lower degree or fewer columns"
    product_cost = 1
    if encrypt_model:
        fix += ", or send the model in the clear"
        product_cost = 5
    count = max(_REQUEST_BYTES, forms.upload_bytes(0, encrypt_model)) // forms.upload_bytes(
        1, False
    )
    count = max(1, min(count, MAX_PRODUCTS // forms.n_weights // product_cost))
    needs = (
        ("MB in one upload to this provider", forms.upload_bytes, limits.upload_mb),
        ("MB of this provider's memory", forms.memory_bytes, limits.memory_mb),
    )
    for what, size, limit in needs:
        while count > 1 and size(count, encrypt_model) > limit << 20:
            count //= 2
        check_limit(what, math.ceil(size(count, encrypt_model) / 2**20), limit, f"{fix}.")
    return count
