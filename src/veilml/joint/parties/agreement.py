"""What all parties have agreed on. Every message carries its fingerprints."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError, check_limit
from veilml.crypto.seal.slots import MODULUS
from veilml.joint.knn.protocols import Matching, matching_of
from veilml.joint.knn.tokens import Records, TableTokens, Tokens, check_integer
from veilml.tables.parsing.text import quote

Role = Literal["holder", "broker", "querier"]
BROKER = "broker"
MAX_VOCABULARY = 100_000


@dataclass(frozen=True, eq=False)
class Agreement:
    # The public keys, by name.
    holders: Mapping[str, str]
    queriers: Mapping[str, str]
    broker: str | None
    n_classes: int
    n_features: int
    tokens: Tokens
    k: int = 5
    protocol: str = "bfv"
    # In a split by columns: each holder's columns. The first holder has the labels.
    parts: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # The most holders that may side with the coordinator, for differential privacy.
    colluders: int = 1
    # Anything whose `repr` tells one schema from another.
    schema: object = None
    # A factor on each class's votes, if they are weighted.
    class_weight: tuple[float, ...] = ()
    # For work on shares: the public keys of providers A and B, and of the dealer. They are in no
    # fingerprint, so a party without them still works. Each holder checks them in the terms.
    servers: tuple[str, str, str] | None = None

    def __post_init__(self) -> None:
        matching_of(self.protocol)
        check_integer("k", self.k, 1)
        check_integer("colluders", self.colluders, 0)
        n_parties = len(self.holders) + len(self.queriers) + bool(self.broker)
        if len(set(self.keys.values())) < n_parties:
            raise VeilError("Each party needs a name and a key of its own.")

    @cached_property
    def keys(self) -> dict[str, str]:
        return {**self.holders, **self.queriers, **({BROKER: self.broker} if self.broker else {})}

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """Queriers and addresses are left out, so that they can change one party at a time."""
        settings = int(self.k), self.protocol, self.tokens, sorted(self.parts.items()), self.lead
        agreed: dict[str, Any] = {
            "schema": (self.schema, self.n_classes, self.n_features),
            "list of holders and keys": (sorted(self.holders.items()), self.broker),
            "k, protocol, bins, split or colluders": (
                settings,
                int(self.colluders),
                *self.class_weight,
            ),
        }
        return {name: hashlib.sha256(repr(of).encode()).hexdigest() for name, of in agreed.items()}

    @property
    def matching(self) -> Matching:
        return matching_of(self.protocol)

    @property
    def lead(self) -> str | None:
        return next(iter(self.parts), None)

    def role(self, name: str) -> Role:
        return (
            "holder" if name in self.holders else "querier" if name in self.queriers else "broker"
        )

    def title(self, name: str) -> str:
        role = self.role(name)
        return "The broker" if role == "broker" else f"The {role} {quote(name)}"

    def tokens_of(self, holder: str) -> Tokens:
        if isinstance(self.tokens, TableTokens) and self.parts:
            return self.tokens.part(self.parts[holder])
        return self.tokens

    def part_of(self, holder: str, records: Records) -> Records:
        return records[:, self.parts[holder]] if self.parts else records

    def combine(self, by_holder: Sequence[Ints], axis: int = -1) -> Ints:
        """The holders' values for their records, as values for the whole table's."""
        if not self.parts:
            return np.concatenate(by_holder, axis)
        if len({values.shape for values in by_holder}) > 1:
            raise VeilError("The holders have different numbers of records.")
        return np.asarray(np.sum(by_holder, axis=0))

    def check_can_query(self) -> None:
        if self.broker is None:
            raise VeilError("A query needs a broker, and the parties' file names none.")
        self.matching.check_installed()
        if self.matching.needs_vocabulary:
            fix = "Use fewer bins or tokens, or the protocol dh."
            check_limit("entries in the vocabulary", self.tokens.width, MAX_VOCABULARY, fix)
            if isinstance(self.tokens, TableTokens):
                check_limit("tokens in a row", self.tokens.length, MODULUS - 1, fix)
