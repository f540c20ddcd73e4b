"""Private k-NN and matching in one process: the labels, and what the messages hold."""

import itertools
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.recorder import Recorder, arrays_in
from tenseal import sealapi

import veilml
from veilml.core.randomness import Entropy
from veilml.crypto import curve
from veilml.crypto.seal import bfv, serial, slots
from veilml.joint import messages
from veilml.joint.knn.bfv_key import BfvKey
from veilml.joint.knn.similarity import vote
from veilml.joint.parties import local
from veilml.joint.parties.querier import classify

PROTOCOLS = pytest.mark.parametrize("protocol", ["bfv", "dh"])
WORDS = ["fever", "cough", "rash", "nausea", "ache", "chills"]


def plain_labels(records, labels, queries, k):
    """Equation 1 and the vote, with ranks in exact arithmetic."""

    def squared(first, second):
        a, b = Counter(first), Counter(second)
        norms = sum(n * n for n in a.values()) * sum(n * n for n in b.values())
        jaccard = Fraction(len(set(a) & set(b)), len(set(a) | set(b)) or 1)
        return Fraction(sum(a[t] * b[t] for t in a) ** 2, norms or 1) * jaccard**2

    for query in queries:
        scores = [squared(query, record) for record in records]
        votes, last = dict.fromkeys(sorted(set(labels)), 0), sorted(scores)[-k]
        for score, label in zip(scores, labels, strict=True):
            votes[label] += float(score) ** 0.5 * (score >= last) if any(scores) else 1
        yield max(votes, key=lambda label: round(votes[label], 9))


def test_similarity_is_cosine_times_jaccard():
    first, second = list("pstnqkrm"), list("kmtkmqm")  # The paper's example.
    assert veilml.bwc_similarity(first, second) == pytest.approx(0.3195, abs=1e-4)
    assert veilml.bwc_similarity(first, first) == pytest.approx(1)
    assert veilml.bwc_similarity([], []) == 0
    with pytest.raises(veilml.VeilError, match="Split a text"):
        veilml.bwc_similarity("a b", ["a"])


@PROTOCOLS
@pytest.mark.parametrize("split", ["rows", "columns"])
def test_tables_get_the_plain_labels(protocol, split, rng):
    X, y = rng.uniform(-1.1, 1.1, (52, 5)), rng.choice(["a", "b", "c"], 40)
    X, queries = X[:40], X[40:]
    parts = [(X[:9], y[:9]), (X[9:10], y[9:10]), (X[10:], y[10:])]
    parts = parts if split == "rows" else [(X[:, :1], None), (X[:, 1:3], y), (X[:, 3:], y)]
    model = veilml.PrivateKNN(3, protocol, bins=4, split=split).fit(parts)
    tokens = [
        [[(c, t, x > t) for c, x in enumerate(row) for t in (-0.5, 0, 0.5)] for row in rows]
        for rows in (X, queries)
    ]
    assert list(model.predict(queries)) == list(plain_labels(tokens[0], y, tokens[1], 3))


@PROTOCOLS
def test_token_lists_with_counts_get_the_plain_labels(protocol, rng):
    records = [rng.choice(WORDS, rng.integers(0, 7)).tolist() for _ in range(24)]
    records[:8], y = [list(set(each)) for each in records[:8]], rng.integers(0, 4, 24)
    queries = [rng.choice([*WORDS, "new"], size).tolist() for size in range(10)]
    model = veilml.PrivateKNN(2, protocol, vocabulary=WORDS)
    model.fit([(records[:8], y[:8]), (records[8:], y[8:])])
    assert list(model.predict(queries)) == list(plain_labels(records, y, queries, 2))


@pytest.mark.parametrize(("protocol", "split"), [("bfv", "columns"), ("dh", "rows")])
def test_a_schema_brings_categories_and_gaps(protocol, split, cli, patients):
    cli("schema patients.csv --label outcome -o schema.toml")
    X, y, queries = patients[:40], patients.outcome[:40], patients[40:50].assign(ward="south")
    parts = [(X[["ward"]], y), (X[["marker", "age"]], None)] if split == "columns" else [(X, y)]
    model = veilml.PrivateKNN(5, protocol, bins=8, split=split, schema="schema.toml").fit(parts)
    plain = plain_labels(model.tokenize(X), list(y), model.tokenize(queries), 5)
    assert list(model.predict(queries)) == list(plain)


@given(st.integers(1, 40), st.integers(1, 3000), st.data())
def test_slots_give_the_matrix_product(width, n_rows, data):
    layout, rng = slots.Layout(width, data.draw(st.integers(1, width))), np.random.default_rng(0)
    matrix, vector = rng.integers(-3, 4, (n_rows, width)), rng.integers(0, 9, width)
    runs = [(layout.spread(matrix[r]) * layout.tiled(vector)).sum(0) for r in layout.runs(n_rows)]
    assert np.array_equal(layout.gather(np.array(runs), n_rows), matrix @ vector % slots.MODULUS)


