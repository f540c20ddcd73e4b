"""Forged or replayed parts and results are refused, and so are terms that do not add up."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support import sharing

from veilml import VeilError
from veilml.core import container
from veilml.crypto.party_key import PartyKey
from veilml.provider.methods.shares import recording
from veilml.provider.methods.shares.messages import SharesJob
from veilml.provider.methods.shares.receiving import jobs_of, read_training
from veilml.provider.methods.shares.sealing import feature_words, share_part

PLAN = sharing.small_plan(14, 2, 2, n_folds=1, steps=8)
X = np.random.default_rng(0).normal(size=(14, 2))
WORDS = sharing.table_words(X, 1 * (X[:, 0] > 0), 2)
# Its two owners' parts have the same shape.
TERMS = sharing.training_terms(PLAN, "rows")
JOBS = sharing.shared(TERMS, WORDS)
RECEIVER = sharing.OWNERS[0]


def flipped(sealed):
    changed = sealed.copy()
    changed[-1] ^= 1
    return changed


FORGED_PARTS = {
    "changed": lambda: flipped(JOBS[0].parts[0]),
    "cut": lambda: JOBS[0].parts[0][:5],
    "of a stranger": lambda: share_part(TERMS, 0, WORDS[:7], PartyKey.new())[0],
    "for another server": lambda: JOBS[1].parts[0],
    "for another place": lambda: share_part(TERMS, 1, WORDS[7:], RECEIVER)[0],
    "of another job": lambda: sharing.shared(replace(TERMS, id="0" * 32), WORDS)[0].parts[0],
}


@pytest.mark.parametrize("name", FORGED_PARTS)
def test_a_forged_part_is_refused(name):
    forged = replace(JOBS[0], parts=(FORGED_PARTS[name](), JOBS[0].parts[1]))
    with pytest.raises(VeilError, match="part of owner 1 is not that owner's"):
        sharing.run([forged, *JOBS[1:]])


@pytest.mark.parametrize(
    "change",
    [
        {"receiver": PartyKey.new().public},
        {"releases_model": False},
        {"plan": replace(PLAN, frequencies=PLAN.frequencies + 1)},
        {"context": "another schema"},
    ],
)
def test_parts_serve_under_their_own_terms_only(change):
    jobs = [replace(job, training=replace(TERMS, **change)) for job in JOBS]
    with pytest.raises(VeilError, match="is not that owner's"):
        sharing.run(jobs, [sharing.Shelf() for _ in jobs])


def test_servers_with_different_terms_do_not_start():
    others = sharing.shared(replace(TERMS, context="another schema"), WORDS)
    with pytest.raises(VeilError, match="other terms at"):
        sharing.run([JOBS[0], others[1], JOBS[2]])


def test_a_forged_or_replayed_result_is_refused():
    a, b, dealer = sharing.run(JOBS)[0]
    assert read_training(TERMS, [a, b, dealer], RECEIVER)[1] is not None
    of_another_job = sharing.run(sharing.shared(replace(TERMS, id="0" * 32), WORDS))[0][0]
    reflected = replace(a, sealed=JOBS[0].parts[0])
    for forged in (replace(a, sealed=flipped(a.sealed)), b, of_another_job, reflected):
        with pytest.raises(VeilError, match="result of provider A is not that server's"):
            read_training(TERMS, [forged, b, dealer], RECEIVER)
    of_another_run = sharing.run(JOBS, is_repeatable=False)[0][0]
    with pytest.raises(VeilError, match="do not add up"):
        read_training(TERMS, [of_another_run, b, dealer], RECEIVER)


def test_a_query_needs_every_owner_and_the_models_columns():
    terms = replace(TERMS, releases_model=False)
    shelves = [sharing.Shelf() for _ in range(3)]
    sharing.run(sharing.shared(terms, WORDS), shelves)
    alone = sharing.query_terms(terms, X.shape)
    with pytest.raises(VeilError, match="each of the model's owners must agree"):
        sharing.run(sharing.shared(alone, feature_words(X)), shelves)
    narrow = sharing.query_terms(terms, (14, 1), "rows")
    with pytest.raises(VeilError, match="each cell must come from one owner"):
        sharing.run(sharing.shared(narrow, feature_words(X[:, :1])), shelves)


@pytest.mark.parametrize(
    "change", [{"n_rows": -(10**9)}, {"n_rows": 10**400}, {"first_row": 1}, {"columns": (0, 0, 1)}]
)
def test_parts_that_do_not_tile_the_table_are_refused_before_they_are_priced(change):
    for terms in (TERMS, sharing.query_terms(TERMS, X.shape, "rows")):
        first, second = terms.contributions
        with pytest.raises(VeilError, match=r"must lie in the table|come from one owner"):
            replace(terms, contributions=(replace(first, **change), second))


def test_terms_keep_their_digest_in_a_file():
    terms = replace(TERMS, class_weights=(1, np.int64(3)))
    job = jobs_of(terms, [share_part(terms, 0, WORDS[:7], RECEIVER)] * 2)[0]
    assert container.decode(SharesJob, container.encode(job), "job").terms.digest == terms.digest


def test_a_job_of_many_classes_takes_no_more_memory_than_it_states(monkeypatch):
    monkeypatch.setattr(recording, "MOST_RECORDED_WORDS", 100)
    plan = replace(PLAN, n_rows=3000, n_classes=30, multiples=(1,))
    words = sharing.table_words(np.zeros((3000, 2)), np.arange(3000) % 30, 30)
    jobs = sharing.shared(sharing.training_terms(plan), words)
    tracemalloc.start()
    try:
        sharing.run(jobs)
        peak_of_all_three = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_of_all_three < 3 * jobs[0].cost().other_bytes
