"""The owners' two steps: share a table as three jobs, and turn their results into a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from veilml.core.arrays import Floats, Ints, dense
from veilml.core.errors import VeilError, collecting_warnings
from veilml.core.randomness import Entropy, Seed, streams
from veilml.crypto.party_key import PartyKey
from veilml.learn.encoding.fit import learn_encoding
from veilml.learn.encoding.metric import typical_squared_distance
from veilml.learn.folds import assign_folds, class_costs
from veilml.models.decision import warn_of_neglected_classes, with_calibration
from veilml.models.kinds.fourier import FourierScorer
from veilml.models.model import Model, Selection, check_threshold
from veilml.outsource.base import Rows
from veilml.outsource.secret_shared import guarantees
from veilml.outsource.secret_shared.held_back import check_held_back, hold_back
from veilml.outsource.secret_shared.key import SharesKey
from veilml.outsource.secret_shared.split import Split
from veilml.provider.methods.shares.messages import SharesJob, SharesResult
from veilml.provider.methods.shares.plan import Plan
from veilml.provider.methods.shares.receiving import jobs_of, local_servers, read_training
from veilml.provider.methods.shares.sealing import feature_words, label_words, share_part
from veilml.provider.methods.shares.terms import TrainingTerms


@dataclass(frozen=True)
class SharesSettings:
    """The first fields are SecretSharedSVC's arguments, and mean the same."""

    class_weight: Any = None
    threshold: float | None = None
    random_state: Seed = None
    # The public keys of providers A and B, and of the dealer.
    servers: tuple[str, str, str] = field(default_factory=local_servers)
    split: Split = field(default_factory=lambda: Split(n_owners=1))


def share(rows: Rows, settings: SharesSettings) -> tuple[list[SharesJob], SharesKey]:
    """The seed steers what is held back, and the public plan. Every pad is drawn afresh."""
    if rows.weights is not None:
        raise VeilError("Training on shares takes no weights of rows. Use `class_weight`.")
    labels = rows.labels
    classes = rows.interface.classes
    check_threshold(settings.threshold, len(classes))
    costs = class_costs(settings.class_weight, classes, labels)
    public_rng, private_rng = streams(settings.random_state)
    trained, held_back = hold_back(labels, rows.groups, private_rng)

    split = settings.split
    interface = rows.interface
    if split.n_owners == 1:  # The encoding needs all columns and labels in one place.
        encoding = learn_encoding(rows.features, labels, interface.scaled_fills)
        interface = replace(interface, encoding=encoding)
    plan = Plan.for_sizes(len(trained), interface.width, len(classes), public_rng)
    features = dense(interface.encoded(rows.features))
    center = features.mean(axis=0)
    scale = _scales(features, split, private_rng)

    groups = _take(rows.groups, trained)
    order = _placed_by_fold(plan, labels[trained], groups, split.owners_of(trained), private_rng)
    sent = trained[order]
    words = np.hstack(
        [feature_words((features[sent] - center) * scale), label_words(labels[sent], len(classes))]
    )
    owners = [PartyKey.new() for _ in range(split.n_owners)]
    terms = TrainingTerms(
        id=Entropy().token(),
        servers=settings.servers,
        receiver=owners[0].public,
        contributions=split.contributions([owner.public for owner in owners], sent, words.shape[1]),
        plan=plan,
        releases_model=True,
    )
    parts = [
        share_part(terms, index, words[part.rows].take(part.columns, axis=1), owners[index])
        for index, part in enumerate(terms.contributions)
    ]
    jobs = jobs_of(terms, parts)
    key = SharesKey(
        job_id=terms.id,
        terms=terms,
        receiver=owners[0],
        interface=interface,
        center=center,
        scale=scale,
        held_back=features[held_back],
        held_back_labels=labels[held_back],
        class_costs=costs,
        threshold=settings.threshold,
        model_guarantee=guarantees.of_model(jobs[0].guarantee, interface, split),
    )
    return jobs, key


def _scales(features: Floats, split: Split, rng: np.random.Generator) -> Floats:
    """The plan's gammas suit rows that lie as far apart as standardized ones do."""
    if split.n_owners == 1:  # One factor for all features keeps the metric.
        distance = typical_squared_distance(features[rng.permutation(len(features))[:1000]])
        return np.full(features.shape[1], np.sqrt(2 * features.shape[1] / distance))
    spreads = features.std(axis=0)
    low, high = features.min(axis=0), features.max(axis=0)
    # A yes/no feature is standardized only halfway, or the rarest would rule the distances.
    is_indicator = ((features == low) | (features == high)).all(axis=0)
    spreads = np.where(is_indicator, np.sqrt(spreads * (high - low) / 2), spreads)
    varies = high - low > 1e-12 * np.maximum(np.abs(low), np.abs(high))
    return np.asarray(1 / np.where(varies & (spreads > 0), spreads, np.inf))


def _take(groups: Any, rows: Ints) -> Any:
    return None if groups is None else np.asarray(groups)[rows]


def _placed_by_fold(
    plan: Plan, labels: Ints, groups: Any, owners: Ints, rng: np.random.Generator
) -> Ints:
    """An order of the rows in which the servers' folds keep the class mix, and about each group.

    Each owner's rows stay in that owner's run of the table.
    """
    with collecting_warnings():
        folds = assign_folds(plan.n_parts, labels, groups, rng)
    places = np.concatenate(plan.parts)
    places = places[np.argsort(owners[places], kind="stable")]
    order = np.empty_like(folds)
    order[places] = np.lexsort((rng.random(len(folds)), folds, owners))
    return order


def finish(results: Sequence[SharesResult], key: SharesKey) -> Model:
    plan = key.terms.plan
    reported, released = read_training(key.terms, results, key.receiver)
    assert released is not None
    frequencies = released.multiple * plan.radians
    model = Model(
        guarantee=key.model_guarantee,
        interface=key.interface,
        scorer=FourierScorer.of(frequencies, released.weights, key.center, key.scale),
        selection=Selection(
            None,
            plan.gamma(released.multiple),
            "accuracy" if plan.n_scores == 1 else "accuracy of each class against the rest",
            1 - reported.error_rate,
        ),
    )
    scores = model.scorer.scores(key.held_back)
    labels = key.held_back_labels
    check_held_back(scores, labels, plan, reported.loss)
    model = with_calibration(
        model,
        scores,
        labels,
        class_costs=key.class_costs,
        threshold=key.threshold,
        fitted_with_costs=False,
    )
    warn_of_neglected_classes(model, scores, labels)
    return model
