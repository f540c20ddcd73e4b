"""The broker: it ranks shuffled records by their matches with a query, and tells only the label."""

import secrets
import threading
from collections import deque

import numpy as np

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.he.slots import MODULUS
from veilml.joint import by_dh
from veilml.joint.agreement import Agreement
from veilml.joint.messages import Body, Label, Rank, Scores, Ticket
from veilml.joint.party import Server
from veilml.joint.similarity import similarities, vote
from veilml.masks.party_key import PartyKey

_OPEN_TICKETS = 1000


class Broker(Server):
    def __init__(self, key: PartyKey, agreement: Agreement) -> None:
        super().__init__(key, agreement, "broker")
        self._tickets = {name: deque[str](maxlen=_OPEN_TICKETS) for name in agreement.queriers}
        self._lock = threading.Lock()

    def respond(self, sender: str, call: str, body: Body) -> Body:
        if sender not in self._tickets or not isinstance(body, Ticket | Rank):
            return super().respond(sender, call, body)
        with self._lock:
            if isinstance(body, Ticket):
                self._tickets[sender].append(number := secrets.token_hex(16))
                return Ticket(number)
            # Or the querier could vary its own part of one paid answer, and read off the records.
            if call not in self._tickets[sender]:
                raise VeilError("This query's ticket is used up, or from before a restart.")
            self._tickets[sender].remove(call)
        return self._rank(call, body)

    def _rank(self, call: str, rank: Rank) -> Label:
        agreed, parts, counts = self.agreement, [], []
        is_bfv = agreed.protocol == "bfv"
        has_own = rank.sums is not None if is_bfv else np.shape(rank.scalar) == (32,)  # type: ignore[arg-type]
        if set(rank.parcels) != set(agreed.holders) or rank.norms.shape != (2,) or not has_own:
            raise VeilError("The querier's message is not whole, or lacks a holder's answer.")
        for name in sorted(agreed.holders):
            with self.blaming(name):
                parts.append(own := self.open(name, rank.parcels[name], call, Scores))
                counts.append(self._counts(name, own, rank))
        matches = agreed.combine(counts)
        if is_bfv:
            if rank.sums is None or rank.sums.shape != matches.shape:
                raise VeilError("The querier's sums do not fit the holders' records.")
            matches = (rank.sums - matches) % MODULUS
        norms, matches = agreed.combine([own.norms for own in parts], 0), matches[[0, -1]]
        for at in np.flatnonzero(matches[1] > np.minimum(norms[:, 1], rank.norms[1]))[:1]:
            ends = np.cumsum([len(own.norms) for own in parts])
            name = sorted(agreed.holders)[np.searchsorted(ends, at, "right")]
            who = "One of the holders" if agreed.parts else agreed.title(name)
            raise VeilError(f"{who}, or the querier, sent impossible numbers of matches.")
        labels = np.concatenate([own.labels for own in parts if own.labels is not None])
        if not (known := labels >= 0).any():
            raise VeilError("No record has a label.")
        scores = similarities(matches, rank.norms, norms)
        rules = agreed.k, agreed.n_classes, agreed.class_weight
        return Label(vote(scores[known], labels[known], *rules))

    def _counts(self, name: str, own: Scores, rank: Rank) -> Ints:
        """The holder's matches, or under BFV their masks."""
        agreed, size = self.agreement, own.norms.size // 2
        if own.labels is None:
            fits = agreed.lead not in (None, name)
        else:
            fits = agreed.lead in (None, name) and own.labels.shape == (size,)
            fits = fits and bool((own.labels < agreed.n_classes).all())
        if fits and size and own.norms.shape == (size, 2) and own.norms.min() >= 0:
            if agreed.protocol == "dh" and rank.scalar is not None and own.doubled:
                counts = [by_dh.count(each, rank.scalar, size) for each in own.doubled[:2]]
                return np.array([counts[0], counts[-1]])
            is_masked = own.masks is not None and own.masks.shape == (agreed.tokens.n_passes, size)
            if agreed.protocol == "bfv" and own.masks is not None and is_masked:
                return own.masks
        raise VeilError("Its labels, norms and scores do not fit together.")
