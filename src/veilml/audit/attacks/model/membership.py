"""Membership inference on one person. Knows: their row, and the model's answers."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from veilml.audit.attacks.attack import Attack, Given, Knowledge, Suspicions
from veilml.audit.attacks.views import ModelView
from veilml.audit.clock import Clock
from veilml.core.arrays import Floats


def recover(view: ModelView, given: Given, clock: Clock) -> Suspicions:
    assert given.outsiders is not None
    outsiders, margins = given.outsiders, view.margins(given.rows, given.labels)
    # A model is sure of an easy row whether it saw it or not. A second model tells which are easy.
    second = ExtraTreesClassifier(50, min_samples_leaf=2, random_state=0)
    probabilities = second.fit(outsiders.rows, outsiders.labels).predict_proba(given.rows)
    ease = (probabilities * (second.classes_ == given.labels[:, None])).sum(axis=1)
    usual = view.margins(outsiders.rows, outsiders.labels)
    on_the_margin = -np.abs(margins - 1)  # Where an SVM puts its free support vectors.
    return Suspicions(np.column_stack([margins, _ranks(margins, usual) - ease, on_the_margin]))


def _ranks(values: Floats, among: Floats) -> Floats:
    among = np.sort(among)
    ends = np.searchsorted(among, values) + np.searchsorted(among, values, side="right")
    return np.asarray(ends / (2 * len(among)))


ATTACK = Attack(
    "membership",
    "Whether one person was in the table",
    ModelView,
    Knowledge.THE_ROW_IN_QUESTION,
    recover,
    "The model treats its own rows differently. Regularize it more, or train with differential "
    "privacy (`veilml.train` with `epsilon`).",
)
