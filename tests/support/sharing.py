"""Small jobs on shares in one process, with each server's view and repeatable seeds."""

import hashlib
import secrets
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.wire import Role, run_here
from veilml.provider.methods.shares.plan import Plan
from veilml.provider.methods.shares.receiving import jobs_of
from veilml.provider.methods.shares.recording import RecordingWire
from veilml.provider.methods.shares.sealing import feature_words, label_words, share_part
from veilml.provider.methods.shares.terms import Contribution, QueryTerms, TrainingTerms

SERVER_KEYS = [PartyKey.new() for _ in Role]
SERVERS = tuple(key.public for key in SERVER_KEYS)
# The first owner is also the receiver.
OWNERS = [PartyKey.new() for _ in range(2)]


def seed(name, number=0):
    return hashlib.sha256(f"{name} {number}".encode()).digest()


def repeatable(name):
    """In place of the operating system's entropy."""
    numbers = count()
    return lambda _: seed(name, next(numbers))


def small_plan(n_rows, n_features, n_classes, n_frequencies=16, **changes):
    plan = Plan.for_sizes(n_rows, n_features, n_classes, np.random.default_rng(0))
    frequencies = plan.frequencies[3 : 3 + n_frequencies]  # The first of these is zero.
    settings = {"multiples": (2, 4), "n_parts": 2, "n_folds": 2, "steps": 16} | changes
    return replace(plan, frequencies=frequencies, **settings)


def table_words(X, y, n_classes):
    return np.hstack([feature_words(X), label_words(y, n_classes)])


def contributions(shape, split=None):
    n_rows, columns = shape[0], tuple(range(shape[1]))
    first, second = (owner.public for owner in OWNERS)
    if split == "rows":
        return Contribution(first, 0, 7, columns), Contribution(second, 7, n_rows - 7, columns)
    if split == "columns":
        return (
            Contribution(first, 0, n_rows, columns[::2]),
            Contribution(second, 0, n_rows, columns[1::2]),
        )
    return (Contribution(first, 0, n_rows, columns),)


def training_terms(plan, split=None, releases_model=True, **more):
    return TrainingTerms(
        id=secrets.token_hex(16),
        servers=SERVERS,
        receiver=OWNERS[0].public,
        contributions=contributions((plan.n_rows, plan.n_features + plan.n_scores), split),
        plan=plan,
        releases_model=releases_model,
        **more,
    )


def query_terms(model_terms, shape, split=None):
    return QueryTerms(
        id=secrets.token_hex(16),
        servers=SERVERS,
        receiver=OWNERS[0].public,
        contributions=contributions(shape, split),
        model_id=model_terms.id,
        n_rows=shape[0],
    )


def shared(terms, words, is_repeatable=True):
    """The three jobs."""
    seeds = {"entropy": repeatable("owners")} if is_repeatable else {}
    parts = [
        share_part(terms, index, words[part.rows][:, list(part.columns)], OWNERS[index], **seeds)
        for index, part in enumerate(terms.contributions)
    ]
    return jobs_of(terms, parts)


class Shelf:
    """A keeper of one model."""

    def keep(self, model):
        self.model = model

    def use(self, query):
        return self.model


def run(jobs, keepers=(None, None, None), is_repeatable=True):
    """The three results, and the three views."""

    def serve(role, wire):
        job, key = jobs[role], SERVER_KEYS[role]
        recording = RecordingWire(wire, job)
        seeds = {"entropy": repeatable(role.name)} if is_repeatable else {}
        return job.run(key, recording, keepers[role], **seeds), recording.view(key)

    results, views = zip(*run_here([partial(serve, role) for role in Role]), strict=True)
    return results, views
