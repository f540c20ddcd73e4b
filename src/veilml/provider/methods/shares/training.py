"""One server's part of training on shares.

With G = ZᵀZ/(nh), b = Zᵀy/(nh) and y = ±1 for each class, gradient descent with momentum minimizes

    wᵀGw − 2bᵀw,   by   v ← v·(t − 1)/(t + 2) + 2(b − Gw),   w ← w + v.

G has trace 1, so that is stable on any table, and needs no division. The number of steps is fixed,
since stopping on convergence would leak. All gammas and folds take their steps together.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Ints
from veilml.crypto.sharing.functions import look_up_roughly, one_hot_of_greatest
from veilml.crypto.sharing.ring import GRAM_ROWS, Words, dot_rows, gram, word
from veilml.crypto.sharing.server import Server
from veilml.provider.methods.shares.plan import GRAM_BITS, MOST_SCORED_ROWS, WEIGHT_BITS, Plan

# About a dozen copies of a block are in memory or on their way at once.
BLOCK_ROWS = GRAM_ROWS // 2
# The dealer sends 64 words for each score that is looked up.
_SCORES_AT_ONCE = 32_768


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    """One server's shares of the outcome, all split."""

    # The held-out errors and loss of each candidate, of shape (n_stops, n_multiples).
    totals: Words
    # One-hot at the least loss, of the same shape.
    choice: Words
    # Twice the chosen candidate's totals, of shape (1,).
    best_totals: Words
    # Twice its weights, of shape (n_multiples, n_scores, width). They are zero for every other
    # gamma, so that prediction on shares does not show which one was chosen.
    weights: Words


class _HeldOut(NamedTuple):
    """The masked features of some held-out rows, under one gamma."""

    gamma: int
    fold: int
    rows: Ints
    features: Words


def train(server: Server, plan: Plan, table: Words) -> Trained:
    """`table` is in input form: each row's features, then a bit for each positive class."""
    bits = server.split_input(table[:, plan.n_features :])
    sums, held_out = _sum_rows(server, plan, table[:, : plan.n_features], bits)
    sums = _training_sums(sums, plan.n_folds)
    candidates = _solve(server, plan, sums)
    totals = _validate(server, plan, candidates, held_out, bits)
    # The comparison reads only the lower half of each word, which is the loss.
    choice = one_hot_of_greatest(server, -totals.ravel()).reshape(totals.shape)
    masked_choice = server.mask(choice)
    best_totals = (masked_choice * server.mask(totals)).reshape(1, -1).sum(axis=1, dtype=np.uint64)
    weights = (masked_choice[:, :, None, None] * candidates[:, :, -1]).sum(axis=0, dtype=np.uint64)
    return Trained(totals, choice, server.twice(best_totals), server.twice(weights))


def fourier_features(server: Server, plan: Plan, rows: Words) -> Iterator[Words]:
    """For each gamma, the masked (cos, sin) of rows in input form, at a scale of amplitude².

    A and B know the angles of x − r, and the dealer those of r. It deals their cosines and sines,
    and the angle-sum formulas give the rest.
    """
    angles = dot_rows(rows, plan.frequencies.view(np.uint64))
    for multiple in plan.multiples:
        cos, sin = plan.cos_and_sin(angles * word(multiple))
        dealt_cos = server.deal(cos)
        dealt_sin = server.deal(sin)
        if server.is_dealer:
            features = np.zeros((len(rows), plan.width), np.uint64)
        else:
            features = np.hstack(
                [dealt_cos * cos - dealt_sin * sin, dealt_sin * cos + dealt_cos * sin]
            )
        yield server.mask_dealt(features)


def _sum_rows(server: Server, plan: Plan, rows: Words, bits: Words) -> tuple[Words, list[_HeldOut]]:
    """The masked [Z y]ᵀ[Z y]/(nh) of each gamma and part, and the features that will be scored."""
    signs = server.mask((bits + bits - server.constant(1)) * word(round(plan.amplitude**2)))
    size = plan.width + plan.n_scores
    sums = np.zeros((len(plan.multiples), len(plan.parts), size, size), np.uint64)
    blocks = [
        (part, start, own[start : start + BLOCK_ROWS])
        for part, own in enumerate(plan.parts)
        for start in range(0, len(own), BLOCK_ROWS)
    ]
    advance = progress.stage("Summing the rows", len(blocks) * len(plan.multiples))
    held_out = []
    for part, start, block in blocks:
        for gamma, features in enumerate(fourier_features(server, plan, rows[block])):
            sums[gamma, part] += gram(np.hstack([features, signs[block]]))
            if part < plan.n_folds and start < MOST_SCORED_ROWS:
                held_out.append(_HeldOut(gamma, part, block, features))
            advance()
    # The sums are about 2⁶¹ in all. This shift divides by h too.
    shift = 61 + len(plan.frequencies).bit_length() - 1 - GRAM_BITS
    upper = np.triu(np.ones((size, size), dtype=bool))
    for matrix in sums.reshape(-1, size, size):
        packed = server.mask(server.truncate(server.twice(matrix[upper]), shift))
        matrix[upper] = packed
        matrix.T[upper] = packed
    return sums, held_out


def _training_sums(sums: Words, n_folds: int) -> Words:
    """Masked values add. The first models each leave out a fold, and the last has all rows."""
    whole = sums.sum(axis=1, keepdims=True, dtype=np.uint64)
    return np.concatenate([whole - sums[:, :n_folds], whole], axis=1)


def _solve(server: Server, plan: Plan, sums: Words) -> Words:
    """Masked weights of shape (n_stops, n_multiples, n_models, n_scores, width)."""
    grams = sums[..., : plan.width, : plan.width]
    twice_b = server.split_twice(sums[..., plan.width :, : plan.width]) << word(WEIGHT_BITS)
    weights = np.zeros_like(twice_b)
    velocity = np.zeros_like(twice_b)
    advance = progress.stage("Solving", plan.steps)
    candidates = []
    for step in range(1, plan.steps + 1):
        momentum = word(((step - 1) << GRAM_BITS) // (step + 2))
        twice_Gw = server.twice(dot_rows(server.mask(weights), grams))
        velocity = server.truncate(momentum * velocity + twice_b - twice_Gw, GRAM_BITS)
        weights = weights + velocity
        if step in plan.stops:
            candidates.append(weights)
        advance()
    return server.mask(np.stack(candidates))


def _validate(
    server: Server, plan: Plan, candidates: Words, held_out: list[_HeldOut], bits: Words
) -> Words:
    to_turns = word(round(2.0 ** (60 - WEIGHT_BITS) / plan.amplitude**2))  # A score of 8 is a turn.
    totals = np.zeros(candidates.shape[:2], np.uint64)
    step = max(1, _SCORES_AT_ONCE // (len(candidates) * plan.n_scores))
    advance = progress.stage("Validating", len(held_out))
    for gamma, fold, rows, features in held_out:
        turns = server.twice(dot_rows(candidates[:, gamma, fold], features)) * to_turns
        turns += (bits[rows].T + server.constant(1)) << word(63)  # Half a turn if the bit is 0.
        for start in range(0, len(rows), step):
            verdicts = look_up_roughly(server, turns[..., start : start + step], plan.verdicts)
            totals[:, gamma] += verdicts.sum(axis=(1, 2), dtype=np.uint64)
        advance()
    return totals
