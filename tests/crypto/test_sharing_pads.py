"""Every message has a fresh pad that its reader lacks.

Shifting one hidden draw by δ must shift one message by ±δ, and change no earlier one. If that pairs
each message with a draw of its own, then each is uniform, whatever came before it. A server is
joined by the receiver here, so its view ends with another server's share of the output.
"""

from functools import cache

import numpy as np
import pytest
from support import sharing

from veilml.crypto.sharing.ring import Stream
from veilml.crypto.sharing.server import Server
from veilml.crypto.sharing.wire import Role
from veilml.provider.methods.shares.messages import N_OPENING_MESSAGES
from veilml.provider.methods.shares.sealing import feature_words

A, B, DEALER = Role
SEEDS = {
    "A and B": sharing.seed("A", 0),
    "A and dealer": sharing.seed("A", 1),
    "B and dealer": sharing.seed("B", 0),
    "owner": sharing.seed("owners"),
}
HIDDEN = {A: ["owner", "B and dealer"], B: ["owner", "A and dealer"], DEALER: ["A and B"]}
PLAN = sharing.small_plan(10, 2, 2, n_folds=1, steps=8)


def table(seed):
    X = np.random.default_rng(seed).normal(size=(10, 2))
    return sharing.table_words(X, 1 * (X[:, 0] > 0), 2)


@cache
def work(name):
    """The terms, the owner's words, and the keepers."""
    if name == "released":
        return sharing.training_terms(PLAN), table(0), [None] * 3
    terms = sharing.training_terms(PLAN, releases_model=False)
    shelves = [sharing.Shelf() for _ in Role]
    if name == "kept":
        return terms, table(0), shelves
    sharing.run(sharing.shared(terms, table(0)), shelves)
    return sharing.query_terms(terms, (3, 2)), feature_words(np.eye(3, 2)), shelves


def received(view):
    """Its seeds, and then all else."""
    messages = list(view.messages())[N_OPENING_MESSAGES:]
    return [message.words for message in messages if message.target == view.job.role]


def seen_by(reader, name, shifted=None, removed=None):
    """The reader's messages, each stream's number of draws, and the δ that `shifted` got."""
    terms, words, keepers = work(name)
    draw = Stream.draw
    counts = {}
    deltas = []

    def altered(stream, shape):
        pad = draw(stream, shape)
        place = stream._seed, stream.n_draws
        counts[stream._seed] = stream.n_draws
        if place == shifted:
            delta = np.random.default_rng(0).integers(2**64, size=shape, dtype=np.uint64)
            deltas.append(delta.ravel())
            pad = pad + delta
        return 0 * pad if place == removed else pad

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stream, "draw", altered)
        results, views = sharing.run(sharing.shared(terms, words), keepers)
    view = views[reader]
    uploads = [] if reader is DEALER else [view.table.view(np.uint64).ravel()]
    # The output and the reader's own share determine the third share.
    other = (reader + 1) % 3
    message = sharing.OWNERS[0].box(sharing.SERVERS[other]).decrypt(results[other].sealed.tobytes())
    share = np.frombuffer(message.partition(terms.digest)[2], np.uint64)
    n_seeds = int(reader)  # A receives none, B one, and the dealer two.
    return [*uploads, *received(view)[n_seeds:], share], counts, deltas


def hidden_draws(reader, name):
    counts = seen_by(reader, name)[1]
    seeds = [SEEDS[holders] for holders in HIDDEN[reader]]
    return [(seed, number) for seed in seeds for number in range(1, counts.get(seed, 0) + 1)]


def unpadded_messages(reader, name, removed=None):
    before = seen_by(reader, name, removed=removed)[0]
    unpadded = set(range(len(before)))
    for place in hidden_draws(reader, name):
        after, _, deltas = seen_by(reader, name, place, removed)
        changes = [new - old for new, old in zip(after, before, strict=True)]
        first = next((index for index, change in enumerate(changes) if change.any()), None)
        if first is not None and any(
            np.array_equal(changes[first], delta) for delta in (deltas[0], -deltas[0])
        ):
            unpadded.discard(first)
    return unpadded


@pytest.mark.parametrize("name", ["released", "kept", "query"])
@pytest.mark.parametrize("reader", Role)
def test_every_message_has_its_own_hidden_pad(reader, name):
    assert unpadded_messages(reader, name) == set()
    # No draw is spare, so taking any one out leaves a message without a pad.
    assert len(hidden_draws(reader, name)) == len(seen_by(reader, name)[0])


@pytest.mark.parametrize("reader", Role)
def test_the_check_fails_when_any_one_pad_is_taken_out(reader):
    for index, place in enumerate(hidden_draws(reader, "query")):
        assert unpadded_messages(reader, "query", removed=place) == {index}


@pytest.mark.parametrize("reader", Role)
def test_the_check_fails_without_the_sharing_of_zero(reader, monkeypatch):
    monkeypatch.setattr(Server, "share_to_reveal", lambda server, x: x)
    assert unpadded_messages(reader, "query") == {len(seen_by(reader, "query")[0]) - 1}


def test_the_check_fails_when_a_pad_serves_twice(monkeypatch):
    pad = Server._pad

    def last_pad_again(server, like):
        vars(server).setdefault("pads", {}).setdefault(like.shape, pad(server, like))
        return server.pads[like.shape]

    work("query")
    monkeypatch.setattr(Server, "_pad", last_pad_again)
    assert unpadded_messages(A, "query")


def test_the_dealers_view_is_the_same_for_two_tables():
    terms = sharing.training_terms(PLAN)
    first, second = (sharing.run(sharing.shared(terms, table(seed)))[1] for seed in (0, 1))
    for part in ("table", "log", "words"):
        assert np.array_equal(getattr(first[DEALER], part), getattr(second[DEALER], part))
    assert [len(words) for words in received(first[DEALER])] == [4, 4]
    assert not np.array_equal(first[A].words, second[A].words)


def test_a_job_that_runs_again_shares_no_word_with_its_first_run():
    terms = sharing.training_terms(PLAN)
    jobs, shared_again = (sharing.shared(terms, table(0), is_repeatable=False) for _ in range(2))
    first, second, third = (
        sharing.run(given, is_repeatable=False)[1] for given in (jobs, jobs, shared_again)
    )
    for role in Role:
        words = [np.concatenate(received(views[role])) for views in (first, second)]
        assert not np.intersect1d(*words).size
        assert not np.intersect1d(first[role].table, third[role].table).size
