"""One server's job on shares, its result, and the model that it may keep."""

import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from veilml.core.arrays import Bytes, Ints
from veilml.core.defaults import MEMORY_MB
from veilml.core.errors import VeilError, check_rules
from veilml.core.guarantee import Guarantee
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.ring import GRAM_ROWS, Words, signed
from veilml.crypto.sharing.server import Server
from veilml.crypto.sharing.wire import Role, Wire
from veilml.provider.limits import Shape
from veilml.provider.methods.base import Job, JobResult
from veilml.provider.methods.shares.guarantees import KEPT_SHARE
from veilml.provider.methods.shares.prediction import classify
from veilml.provider.methods.shares.sealing import open_part, seal_result
from veilml.provider.methods.shares.terms import QueryTerms, Terms, TrainingTerms
from veilml.provider.methods.shares.training import train

# About what a query takes, whatever the model: its blocks of rows are small.
_QUERY_BYTES = 200 << 20
# The dealer's tables for one block of held-out scores, with their copies.
_LOOK_UP_BYTES = 100 << 20
# Masking holds about this many arrays at once, each of the size of its value.
_MASKING_COPIES = 8
# Before any seed, a server sends its digests to the two others, and receives theirs.
N_OPENING_MESSAGES = 4


@dataclass(frozen=True, eq=False, repr=False)
class KeptModel:
    """One server's share of weights that nobody holds. It has no seed, and never leaves."""

    KIND: ClassVar[str] = "share"

    terms: TrainingTerms
    # `Trained.weights`, masked.
    weights: Ints
    guarantee: Guarantee = KEPT_SHARE

    def __post_init__(self) -> None:
        plan = self.terms.plan
        fits = self.weights.shape == (len(plan.multiples), plan.n_scores, plan.width)
        check_rules(self.KIND, {"the weights must fit the plan": fits})

    def describe(self) -> dict[str, Any]:
        return {"model_id": self.terms.id, "owners": len(set(self.terms.owners))}


class Keeper(Protocol):
    """Where a server keeps its shares of models."""

    def keep(self, model: KeptModel) -> None: ...

    def use(self, query: QueryTerms) -> KeptModel:
        """The query's model. A query id is taken once only, so no consent can be replayed."""


@dataclass(frozen=True, eq=False, repr=False)
class SharesResult(JobResult):
    guarantee: Guarantee
    job_id: str
    role: int
    # This server's share of the output, for the receiver alone.
    sealed: Bytes
    type: Literal["shares"] = "shares"

    def describe(self) -> dict[str, Any]:
        return {"job_id": self.job_id, "method": "shares"}


