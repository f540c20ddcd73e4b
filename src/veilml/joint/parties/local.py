"""All parties in one process, with fresh keys and the same messages as over a network."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from veilml.core.errors import VeilError
from veilml.crypto.party_key import PartyKey
from veilml.joint.knn.tokens import WordTokens
from veilml.joint.parties.agreement import BROKER, Agreement
from veilml.joint.parties.allowance import Allowance
from veilml.joint.parties.broker import Broker
from veilml.joint.parties.holder import Holder, Holding
from veilml.joint.parties.party import Caller, Party, Server, direct
from veilml.joint.psi import shared_ids
from veilml.tables.parsing.text import fold_word
from veilml.tables.table import spell

QUERIER = "querier"


def holder_names(count: int) -> list[str]:
    return [f"holder-{at + 1}" for at in range(count)]


def gather(
    holdings: Sequence[Holding], asker: str = QUERIER, accept_leak: bool = False, **agreed: Any
) -> Caller:
    """`agreed` is the rest of the `Agreement`."""
    names = holder_names(len(holdings))
    keys = {name: PartyKey.new() for name in (*names, QUERIER, BROKER)}
    holders, queriers = ({name: keys[name].public for name in own} for own in (names, [QUERIER]))
    agreement = Agreement(holders, queriers, keys[BROKER].public, **agreed)
    servers: dict[str, Server] = {BROKER: Broker(keys[BROKER], agreement)}
    for name, holding in zip(names, holdings, strict=True):
        servers[name] = Holder(keys[name], agreement, holding, Allowance(accept_leak=accept_leak))
    return Caller(Party(keys[asker], agreement, agreement.role(asker)), direct(asker, servers))


def private_match(first: Iterable[Any], *others: Iterable[Any]) -> list[Any]:
    """The IDs of the first holder that all others have too, each once and in its own order.

    It runs the protocol of `veilml joint match`. IDs match as text, letter case and spacing aside.
    An empty or missing ID matches nothing.
    """
    if not others or any(isinstance(own, str) or not np.iterable(own) for own in (first, *others)):
        raise VeilError("Pass two or more lists of IDs.")
    lists = [[each for each in own if pd.isna(each) is not True] for own in (first, *others)]
    texts = [[fold_word(spell(each)) for each in own] for own in lists]
    holdings = [Holding(np.fromiter([{}], dtype=object), ids=own) for own in texts]
    agreed: dict[str, Any] = {"n_classes": 0, "n_features": 0, "tokens": WordTokens()}
    shared = shared_ids(gather(holdings, holder_names(1)[0], **agreed), texts[0])
    firsts = dict(zip(texts[0][::-1], lists[0][::-1], strict=True))
    return [firsts[text] for text in dict.fromkeys(texts[0]) if text in shared]
