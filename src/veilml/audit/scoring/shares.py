"""Scoring the attacks on a server's view of shares, and on the labels behind a model."""

from dataclasses import replace

import numpy as np
from scipy.stats import binom

from veilml.audit.attacks.attack import Labels, Oddities
from veilml.audit.findings import Finding, Rate
from veilml.core.arrays import Ints

# The probability, at most, that a view of uniform words is flagged. A real defect is far rarer
# under chance than this, so the strictness costs nothing.
_FALSE_ALARMS = 1e-9
# With fewer mistakes of the model than this, correcting most of them could pass for luck.
_LEAST_MISTAKES = 10


def score_oddities(blank: Finding, answer: Oddities) -> Finding:
    chances = answer.chances * len(answer.chances)  # Bonferroni's correction.
    n_odd = int(np.sum(chances < _FALSE_ALARMS))
    by_chance = Rate.of(0, len(chances))
    return replace(
        blank,
        measure="messages and columns, or their sums and differences, told from random words",
        attack=Rate.of(n_odd, len(chances)),
        guessing=by_chance,
        control=by_chance,
        p_value=float(chances.min()) if n_odd else 1.0,
    )


def score_labels(blank: Finding, answer: Labels, labels: Ints) -> Finding:
    """A model is meant to predict labels, so the attack must beat the model's own predictions."""
    hits = answer.values == labels
    baselines = [labels == np.bincount(labels).argmax(), answer.predicted == labels]
    # McNemar's test, on the rows for which just one of the two is right.
    p_value = max(
        binom.sf(np.sum(hits & ~baseline) - 1, np.sum(hits ^ baseline), 0.5)
        for baseline in baselines
    )
    attack, guessing, control = (Rate.of(right.sum(), len(right)) for right in (hits, *baselines))
    missed = ~baselines[1]
    note = (
        f"It has the labels of {np.sum(hits & missed):,} of the {missed.sum():,} rows that the "
        "model's scores get wrong. Those scores are the control."
    )
    are_too_few = bool(missed.sum() < _LEAST_MISTAKES)
    if are_too_few:
        note += " So few mistakes can hardly tell a leak from a good prediction."
    return replace(
        blank,
        measure="labels guessed right",
        attack=attack,
        guessing=guessing,
        control=control,
        p_value=float(p_value),
        rows_recovered=attack.hits,
        cut_short=are_too_few,
        note=note,
    )
