"""A holder: it keeps its rows, and answers queries, matches and rounds of training about them."""

import hashlib
import secrets
import threading
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from veilml.core.arrays import Bytes, Ints, Matrix
from veilml.core.errors import VeilError
from veilml.core.randomness import Entropy
from veilml.joint import by_dh, curve, matching
from veilml.joint.aggregation import stream
from veilml.joint.agreement import BROKER, Agreement
from veilml.joint.allowance import Allowance
from veilml.joint.messages import (
    Answer,
    Ask,
    Body,
    Encrypted,
    Hello,
    Keys,
    Masked,
    Match,
    Plan,
    Round,
    Scores,
    Shuffle,
    Status,
)
from veilml.joint.party import Server
from veilml.joint.private import Private
from veilml.joint.tokens import Records
from veilml.joint.training import Session
from veilml.masks.party_key import PartyKey


@dataclass(frozen=True, eq=False, repr=False)
class Holding:
    """In a split by columns, the rows are in the order of their IDs, and one holder has labels."""

    records: Records
    labels: Ints | None = None
    features: Matrix = None
    ids: list[str] = field(default_factory=list)


class Holder(Server):
    def __init__(
        self, key: PartyKey, agreement: Agreement, holding: Holding, allowance: Allowance
    ) -> None:
        super().__init__(key, agreement, "holder")
        self._holding, self._allowance = holding, allowance
        self._tokens = agreement.tokens_of(self.name)
        self._point_of = lru_cache(1 << 20)(curve.point_of)
        # One training at a time for each coordinator.
        self._sessions: dict[str, Session] = {}
        self._lock = threading.Lock()

    def respond(self, sender: str, call: str, body: Body) -> Body:
        records = self._holding.records
        match body, self.agreement.role(sender):
            case (Hello(use="match"), "holder") | (Hello(), "querier"):
                self._allowance.check(sender, body.use, body.count)  # type: ignore[union-attr]
                return Status(len(records), self._tokens.most_count(records))
            case Match(points), "holder":
                asked = curve.unpacked(points, curve.POINT)
                self._allowance.charge(sender, "match", max(1, len(asked)))
                return matching.answer(asked, self._holding.ids)
            case Ask() as ask, "querier":
                return self._answer(sender, call, ask)
            case Plan() | Round() as step, "querier":
                with self._lock:
                    return self._train(sender, call, step)
        return super().respond(sender, call, body)

    def _answer(self, sender: str, call: str, ask: Ask) -> Answer:
        self.agreement.check_can_query()
        if ask.query.type != self.agreement.protocol:
            raise VeilError("The query is for the other protocol.")
        order, shuffles = self._shuffle(call, ask.shuffle)
        self._allowance.charge(sender, "query")
        records, labels = self._holding.records[order], self._holding.labels
        known = None if labels is None else labels[order], self._tokens.norms(records)
        if isinstance(ask.query, Encrypted):
            from veilml.joint import by_bfv  # TenSEAL is an extra.

            products, masks = by_bfv.answer(ask.query, self._tokens, records)
            return Answer(self.seal(BROKER, call, Scores(*known, masks)), products, shuffles)
        doubled = by_dh.answer(ask.query, self._tokens, records, self._point_of)
        return Answer(self.seal(BROKER, call, Scores(*known, doubled=doubled)), (), shuffles)

    def _shuffle(self, call: str, sealed: Bytes | None) -> tuple[Ints, dict[str, Bytes]]:
        """A fresh order, which all holders of columns share, and what tells it to the others."""
        lead, count = self.agreement.lead, len(self._holding.records)
        if lead is None:
            return Entropy().permutation(count), {}
        if lead == self.name:
            shuffle = self._shuffle_of(secrets.token_hex(32))
        else:
            with self.blaming(lead):
                if sealed is None:
                    raise VeilError("Its order of the records is missing.")
                shuffle = self.open(lead, sealed, call, Shuffle)
            if shuffle != self._shuffle_of(shuffle.seed):
                raise VeilError(f"Its IDs differ from those of {lead}. Run `veilml joint match`.")
        others = (name for name in self.agreement.holders if lead == self.name != name)
        order = np.argsort(stream(bytes.fromhex(shuffle.seed), count), kind="stable")
        return order, {name: self.seal(name, call, shuffle) for name in others}

    def _shuffle_of(self, seed: str) -> Shuffle:
        ids = "\n".join(self._holding.ids).encode(errors="surrogatepass")
        return Shuffle(seed, hashlib.blake2b(ids, key=seed.encode()).hexdigest())

    def _train(self, sender: str, call: str, step: Plan | Round) -> Keys | Masked:
        if isinstance(step, Plan):
            self._allowance.check(sender, step.use, 1)
            features, labels = self._holding.features, self._holding.labels
            if labels is None:
                raise VeilError("Joint training needs a split by rows.")
            self._sessions[sender] = Session(self, call, step, features, labels)
            if isinstance(mode := self._sessions[sender].mode, Private):
                self._allowance.account.check(mode.cost)
            return self._sessions[sender].keys()
        if (session := self._sessions.get(sender)) is None or session.call != call:
            raise VeilError("It has restarted, or begun another training. Train again.")
        self._allowance.charge(sender, session.mode.plan.use)
        if isinstance(session.mode, Private) and not step.number:
            self._allowance.account.charge(session.mode.cost)
        return session.answer(step)
