"""The protocol computes the ideal functionality of docs/shares-proof.md, and plain floats agree."""

import numpy as np
import pytest
from support import sharing

from veilml.crypto.sharing.server import Server
from veilml.crypto.sharing.wire import Role
from veilml.provider.methods.shares.plan import LARGEST_VALUE
from veilml.provider.methods.shares.receiving import read_classes, read_training
from veilml.provider.methods.shares.sealing import feature_words

RING = 2**64


def ideal_training(plan, table, uploads, coins):
    """In Python's integers, without shares. `uploads` and `coins` are the values x − r and c."""

    def truncate(x, bits):
        assert np.abs(x).max() < 2**62
        return x // 2**bits + (next(coins) % 2**bits < x % 2**bits)

    def circle(rows, multiple):
        angles = rows @ plan.frequencies.astype(object).T * multiple % RING
        radians = 2 * np.pi * ((angles // 2**48).astype(float) + 0.5) / 2**16
        return (
            np.rint(plan.amplitude * f(radians)).astype(int).astype(object)
            for f in (np.cos, np.sin)
        )

    rows, bits = np.split(table, [plan.n_features], axis=1)
    padded = uploads[:, : plan.n_features]
    features = []
    for multiple in plan.multiples:
        (cos, sin), (cos_r, sin_r) = circle(padded, multiple), circle(rows - padded, multiple)
        features.append(np.hstack([cos * cos_r - sin * sin_r, sin * cos_r + cos * sin_r]))

    width, upper = plan.width, np.triu_indices(plan.width + plan.n_scores)
    signs = (2 * bits - 1) * round(plan.amplitude**2)
    sums = []
    for Z in features:
        by_part = []
        for part in plan.parts:
            both = np.hstack([Z, signs])[part]
            matrix = 2 * both.T @ both
            matrix[upper] = matrix.T[upper] = truncate(matrix[upper], 27 + int(np.log2(width / 2)))
            by_part.append(matrix)
        whole = sum(by_part)
        sums.append([*(whole - matrix for matrix in by_part[: plan.n_folds]), whole])
    sums = np.array(sums)

    G, b = sums[..., :width, :width], sums[..., width:, :width]
    v = w = 0 * b
    candidates = []
    for t in range(1, plan.steps + 1):
        v = truncate((t - 1) * 2**34 // (t + 2) * v + 2 * (b * 2**28 - w @ G), 34)
        w = w + v
        if t in plan.stops:
            candidates.append(w)
    candidates = np.array(candidates)

    totals = np.zeros(candidates.shape[:2], object)
    for fold, part in enumerate(plan.parts[: plan.n_folds]):
        for gamma, Z in enumerate(features):
            scores = 2 * candidates[:, gamma, fold] @ Z[part].T * round(2**32 / plan.amplitude**2)
            turns = scores + (1 - bits[part].T) * 2**63
            coin = next(coins)
            to_middle_of_arc = 2**57 - coin % 2**58
            entries = ((turns + to_middle_of_arc) % RING // 2**52).astype(int)
            totals[:, gamma] += plan.verdicts[entries].astype(object).sum(axis=(1, 2))
    stop, gamma = np.unravel_index((totals % 2**32).argmin(), totals.shape)
    return totals, (plan.stops[stop], plan.multiples[gamma]), candidates[stop, gamma, -1]


@pytest.mark.parametrize(
    ("split", "n_classes", "kind", "n_folds"),
    [
        (None, 2, "normal", 1),
        ("rows", 2, "normal", 3),
        ("columns", 3, "normal", 3),
        ("rows", 2, "constant", 1),
        ("columns", 3, "huge", 3),
    ],
)
def test_plain_integers_reproduce_a_training_bit_for_bit(
    split, n_classes, kind, n_folds, monkeypatch
):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30, 3))
    y = X[:, :n_classes].argmax(axis=1)
    if kind == "constant":
        X, y = np.ones_like(X), np.ones_like(y)
    if kind == "huge":
        X = np.nextafter(LARGEST_VALUE, 0) * (X / np.abs(X).max(axis=1, keepdims=True))
    coins = []
    blind = Server.blind

    def noting_coins(server, x):
        blinded = blind(server, x)
        if server.role is Role.A:
            coins.append(blinded.astype(object))
        return blinded

    monkeypatch.setattr(Server, "blind", noting_coins)
    plan = sharing.small_plan(30, 3, n_classes, n_parts=3, n_folds=n_folds, steps=32)
    terms = sharing.training_terms(plan, split)
    words = sharing.table_words(X, y, n_classes)
    results, views = sharing.run(sharing.shared(terms, words))
    best, released = read_training(terms, results, sharing.OWNERS[0])

    table, uploads = words.astype(object), views[Role.A].table.astype(object)
    totals, choice, weights = ideal_training(plan, table, uploads, iter(coins))
    count = plan.n_scores * plan.n_scored_rows
    assert [(score.error_rate, score.loss) for score in released.scores.values()] == [
        (total // 2**32 / count, total % 2**32 / 256 / count) for total in totals.ravel()
    ]
    assert (released.steps, released.multiple) == choice and best == released.scores[choice]
    assert (released.weights * 2**28 == weights).all() and weights.any()


def fourier(plan, multiple, X):
    angles = multiple * X @ plan.radians.T
    return np.hstack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize(
    ("n_classes", "class_weights"), [(2, ()), (2, (1, 4)), (3, ()), (3, (8, 1, 2))]
)
def test_a_kept_model_classifies_as_plain_floats_do(n_classes, class_weights):
    rng = np.random.default_rng(2)
    X, new = rng.normal(size=(80, 3)), rng.normal(size=(400, 3))
    y = X[:, :n_classes].argmax(axis=1)
    plan = sharing.small_plan(80, 3, n_classes, n_frequencies=32)
    words = sharing.table_words(X, y, n_classes)
    # Under the same seeds, a training that releases its model tells which candidate was chosen.
    terms = sharing.training_terms(plan, "columns")
    results, _ = sharing.run(sharing.shared(terms, words))
    best, released = read_training(terms, results, sharing.OWNERS[0])
    terms = sharing.training_terms(plan, "columns", False, class_weights=class_weights)
    shelves = [sharing.Shelf() for _ in Role]
    results, _ = sharing.run(sharing.shared(terms, words), shelves)
    assert read_training(terms, results, sharing.OWNERS[0]) == (best, None)

    Z = fourier(plan, released.multiple, X)
    signs = 2.0 * words[:, 3:] - 1
    v = w = np.zeros((plan.width, plan.n_scores))
    for t in range(1, released.steps + 1):
        v = v * (t - 1) / (t + 2) + 2 * Z.T @ (signs - Z @ w) / (80 * 32)
        w = w + v
    assert np.abs(w.T - released.weights).max() < 1e-4
    scores = fourier(plan, released.multiple, new) @ w
    scores = np.hstack([-scores, scores]) if n_classes == 2 else scores
    costs = np.array(class_weights or [1] * n_classes)
    merits = costs / costs.max() * (scores + 1)

    query = sharing.query_terms(terms, new.shape, "columns")
    results, _ = sharing.run(sharing.shared(query, feature_words(new)), shelves)
    classes = read_classes(query, results, n_classes, sharing.OWNERS[0])
    assert (merits[np.arange(400), classes] > merits.max(axis=1) - 1e-3).all()
    assert (classes != scores.argmax(axis=1)).mean() > 0.05 or not class_weights
