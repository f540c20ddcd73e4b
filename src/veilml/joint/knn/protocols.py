"""The protocols by which private k-NN counts the tokens that a query shares with each record.

A protocol is a module with three classes, one for each role: `Query`, `Answerer` and `Tally`.
To add one, list it in `PROTOCOLS`, and add the record of its query to `messages.Ask`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from veilml.core.errors import VeilError
from veilml.core.extras import require

if TYPE_CHECKING:
    from veilml.core.arrays import Ints
    from veilml.joint.knn.tokens import Records, Tokens
    from veilml.joint.messages import Rank, Scores, Status, Ticket
    from veilml.joint.parties.agreement import Agreement
    from veilml.joint.parties.party import Party


class Query(Protocol):
    """The querier's side of one query."""

    # By holder: the hidden query.
    asks: dict[str, Any]

    def for_broker(self) -> dict[str, Any]:
        """The protocol's own fields of `Rank`."""


class Answerer(Protocol):
    """A holder's side of all queries."""

    def check(self, ticket: str, query: Any) -> None:
        """Refuse a query before it is charged."""

    def answer(self, query: Any, records: Records, labels: Ints | None, seed: str | None) -> Scores:
        """For shuffled records. Holders of columns share the `seed`."""


class Tally(Protocol):
    """The broker's side of one query, from its ticket on."""

    ticket: Ticket

    def accepts(self, rank: Rank) -> bool:
        """Whether the querier's message has the protocol's own fields."""

    def count(self, scores: Scores, rank: Rank, tokens: Tokens) -> Ints:
        """One holder's matches, by pass and record."""

    def finish(self, combined: Ints) -> Ints:
        """The matches, once those of all holders are put together."""


class Roles(Protocol):
    """What a protocol's module has."""

    Query: Callable[[Agreement, Mapping[str, Status], Records, Ticket], Query]
    Answerer: Callable[[Party], Answerer]
    Tally: Callable[[Party, str], Tally]


@dataclass(frozen=True)
class Matching:
    """Where a protocol's code is, and what its guarantee must say."""

    module: str
    # Whether records are vectors over a public list of all tokens.
    needs_vocabulary: bool
    # Whether the broker sees each holder's matches in a split by columns, or only their total.
    shows_parts: bool
    # What else records that are token lists reveal.
    token_list_leaks: tuple[str, ...] = ()
    assumes: tuple[str, ...] = ()
    # An optional package that it needs, and the extra that installs it.
    extra: tuple[str, str] | None = None

    def check_installed(self) -> None:
        if self.extra:
            require(*self.extra)

    def load(self) -> Roles:
        self.check_installed()
        return cast(Roles, import_module(self.module))


PROTOCOLS = {
    "bfv": Matching(
        "veilml.joint.knn.by_bfv",
        needs_vocabulary=True,
        shows_parts=False,
        assumes=("The broker makes its keys honestly. No holder can check that.",),
        extra=("tenseal", "he"),
    ),
    "dh": Matching(
        "veilml.joint.knn.by_dh",
        needs_vocabulary=False,
        shows_parts=True,
        token_list_leaks=(
            "To all: the query's length and both sides' highest counts, rounded up. To the "
            "querier: the number of tokens in all of a holder's records together.",
        ),
    ),
}


def matching_of(name: object) -> Matching:
    if not (isinstance(name, str) and name in PROTOCOLS):
        known = " or ".join(f'"{protocol}"' for protocol in PROTOCOLS)
        raise VeilError(f"The protocol must be {known}, not {name!r}.")
    return PROTOCOLS[name]
