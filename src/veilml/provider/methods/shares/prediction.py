"""One server's part of classifying shared rows with shared weights. Only the class comes out."""

import math

import numpy as np

from veilml.core import progress
from veilml.crypto.sharing.functions import one_hot_of_greatest
from veilml.crypto.sharing.ring import Words, dot_rows, to_words
from veilml.crypto.sharing.server import Server
from veilml.provider.methods.shares.plan import WEIGHT_BITS, Plan
from veilml.provider.methods.shares.training import fourier_features

# Scores are compared with 14 fraction bits, and class weights have 8. That leaves 7 bits of the
# comparison's 30 for scores far beyond ±1.
_SCORE_BITS = 14
CLASS_WEIGHT_STEPS = 256
_COMPARISONS_AT_ONCE = 2048
_FEATURES_AT_ONCE = 2**20


def classify(
    server: Server, plan: Plan, weights: Words, rows: Words, class_weights: tuple[float, ...]
) -> Words:
    """Each row's class number, split. `weights` are `Trained.weights`, masked.

    A score estimates 2p − 1 for the class's probability p, so the class with the greatest
    weight · (score + 1) has the least expected cost.
    """
    # The weights come doubled, and their product with the features doubles them again.
    one = 2.0 ** (WEIGHT_BITS + 2) * plan.amplitude**2
    shift = math.floor(math.log2(one)) - _SCORE_BITS
    factors = to_words(CLASS_WEIGHT_STEPS * np.divide(class_weights, max(class_weights))).clip(1)
    step = min(
        _COMPARISONS_AT_ONCE // math.comb(plan.n_classes, 2), _FEATURES_AT_ONCE // plan.width
    )
    advance = progress.stage("Classifying", math.ceil(len(rows) / step))
    classes = []
    for start in range(0, len(rows), step):
        by_gamma = zip(
            fourier_features(server, plan, rows[start : start + step]), weights, strict=True
        )
        products = np.stack([dot_rows(*pair) for pair in by_gamma]).sum(axis=0, dtype=np.uint64)
        scores = server.truncate(server.twice(products), shift)
        if plan.n_scores == 1:
            scores = np.hstack([-scores, scores])
        merits = factors * (scores + server.constant(round(one / 2**shift)))
        numbers = np.arange(plan.n_classes, dtype=np.uint64)
        classes.append((one_hot_of_greatest(server, merits) * numbers).sum(axis=1, dtype=np.uint64))
        advance()
    return np.concatenate(classes)
