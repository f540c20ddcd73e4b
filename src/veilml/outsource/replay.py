"""Checking a boosted result, by replaying its rounds on the job.

Every vote must be AdaBoost's for its query. In some rounds, chosen at random, no other query of
the batch may be better. The folds' fits cannot be checked without doing them.
"""

import numpy as np

from veilml.core import progress
from veilml.core.randomness import Entropy
from veilml.provider.boost_messages import BoostJob
from veilml.svm.adaboost import STEP, Boosted, batch_queries, best_steps, vote_for
from veilml.svm.scoring import fold_scores

_CHECKED_ROUNDS = 32
# The provider adds in single precision.
_EDGE_SLACK, _SCORE_SLACK = 2e-3, 1e-9


def boost_flaw(job: BoostJob, outcome: Boosted) -> str | None:
    task, rounds = job.task, outcome.rounds
    if (outcome.held_out.shape, outcome.scores.shape[1]) != (
        (len(job.rows), len(task.positives)),
        task.n_folds,
    ):
        return "it is not for the rows and folds that were sent"
    if rounds != (job.rounds or STEP * (best_steps(outcome.scores)[-1] + 1)):
        return "its number of rounds is not the one asked for, or the best of its own table"
    scores = fold_scores(job.scoring, outcome.held_out[None], job.labels, job.folds)[0]
    if not np.allclose(scores, outcome.scores[(rounds - 1) // STEP], rtol=0, atol=_SCORE_SLACK):
        return "the cross-validated score does not follow from the held-out scores"
    signs = np.array([task.signs(positive) for positive in task.positives])
    losses = np.tile(np.log(job.class_costs[job.labels]), (len(signs), 1))
    checked = Entropy().permutation(rounds)[:_CHECKED_ROUNDS]
    advance = progress.stage("Checking the result", rounds)
    for at, (picks, votes) in enumerate(zip(outcome.picks.T, outcome.votes.T, strict=True)):
        batch = batch_queries(at, len(job.queries))
        if not np.isin(picks, [*batch, -1]).all():
            return "a round picks a query that was not on offer"
        pulls = np.exp(losses - losses.max(axis=1, keepdims=True))
        pulls *= signs / pulls.sum(axis=1, keepdims=True)
        answers = np.where(job.queries.answers(job.rows, picks) | (picks < 0), 1.0, -1.0).T
        edges = np.vecdot(pulls, answers)
        if (
            votes.clip(vote_for(edges - _EDGE_SLACK), vote_for(edges + _EDGE_SLACK)) != votes
        ).any():
            return "the votes are not those of AdaBoost on the rows that were sent"
        if at in checked:
            others = pulls @ (2.0 * job.queries.answers(job.rows, batch) - 1)
            if (np.abs(others).max(axis=1) > np.abs(edges) + 2 * _EDGE_SLACK).any():
                return "a round does not pick the best query on offer"
        losses -= signs * answers * votes[:, None]
        advance()
    return None
