"""Counting matches under BFV: the querier decrypts masked products, and the broker unmasks them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.core.randomness import Entropy
from veilml.he import bfv, serial
from veilml.he.sealed import Sealed
from veilml.he.slots import MODULUS, SLOTS, Layout
from veilml.joint.agreement import Agreement
from veilml.joint.messages import Answer, Encrypted, Status
from veilml.joint.tokens import Records, Tokens
from veilml.masks.bfv_key import BfvKey


class Query:
    """The querier's side of one query, whose `record` is a row of one."""

    def __init__(
        self, agreement: Agreement, holders: Mapping[str, Status], record: Records
    ) -> None:
        self._agreement, self._holders, self._key = agreement, holders, BfvKey()
        self._sums: list[Ints] = []
        self.asks: dict[str, Any] = {}
        most = max(status.n_records for status in holders.values())
        for name in holders:
            if agreement.parts or not self.asks:  # In a split by rows, all get the same.
                tokens = agreement.tokens_of(name)
                layout = Layout.balanced(tokens.width, most)
                vectors = map(layout.tiled, tokens.asked(agreement.part_of(name, record)[0]))
                sealed = tuple(map(self._key.encrypt, vectors))
            self.asks[name] = Encrypted(self._key.public, layout.group, sealed)

    def take(self, name: str, answer: Answer) -> None:
        tokens, n_records = self._agreement.tokens_of(name), self._holders[name].n_records
        layout = Layout(tokens.width, self.asks[name].group)
        if list(map(len, answer.products)) != [len(layout.runs(n_records))] * tokens.n_passes:
            raise VeilError("Its answer does not fit its number of records.")
        slots = map(self._key.decrypt, answer.products)
        self._sums.append(np.array([layout.gather(each, n_records) for each in slots]))

    def for_broker(self) -> dict[str, Any]:
        return {"sums": self._agreement.combine(self._sums) % MODULUS}


def answer(query: Encrypted, tokens: Tokens, records: Records) -> tuple[tuple[Sealed, ...], Ints]:
    """By pass: the masked products for the querier, and each record's mask for the broker."""
    layout, entropy = Layout(tokens.width, query.group), Entropy()
    is_fair = layout.group <= Layout.balanced(tokens.width, len(records)).group
    if not is_fair or list(map(len, query.vectors)) != [layout.depth] * tokens.n_passes:
        raise VeilError("The query does not fit the vocabulary.")
    multiplier, runs = bfv.Multiplier(query.public_key, entropy), layout.runs(len(records))
    vectors = list(map(multiplier.open, query.vectors))
    masks = entropy.integers(MODULUS, len(vectors), len(runs), SLOTS)
    products: list[list[Any]] = [[] for _ in vectors]
    for at, run in enumerate(runs):
        for own, rows in enumerate(tokens.held(records[run])):
            products[own].append(
                multiplier.product(vectors[own], layout.spread(rows), masks[own, at])
            )
    gathered = np.array([layout.gather(each, len(records)) for each in masks])
    return tuple(map(serial.save, products)), gathered