def test_an_answer_is_flooded_and_made_fresh(rng):
    key, weights = BfvKey(), rng.integers(0, slots.MODULUS, (3, slots.SLOTS))
    multiplier = bfv.Multiplier(key.public, Entropy())
    vector = multiplier.open(bfv.encrypt(key.public, weights))

    def product():
        return multiplier.product(vector, weights, 0 * weights[0])

    first, second = product(), product()
    decrypted = key.decrypt(serial.save([first]))[0]
    assert np.array_equal(decrypted, (weights**2).sum(axis=0) % slots.MODULUS)
    assert 1 <= key._decryptor.invariant_noise_budget(first) <= 3
    assert first[slots.SLOTS] != second[slots.SLOTS]
    # The flood is over 2⁵⁸ times the noise that depends on the weights.
    term = next(multiplier._terms(vector, weights))
    sealapi.Evaluator(bfv.context()).transform_from_ntt_inplace(term)
    assert key._decryptor.invariant_noise_budget(term) > 61


@PROTOCOLS
def test_no_message_holds_a_token_and_a_repeat_shares_nothing(protocol, rng, monkeypatch):
    records = [rng.choice(WORDS, 3, replace=False).tolist() for _ in range(60)]
    y, record = np.arange(60) % 20, Recorder(monkeypatch)
    model = veilml.PrivateKNN(1, protocol, vocabulary=WORDS)
    model.fit([(records[:30], y[:30]), (records[30:], y[30:])]).predict([records[0]])
    first = record.take()
    model.predict([records[0]])
    second = record.take()
    items = [f"{word} {at} {at}" for word in WORDS for at in (0, 1)]
    points = list(map(curve.point_of, items))
    secrets = [*(word.encode() for word in WORDS), *points, *curve.marks(points)]
    assert not [each for each in secrets for sent in first if each in sent.plain]

    def pieces(messages):
        # SEAL's headers and its parameters' ID open each ciphertext.
        payloads = [
            part.tobytes()[200 * (len(part) > 50_000) :]
            for sent in messages
            for part in arrays_in(sent.body, skip=("labels", "norms", "ends"))
        ]
        return {own[at : at + 16] for own in payloads for at in range(0, len(own) - 15, 16)}

    assert len(pieces(first)) > 1000 and not pieces(first) & pieces(second)
    orders = [sent.body.labels for sent in first + second if sent.body.type == "scores"]
    assert len({tuple(each) for each in orders}) == 4
    assert {sent.body.type for sent in first if sent.recipient == "querier"} == {
        *("status", "ticket", "answer", "label")
    }
    if protocol == "bfv":  # Each slot is masked, and a record's matches are at most 3.
        masks = [sent.body.masks for sent in first if sent.body.type == "scores"]
        assert np.median(masks) > 1000
    else:  # Records that share a token share no point, and the query is padded.
        doubled = [sent.body.doubled[0] for sent in first if sent.body.type == "scores"]
        assert len(np.unique(np.vstack([own.points for own in doubled]), axis=0)) == 180
        assert {len(own.marks) for own in doubled} == {30 * 16}


@PROTOCOLS
@pytest.mark.parametrize("split", ["rows", "columns"])
def test_no_message_holds_a_tables_row_or_token(protocol, split, rng, monkeypatch):
    X, y, record = rng.uniform(-1, 1, (12, 4)), np.arange(12) % 2, Recorder(monkeypatch)
    parts = [(X[:6], y[:6]), (X[6:], y[6:])] if split == "rows" else [(X[:, :2], y), (X[:, 2:], y)]
    model, payloads = veilml.PrivateKNN(1, protocol, bins=4, split=split).fit(parts), []
    tokens = {token for row in model.tokenize(X) for token in row}
    points = [curve.point_of(f"{token} {at} {at}") for token in tokens for at in (0, 1)]
    secrets = [*(value.tobytes() for value in X.ravel()), *points, *curve.marks(points)]
    for _ in range(2):
        model.predict(X[:1])
        sent = record.take()
        assert not [each for each in secrets for own in sent if each in own.plain]
        parts = (part for own in sent for part in arrays_in(own.body, ("labels", "norms", "ends")))
        payloads.append({part.tobytes()[-16:] for part in parts if part.nbytes >= 16})
    assert payloads[0] and not payloads[0] & payloads[1]


def test_a_query_like_no_record_gets_the_commonest_class():
    model = veilml.PrivateKNN(1, "dh").fit([["a"], ["b"], ["c"]], ["cancer", "well", "well"])
    assert model.predict([["z"]]).tolist() == ["well"]


def test_columns_whose_index_is_in_another_order_are_refused(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (6, 2)), columns=["a", "b"])
    with pytest.raises(veilml.VeilError, match="different orders"):
        veilml.PrivateKNN(split="columns").fit([(X[["a"]], [0, 1] * 3), (X[["b"]][::-1], None)])


def fitted_caller(protocol="bfv", **more):
    X, y = load_iris(return_X_y=True)
    model = veilml.PrivateKNN(protocol=protocol, bounds=(0, 8), bins=3, **more)
    model.fit([(X[::10], y[::10]), (X[5::10], y[5::10])])
    return local.gather(model._holdings, **model._agreed), model._records(X[:1])


