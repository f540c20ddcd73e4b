"""The querier: it has records classified, and carries the holders' sealed parcels to the broker."""

import secrets
from collections.abc import Iterable, Mapping

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.joint.knn.tokens import Records
from veilml.joint.messages import Answer, Ask, Hello, Label, Rank, Status, Ticket, Use
from veilml.joint.parties.agreement import BROKER
from veilml.joint.parties.party import Caller


def greet(caller: Caller, holders: Iterable[str], use: Use, count: int) -> dict[str, Status]:
    """Before anything is spent: all these holders are up, agree, and would answer."""
    hellos = dict.fromkeys(sorted(holders), Hello(use, count))
    return caller.ask_each(secrets.token_hex(16), hellos, Status)


def classify(caller: Caller, records: Records) -> Ints:
    agreed = caller.agreement
    agreed.check_can_query()
    holders = greet(caller, agreed.holders, "query", len(records))
    for name, status in holders.items():
        if agreed.lead and status.n_records != (count := holders[agreed.lead].n_records):
            raise VeilError(
                f"{agreed.title(name)} has {status.n_records:,} records, and {agreed.lead} has "
                f"{count:,}. A split by columns needs the same IDs: run `veilml joint match`."
            )
    advance = progress.stage("Querying", len(records))
    labels = []
    for row in range(len(records)):
        labels.append(_classify(caller, holders, records[row : row + 1]))
        advance()
    return np.array(labels)


def _classify(caller: Caller, holders: Mapping[str, Status], record: Records) -> int:
    agreed = caller.agreement
    answers: dict[str, Answer] = {}
    ticket = caller.ask(BROKER, secrets.token_hex(16), Ticket(), Ticket)
    call = ticket.number
    query = agreed.matching.load().Query(agreed, holders, record, ticket)
    if agreed.lead:
        answers[agreed.lead] = caller.ask(agreed.lead, call, Ask(query.asks[agreed.lead]), Answer)
    shuffles = answers[agreed.lead].shuffles if agreed.lead else {}
    asks = {name: Ask(query.asks[name], shuffles.get(name)) for name in holders}
    answers |= caller.ask_each(call, {n: a for n, a in asks.items() if n != agreed.lead}, Answer)
    parcels = {name: answer.parcel for name, answer in answers.items()}
    rank = Rank(parcels, agreed.tokens.norms(record)[0], **query.for_broker())
    if (code := caller.ask(BROKER, call, rank, Label).code) >= agreed.n_classes:
        raise VeilError("The broker: Its label is none of the classes.")
    return code
