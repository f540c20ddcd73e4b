"""The querier's side of training and querying on shares. It carries parts that it cannot read."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Protocol

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Bytes, Ints, Matrix
from veilml.core.errors import LeakError, VeilError
from veilml.crypto.party_key import PartyKey
from veilml.joint.messages import Begin, Consent, Intent, Part, Propose, Relay
from veilml.joint.parties.party import Caller
from veilml.joint.parties.querier import greet
from veilml.joint.shares.guarantees import on_shares
from veilml.joint.shares.layout import Layout, query_id
from veilml.joint.shares.model import SharedModel, scoring_of
from veilml.learn.folds import costs_of_counts
from veilml.models.interface import Interface, class_weights
from veilml.models.kinds.fourier import FourierScorer
from veilml.models.model import Model, Selection
from veilml.provider.methods.shares.messages import SharesJob, SharesResult
from veilml.provider.methods.shares.plan import LEAST_ROWS, Plan
from veilml.provider.methods.shares.prediction import CLASS_WEIGHT_STEPS
from veilml.provider.methods.shares.receiving import jobs_of, read_classes, read_training
from veilml.provider.methods.shares.sealing import share_part
from veilml.provider.methods.shares.terms import QueryTerms, TrainingTerms

_MOST_FREQUENCIES = 1024
_GUARANTEE_BYTES = 16_384


class ThreeServers(Protocol):
    @property
    def public_keys(self) -> tuple[str, str, str]: ...

    def check(self) -> object: ...

    def run(self, jobs: Sequence[SharesJob]) -> list[SharesResult]: ...


def public_weights(class_weight: Any, interface: Interface) -> tuple[float, ...]:
    if class_weight is None:
        return ()
    if isinstance(class_weight, str) and class_weight == "balanced":
        raise LeakError(
            "`class_weight='balanced'` would disclose the holders' totals of each class, since "
            "the weights are public. Give each class's weight from public knowledge."
        )
    classes = interface.classes
    costs = costs_of_counts(class_weights(class_weight, interface), classes, np.ones(len(classes)))
    if costs.max() > CLASS_WEIGHT_STEPS * costs.min():
        raise VeilError(f"On shares, class weights may differ by a factor of {CLASS_WEIGHT_STEPS}.")
    return tuple(costs.tolist())


def largest_model_bytes(interface: Interface, release: bool) -> int:
    """An upper bound on the file that a training writes."""
    n_numbers = _MOST_FREQUENCIES * (interface.n_features + 2 * len(interface.classes) + 2)
    header = 2 * len(json.dumps(asdict(interface))) + _GUARANTEE_BYTES
    return header + (8 * n_numbers if release else 0)


def check_servers(layout: Layout, servers: ThreeServers) -> None:
    if tuple(servers.public_keys) != layout.servers:
        raise VeilError(
            "The public keys of `providers` are not the servers of the parties' file, in its order."
        )
    servers.check()  # Before any holder spends its budget.


def check_model(layout: Layout, model: SharedModel) -> None:
    if model.context != layout.context:
        raise VeilError(
            "This model was trained with another schema, other holders or other servers than the "
            "parties' file has."
        )


def train(
    caller: Caller,
    key: PartyKey,
    servers: ThreeServers,
    interface: Interface,
    release: bool = False,
    weights: tuple[float, ...] = (),
) -> Model | SharedModel:
    agreed = caller.agreement
    layout = Layout(agreed)
    check_servers(layout, servers)
    call = secrets.token_hex(16)
    sizes, orders = _settle_rows(caller, call, release)
    n_rows = sizes[agreed.lead] if agreed.lead else sum(sizes.values())
    if n_rows < LEAST_ROWS:
        hint = " IDs match as text, so 007 is not 7." if agreed.lead else ""
        raise VeilError(
            f"The holders have {n_rows} labeled row(s) to train on together, and {LEAST_ROWS} or "
            f"more are needed.{hint}"
        )
    terms = TrainingTerms(
        id=secrets.token_hex(16),
        servers=layout.servers,
        receiver=key.public,
        contributions=layout.for_training(sizes),
        plan=Plan.for_sizes(n_rows, agreed.n_features, agreed.n_classes, np.random.default_rng()),
        releases_model=release,
        class_weights=weights,
        context=layout.context,
    )
    proposals = {name: Propose(terms, orders.get(name)) for name in layout.holders}
    parts = [part.sealed for part in caller.ask_each(call, proposals, Part).values()]
    best, released = read_training(terms, servers.run(jobs_of(terms, parts)), key)
    guarantee = on_shares(agreed, release)
    score = 1 - best.error_rate
    if released is None:
        holders = tuple(layout.holders)
        classes = interface.class_names
        return SharedModel(
            guarantee, terms.id, terms.context, holders, classes, n_rows, score, weights
        )
    frequencies = released.multiple * terms.plan.radians
    center = np.zeros(agreed.n_features)
    scorer = FourierScorer.of(frequencies, released.weights, center, layout.scale)
    gamma = terms.plan.gamma(released.multiple)
    selection = Selection(None, gamma, scoring_of(agreed.n_classes), score)
    return Model(guarantee, interface, _weighted(scorer, weights), selection)


def _settle_rows(
    caller: Caller, call: str, release: bool
) -> tuple[dict[str, int], dict[str, Bytes]]:
    """Each holder's number of rows and, by columns, their order, sealed for each but the leader."""
    agreed = caller.agreement
    statuses = greet(caller, agreed.holders, "shares", 1)
    n_ids = {name: status.n_records for name, status in statuses.items() if agreed.lead}
    begun = caller.ask_each(call, dict.fromkeys(statuses, Begin(release, n_ids)), Relay)
    if (lead := agreed.lead) is None:
        return {name: answer.n_rows for name, answer in begun.items()}, {}
    progress.report("Matching IDs", 0, 0)
    others = [name for name in statuses if name != lead]

    def parcels(sender: str, relay: Relay, recipients: list[str]) -> dict[str, Bytes]:
        if sorted(relay.parcels) != recipients:
            raise VeilError(f"{agreed.title(sender)}: Its parcels are not for the right holders.")
        return relay.parcels

    asks = parcels(lead, begun[lead], others)
    answers = caller.ask_each(call, {name: Relay({lead: asks[name]}) for name in others}, Relay)
    for_lead = {name: parcels(name, answers[name], [lead])[lead] for name in others}
    aligned = caller.ask(lead, call, Relay(for_lead), Relay)
    return dict.fromkeys(statuses, aligned.n_rows), parcels(lead, aligned, others)