@dataclass(frozen=True, eq=False, repr=False)
class SharesJob(Job):
    """A training or a query. The three servers' jobs differ in their role and their parts."""

    format_version: ClassVar[int] = 2

    guarantee: Guarantee
    id: str
    role: int
    # One for each contribution, sealed for this server.
    parts: tuple[Bytes, ...]
    training: TrainingTerms | None = None
    query: QueryTerms | None = None
    type: Literal["shares"] = "shares"

    def __post_init__(self) -> None:
        has_terms = (self.training is None) != (self.query is None)
        check_rules("job on shares", {"the terms must be a training's or a query's": has_terms})
        rules = {
            "the id must be that of the terms": self.id == self.terms.id,
            "the role must be 0, 1 or 2": self.role in list(Role),
            "each owner needs a part": len(self.parts) == len(self.terms.contributions),
        }
        check_rules("job on shares", rules)

    @property
    def terms(self) -> Terms:
        terms = self.training or self.query
        assert terms is not None
        return terms

    @property
    def table_shape(self) -> tuple[int, int]:
        if self.training:
            return self.training.table_shape
        assert self.query is not None
        return self.query.table_shape

    def cost(self) -> Shape:
        return self._size().model_copy(update={"servers": self.terms.servers, "role": self.role})

    def _size(self) -> Shape:
        cells = sum(math.prod(contribution.shape) for contribution in self.terms.contributions)
        table_bytes = 4 * 8 * cells  # Sealed, opened, and in the joint table.
        if self.training is None:
            assert self.query is not None
            sizes = {"rows": self.query.n_rows, "width": 0, "classes": 0, "folds": 0}
            return Shape(job_id=self.id, **sizes, other_bytes=table_bytes + _QUERY_BYTES)
        plan = self.training.plan
        size = plan.width + plan.n_scores
        matrices = len(plan.multiples) * (max(2, plan.n_folds) + 2 * plan.n_folds + 2) + 8
        rows = len(plan.multiples) * plan.n_scored_rows + 12 * min(plan.n_rows, GRAM_ROWS)
        candidates = len(plan.stops) * len(plan.multiples) * (plan.n_folds + 1) * plan.width
        masked = _MASKING_COPIES * plan.n_scores * (plan.n_rows + candidates)
        words = size * (matrices * size + rows) + masked
        return Shape(
            job_id=self.id,
            rows=plan.n_rows,
            width=plan.n_features,
            classes=plan.n_classes,
            folds=plan.n_folds,
            other_bytes=table_bytes + _LOOK_UP_BYTES + 8 * words,
        )

    def solve(self, memory_mb: int = MEMORY_MB, scheduler: str | None = None) -> SharesResult:
        raise VeilError(
            "A job on shares runs at three servers at once, each with its own key and its peers."
        )

    def run(
        self,
        key: PartyKey,
        wire: Wire,
        keeper: Keeper | None = None,
        entropy: Callable[[int], bytes] = secrets.token_bytes,
    ) -> SharesResult:
        """Play this job's role. Every call draws fresh seeds."""
        role = Role(self.role)
        if self.terms.servers[role] != key.public:
            raise VeilError(f"This job is for another server: {role.title} has another key.")
        if keeper is None and not (self.training and self.training.releases_model):
            raise VeilError("This server keeps no models in shares.")
        if self.training:
            server, output = self._train(self.training, key, wire, keeper, entropy)
        else:
            assert self.query is not None and keeper is not None
            server, output = self._classify(self.query, key, wire, keeper, entropy)
        sealed = seal_result(self.terms, server.share_to_reveal(output), key)
        return SharesResult(self.guarantee, self.id, self.role, sealed)

    def describe(self) -> dict[str, Any]:
        shape = self.cost()
        return {
            "job_id": self.id,
            "method": "shares",
            "role": Role(self.role).title,
            "work": "training" if self.training else "query",
            "rows": shape.rows,
            "owners": len(set(self.terms.owners)),
        }

    def _train(
        self,
        terms: TrainingTerms,
        key: PartyKey,
        wire: Wire,
        keeper: Keeper | None,
        entropy: Callable[[int], bytes],
    ) -> tuple[Server, Words]:
        table = self.open_table(key)
        server = self._meet(wire, terms.plan.tables_digest(), entropy)
        trained = train(server, terms.plan, table)
        if terms.releases_model:
            weights = trained.weights.sum(axis=0, dtype=np.uint64)
            outputs = trained.best_totals, trained.totals, trained.choice, weights
            return server, np.concatenate([output.ravel() for output in outputs])
        assert keeper is not None
        keeper.keep(KeptModel(terms, signed(server.mask(trained.weights))))
        return server, trained.best_totals

    def _classify(
        self,
        terms: QueryTerms,
        key: PartyKey,
        wire: Wire,
        keeper: Keeper,
        entropy: Callable[[int], bytes],
    ) -> tuple[Server, Words]:
        model = keeper.use(terms)
        trained = model.terms
        plan = trained.plan
        rules = {
            "the servers must be the model's, in its order": terms.servers == trained.servers,
            "each of the model's owners must agree": set(trained.owners) <= set(terms.owners),
        }
        check_rules("query on shares", rules)
        terms.check_covers(terms.n_rows, plan.n_features)
        rows = self.open_table(key)
        server = self._meet(wire, plan.tables_digest(), entropy)
        class_weights = trained.class_weights or (1.0,) * plan.n_classes
        return server, classify(server, plan, model.weights.view(np.uint64), rows, class_weights)

    def open_table(self, key: PartyKey) -> Words:
        """The owners' parts as one table, in input form."""
        table = np.empty(self.table_shape, np.uint64)
        for index, contribution in enumerate(self.terms.contributions):
            part = open_part(self.terms, index, self.parts[index], Role(self.role), key)
            table[contribution.rows, list(contribution.columns)] = part
        return table

    def _meet(self, wire: Wire, tables: bytes, entropy: Callable[[int], bytes]) -> Server:
        """The servers compare their public data. One differing entry would spoil the model."""
        ours = np.frombuffer(self.terms.digest + tables, np.uint64).reshape(2, -1)
        others = [role for role in Role if role != self.role]
        for other in others:
            wire.send(other, ours)
        for other in others:
            terms_agree, tables_agree = (wire.receive(other, ours.shape) == ours).all(axis=1)
            if not terms_agree:
                raise VeilError(f"This job has other terms at {other.title}.")
            if not tables_agree:
                raise VeilError(
                    f"The cosine table of {other.title} differs. Run the same versions of veilml "
                    "and NumPy on all three servers."
                )
        return Server(Role(self.role), wire, entropy)