def test_the_broker_ranks_once_for_each_answer(monkeypatch):
    (caller, query), record = fitted_caller(), Recorder(monkeypatch)
    classify(caller, query)
    (rank,) = (sent for sent in record.take() if sent.body.type == "rank")
    with pytest.raises(veilml.VeilError, match="used up"):
        caller.ask("broker", rank.call, rank.body, messages.Label)
    ticket = caller.ask("broker", "", messages.Ticket(), messages.Ticket).number
    with pytest.raises(veilml.VeilError, match="another step or request"):
        caller.ask("broker", ticket, rank.body, messages.Label)


@pytest.mark.parametrize(
    ("protocol", "step", "change"),
    [
        ("bfv", "scores", lambda body: {"products": body.products * 2}),
        ("bfv", "answer", lambda body: {"parcel": body.parcel[:-1]}),
        (
            "bfv",
            "scores",
            lambda body: {"products": (bfv.encrypt(BfvKey().public, np.ones((1, 9), int)),)},
        ),
        ("bfv", "scores", lambda body: {"labels": body.labels + 3}),
        ("bfv", "scores", lambda body: {"masks": body.masks[:, 1:]}),
        ("bfv", "scores", lambda body: {"group": 0}),
        ("dh", "scores", lambda body: {"labels": None}),
        (
            "dh",
            "scores",
            lambda body: {"doubled": (replace(d := body.doubled[0], points=0 * d.points),)},
        ),
        ("dh", "status", lambda body: {"n_records": 0}),
    ],
)
def test_a_malformed_message_names_its_sender(protocol, step, change, monkeypatch):
    def spoil(sender, body):
        return replace(body, **change(body)) if (sender, body.type) == ("holder-2", step) else body

    Recorder(monkeypatch, spoil)
    with pytest.raises(veilml.VeilError, match="holder 'holder-2'"):
        classify(*fitted_caller(protocol))


def test_matching_takes_repeats_unequal_sizes_and_leading_zeros(monkeypatch):
    record, many = Recorder(monkeypatch), [f"c{at}" for at in range(1000)]
    assert veilml.private_match(["k1", "k1", "k1", "k2"], ["K1 ", "k3"]) == ["k1"]
    assert veilml.private_match(many, ["c5", "s1"]) == veilml.private_match(["c5", "s1"], many)
    assert veilml.private_match(["007", 8, 9, None], ["7", 8.0, "9", None], pd.Series([8, 7])) == [
        8
    ]
    secrets = [b"c999", curve.point_of("c5"), *curve.marks([curve.point_of("c5")])]
    assert not [
        pair for pair in itertools.product(secrets, record.take()) if pair[0] in pair[1].plain
    ]


@pytest.mark.parametrize(
    ("settings", "data", "words"),
    [
        ({"k": 0}, [([[0.0], [1.0]], [0, 1])], "k must be"),
        ({"protocol": "rsa"}, [([[0.0], [1.0]], [0, 1])], "bfv"),
        ({}, [([[0.0], [1.0]], [0, 1, 1])], "2 rows, and 3 labels"),
        ({}, [([[0.0], [1.0]], [0, 1]), ([[0.0, 1.0]], [0])], "2 features"),
        ({"split": "columns"}, [([[0.0], [1.0]], [0, 1]), ([[0.0]], None)], "same rows"),
        ({"vocabulary": ["a"]}, [([["a"], ["b"]], [0, 1])], "lacks 'b'"),
        ({"vocabulary": ["a"]}, [([["a"] * 257, []], [0, 1])], "over the limit"),
    ],
)
def test_bad_input_is_named(settings, data, words):
    with pytest.raises(veilml.VeilError, match=words):
        veilml.PrivateKNN(**settings).fit(data)


@pytest.mark.filterwarnings("ignore:Many values", "ignore:The values span")
@parametrize_with_checks([veilml.PrivateKNN(bounds=(-3, 3))])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    """With the protocol's plain equal in its place, since the checks make thousands of queries."""

    def plain(caller, queries):
        agreed, holding = caller.agreement, last["holding"]
        held = agreed.tokens.held(holding.records)[0]
        scores = (held @ agreed.tokens.asked(each)[0] / 1.0 for each in queries)
        rules = agreed.k, agreed.n_classes, agreed.class_weight
        return [vote(own, holding.labels, *rules) for own in scores]

    def gather(holdings, **agreed):
        last["holding"] = holdings[0]
        return real_gather(holdings, **agreed)

    last, real_gather = {}, local.gather
    monkeypatch.setattr(local, "gather", gather)
    monkeypatch.setattr("veilml.joint.knn.estimator.classify", plain)
    check(estimator)


def test_class_weight_scales_the_votes():
    notes, labels = [["a", "b"], ["a", "c"], ["a", "d"]], ["x", "x", "y"]
    for weights, wanted in ((None, "x"), ({"y": 3}, "y")):
        model = veilml.PrivateKNN(3, "dh", class_weight=weights).fit(notes, labels)
        assert model.predict([["a"]]) == [wanted]