def _weighted(scorer: FourierScorer, weights: tuple[float, ...]) -> FourierScorer:
    """As on shares, the class with the greatest weight · (score + 1) is predicted."""
    if not weights:
        return scorer
    if scorer.n_scores == 1:
        negative, positive = weights
        return replace(scorer, biases=scorer.biases + (positive - negative) / (positive + negative))
    factors = np.divide(weights, max(weights))
    return replace(
        scorer, weights=factors[:, None] * scorer.weights, biases=factors * (scorer.biases + 1) - 1
    )


def classify(
    caller: Caller,
    key: PartyKey,
    servers: ThreeServers,
    model: SharedModel,
    features: Matrix = None,
    ids: tuple[str, ...] = (),
) -> Ints:
    """The class numbers of the querier's own rows, or else of the people with these IDs."""
    layout = Layout(caller.agreement)
    check_model(layout, model)
    check_servers(layout, servers)
    n_rows = len(ids) or features.shape[0]
    words = None if ids else layout.words(None, features)
    call = secrets.token_hex(16)
    terms = QueryTerms(
        id=query_id(call, ids),
        servers=layout.servers,
        receiver=key.public,
        contributions=layout.for_query(caller.party.name, n_rows, bool(ids)),
        model_id=model.model_id,
        n_rows=n_rows,
    )
    holders = layout.holders
    greet(caller, holders, "predict", n_rows)
    caller.ask_each(call, dict.fromkeys(holders, Intent(model.model_id, n_rows, ids)), Relay)
    consents = caller.ask_each(call, dict.fromkeys(holders, Consent(terms)), Part)
    parts = [part.sealed for part in consents.values()]
    if words is not None:
        parts.append(share_part(terms, len(holders), words, key))
    results = servers.run(jobs_of(terms, parts))
    return read_classes(terms, results, caller.agreement.n_classes, key)
