"""One owner's two steps: share a table as three jobs, and turn their results into a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from veilml.core.arrays import Floats, Ints, dense
from veilml.core.errors import VeilError, collecting_warnings
from veilml.core.guarantee import TO_HOLDER, Guarantee
from veilml.core.randomness import Entropy, Seed, streams
from veilml.crypto.party_key import PartyKey
from veilml.learn.encoding.fit import learn_encoding
from veilml.learn.encoding.metric import typical_squared_distance
from veilml.learn.encoding.record import REVEALS as ENCODING
from veilml.learn.folds import MAX_FOLDS, assign_folds, class_costs
from veilml.learn.metrics import positive_classes
from veilml.models.decision import warn_of_neglected_classes, with_calibration
from veilml.models.kinds.fourier import FourierScorer
from veilml.models.model import Model, Selection, check_threshold
from veilml.outsource.base import Rows
from veilml.outsource.secret_shared.key import SharesKey
from veilml.provider.methods.shares.messages import SharesJob, SharesResult
from veilml.provider.methods.shares.plan import LEAST_ROWS, Plan
from veilml.provider.methods.shares.receiving import jobs_of, local_servers, read_training
from veilml.provider.methods.shares.sealing import feature_words, label_words, share_part
from veilml.provider.methods.shares.terms import Contribution, TrainingTerms

# A tenth of the rows is held back, within these limits, and never over a quarter.
_LEAST_HELD_BACK, _MOST_HELD_BACK = 20, 1000
# A model is refused if its loss on them exceeds the reported one by this much, plus this many
# standard errors.
_ALLOWED_LOSS, _ALLOWED_ERRORS = 0.05, 4


@dataclass(frozen=True)
class SharesSettings:
    """The first fields are SecretSharedSVC's arguments, and mean the same."""

    class_weight: Any = None
    threshold: float | None = None
    random_state: Seed = None
    # The public keys of providers A and B, and of the dealer.
    servers: tuple[str, str, str] = field(default_factory=local_servers)


def share(rows: Rows, settings: SharesSettings) -> tuple[list[SharesJob], SharesKey]:
    """The seed steers what is held back, and the public plan. Every pad is drawn afresh."""
    if rows.weights is not None:
        raise VeilError("Training on shares takes no weights of rows. Use `class_weight`.")
    labels = rows.labels
    classes = rows.interface.classes
    check_threshold(settings.threshold, len(classes))
    costs = class_costs(settings.class_weight, classes, labels)
    public_rng, private_rng = streams(settings.random_state)
    trained, held_back = _hold_back(labels, rows.groups, private_rng)

    encoding = learn_encoding(rows.features, labels, rows.interface.scaled_fills)
    interface = replace(rows.interface, encoding=encoding)
    plan = Plan.for_sizes(len(trained), interface.width, len(classes), public_rng)
    features = dense(interface.encoded(rows.features))
    center = features.mean(axis=0)
    # The plan's gammas suit rows that lie as far apart as standardized ones do.
    distance = typical_squared_distance(features[private_rng.permutation(len(labels))[:1000]])
    scale = np.full(len(center), np.sqrt(2 * len(center) / distance))

    sent = trained[_placed_by_fold(plan, labels[trained], _take(rows.groups, trained), private_rng)]
    words = np.hstack(
        [feature_words((features[sent] - center) * scale), label_words(labels[sent], len(classes))]
    )
    owner = PartyKey.new()
    terms = TrainingTerms(
        id=Entropy().token(),
        servers=settings.servers,
        receiver=owner.public,
        contributions=(Contribution(owner.public, 0, len(sent), tuple(range(words.shape[1]))),),
        plan=plan,
        releases_model=True,
    )
    jobs = jobs_of(terms, [share_part(terms, 0, words, owner)])
    key = SharesKey(
        job_id=terms.id,
        terms=terms,
        receiver=owner,
        interface=interface,
        center=center,
        scale=scale,
        held_back=features[held_back],
        held_back_labels=labels[held_back],
        class_costs=costs,
        threshold=settings.threshold,
        job_guarantee=jobs[0].guarantee,
    )
    return jobs, key


def _hold_back(labels: Ints, groups: Any, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The rows to train on, and the others. Each class has its part, and no group is split."""
    if len(labels) < 2 * LEAST_ROWS:
        raise VeilError(
            f"Training on shares needs {2 * LEAST_ROWS} rows or more, not {len(labels)}."
        )
    wanted = np.clip(len(labels) // 10, _LEAST_HELD_BACK, _MOST_HELD_BACK)
    with collecting_warnings():  # They are about cross-validation, which this is not.
        folds = assign_folds(int(np.clip(len(labels) // wanted, 4, MAX_FOLDS)), labels, groups, rng)
    return np.flatnonzero(folds > 0), np.flatnonzero(folds == 0)


def _take(groups: Any, rows: Ints) -> Any:
    return None if groups is None else np.asarray(groups)[rows]


def _placed_by_fold(plan: Plan, labels: Ints, groups: Any, rng: np.random.Generator) -> Ints:
    """An order of the rows in which the servers' folds keep the class mix, and about each group."""
    with collecting_warnings():
        folds = assign_folds(plan.n_parts, labels, groups, rng)
    order = np.empty_like(folds)
    order[np.concatenate(plan.parts)] = np.lexsort((rng.random(len(folds)), folds))
    return order


def finish(results: Sequence[SharesResult], key: SharesKey) -> Model:
    plan = key.terms.plan
    reported, released = read_training(key.terms, results, key.receiver)
    assert released is not None
    frequencies = released.multiple * plan.radians
    model = Model(
        guarantee=_model_guarantee(key),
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
    _check_held_back(scores, labels, plan, reported.loss)
    model = with_calibration(
        model, scores, labels, class_costs=key.class_costs, threshold=key.threshold
    )
    warn_of_neglected_classes(model, scores, labels)
    return model


def _check_held_back(scores: Floats, labels: Ints, plan: Plan, reported: float) -> None:
    """The protocol does not notice cheating, so rows that no server had must bear out the score."""
    signs = np.where(labels[:, None] == np.array(positive_classes(plan.n_classes)), 1.0, -1.0)
    loss = float(np.square(1 - (signs * scores).clip(-1, 1)).mean())
    # A row's loss lies between 0 and 4, and in practice its variance is under twice its mean.
    variance = 2 * (reported + _ALLOWED_LOSS) * (1 / len(labels) + 1 / plan.n_scored_rows)
    if loss > reported + _ALLOWED_LOSS + _ALLOWED_ERRORS * np.sqrt(variance):
        raise VeilError(
            f"The servers report a loss of {reported:.2f}, but the model has {loss:.2f} on the "
            f"{len(labels):,} rows that were held back. One of them may have cheated, so no model "
            "was made. Do not just run it again at the same servers: one that cheats can learn "
            "about the rows from which of its attempts are refused."
        )


def _model_guarantee(key: SharesKey) -> Guarantee:
    stored = [
        "Weights that can betray who was in the table, and in which class. The shares do not "
        "protect a released model, and it must not reach a server.",
        *(key.interface.schema.reveals() if key.interface.schema else ()),
        ENCODING if key.interface.encoding else "Each feature's mean.",
    ]
    return key.job_guarantee.revealing(*(TO_HOLDER + text[0].lower() + text[1:] for text in stored))
