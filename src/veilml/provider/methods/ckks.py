"""Prediction on encrypted rows: a query one way, its reply the other. Neither holds a key."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar, Literal

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError, check_limit, check_rules
from veilml.core.guarantee import Guarantee
from veilml.crypto.seal.parameters import SLOTS, Parameters
from veilml.crypto.seal.sealed import Sealed
from veilml.provider.limits import QueryCost
from veilml.provider.methods.base import Message, Query

# Weights times batches. Each takes a millisecond or more, and the client waits for the reply.
MAX_PRODUCTS = 50_000


@dataclass(frozen=True)
class Forms:
    """The shape of a model: `count` forms of one degree in `width` entries."""

    parameters: Parameters
    width: int
    count: int

    def __post_init__(self) -> None:
        if self.width < 1 or self.count < 1:
            raise VeilError("there must be forms and entries")

    @property
    def degree(self) -> int:
        return self.parameters.degree

    @property
    def n_weights(self) -> int:
        return self.count * math.comb(self.width + self.degree - 1, self.degree)

    def upload_bytes(self, batches: int, model_encrypted: bool) -> int:
        ciphertexts = batches * self.width
        if model_encrypted:
            ciphertexts += self.n_weights
        return ciphertexts * self.parameters.polynomial_bytes

    def memory_bytes(self, batches: int, model_encrypted: bool) -> int:
        """The upload, the loaded rows, the partial sums, and the reply as it is copied."""
        per_batch = 2 * self.width + (self.degree + 2) * (3 * self.count + self.degree + 1)
        uploaded = self.upload_bytes(batches, model_encrypted)
        return uploaded + batches * per_batch * self.parameters.polynomial_bytes


@dataclass(frozen=True, eq=False, repr=False)
class EncryptedReply(Message):
    KIND: ClassVar[str] = "reply"

    guarantee: Guarantee
    scores: Sealed  # By form and batch.
    type: Literal["encrypted"] = "encrypted"

    def describe(self) -> dict[str, Any]:
        return {"method": "CKKS", "ciphertexts": len(self.scores)}


@dataclass(frozen=True, eq=False, repr=False)
class EncryptedQuery(Query):
    guarantee: Guarantee
    forms: Forms
    rows: Sealed  # By batch and entry. A slot is a row.
    # One of the two, by form and product.
    weights: Floats | None = None
    encrypted_weights: Sealed | None = None
    type: Literal["encrypted"] = "encrypted"

    def __post_init__(self) -> None:
        counts = [] if self.weights is None else [self.weights.size]
        counts += [] if self.encrypted_weights is None else [len(self.encrypted_weights)]
        rules = {
            "each product needs one weight": counts == [self.forms.n_weights],
            "each batch needs all its entries": len(self.rows) % self.forms.width == 0,
        }
        check_rules(self.KIND, rules)

    @property
    def batches(self) -> int:
        return len(self.rows) // self.forms.width

    def describe(self) -> dict[str, Any]:
        facts = {"method": "CKKS", "degree": self.forms.degree, "slots": SLOTS * self.batches}
        return facts | {"model_encrypted": self.weights is None}

    def cost(self) -> QueryCost:
        return QueryCost(self.forms.memory_bytes(self.batches, self.weights is None))

    def answer(self) -> EncryptedReply:
        forms = self.forms
        fix = "Send fewer rows at a time, or use a smaller model."
        check_limit("encrypted products", forms.n_weights * self.batches, MAX_PRODUCTS, fix)
        if find_spec("tenseal") is None:
            raise VeilError("This provider lacks veilml's extra 'he'. Ask its operator to add it.")
        from veilml.crypto.seal.polynomial import evaluate

        weights = self.encrypted_weights if self.weights is None else self.weights
        assert weights is not None
        scores = evaluate(self.rows, forms.width, forms.parameters, weights, forms.count)
        return EncryptedReply(self.guarantee, scores)
