"""The receiver's side: from owners' parts to three jobs, and from three results to the output."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from veilml.core.arrays import Bytes, Floats, Ints
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.ring import signed
from veilml.crypto.sharing.wire import Role, run_here
from veilml.provider.methods.shares.guarantees import AT_SERVERS, IN_ONE_PROCESS
from veilml.provider.methods.shares.messages import Keeper, SharesJob, SharesResult
from veilml.provider.methods.shares.plan import LOSS_UNIT, WEIGHT_BITS, Plan
from veilml.provider.methods.shares.recording import run_recorded
from veilml.provider.methods.shares.sealing import open_result
from veilml.provider.methods.shares.terms import QueryTerms, Terms, TrainingTerms

_SPOILED = "The servers' results do not add up, so one of them did not follow the protocol."


@dataclass(frozen=True)
class HeldOutScore:
    """Means over the held-out rows and the positive classes, each against the rest."""

    error_rate: float
    # The squared hinge, at most 4 for one score.
    loss: float


@dataclass(frozen=True, eq=False, repr=False)
class Released:
    """The chosen model: score(x) = weights · (cos Wx, sin Wx), for W = multiple · plan.radians."""

    multiple: int
    steps: int
    weights: Floats
    # Of every candidate, by its steps and multiple.
    scores: dict[tuple[int, int], HeldOutScore]


@cache
def _local_keys() -> tuple[PartyKey, ...]:
    """For three servers in one process. They are no secret, as that protects nothing anyway."""
    return tuple(PartyKey(np.full(32, 8 * (role + 1), np.uint8)) for role in Role)


def local_servers() -> tuple[str, str, str]:
    a, b, dealer = (key.public for key in _local_keys())
    return a, b, dealer


def jobs_of(terms: TrainingTerms | QueryTerms, parts: Sequence[Sequence[Bytes]]) -> list[SharesJob]:
    """`parts` has what `share_part` gave for each contribution."""
    guarantee = IN_ONE_PROCESS if terms.servers == local_servers() else AT_SERVERS
    training = terms if isinstance(terms, TrainingTerms) else None
    query = terms if isinstance(terms, QueryTerms) else None
    return [
        SharesJob(
            guarantee, terms.id, int(role), tuple(own[role] for own in parts), training, query
        )
        for role in Role
    ]


def run_locally(
    jobs: Sequence[SharesJob],
    keepers: Sequence[Keeper | None] = (None, None, None),
    record_view: PathLike | None = None,
) -> list[SharesResult]:
    """For jobs whose servers are `local_servers()`. The view is B's, who receives the most."""
    servers = zip(jobs, _local_keys(), keepers, strict=True)
    paths = None, record_view, None
    return run_here(
        [
            partial(run_recorded, job, key, keeper=keeper, path=path)
            for (job, key, keeper), path in zip(servers, paths, strict=True)
        ]
    )


def read_training(
    terms: TrainingTerms, results: Sequence[SharesResult], key: PartyKey
) -> tuple[HeldOutScore, Released | None]:
    """The chosen candidate's score and, if the terms release it, the model."""
    plan = terms.plan
    candidates = [(steps, multiple) for steps in plan.stops for multiple in plan.multiples]
    count = len(candidates)
    n_words = 1 + 2 * count + plan.n_scores * plan.width if terms.releases_model else 1
    words = _sum(terms, results, n_words, key)
    best = _score(int(words[0]) // 2, plan)
    if not terms.releases_model:
        return best, None
    totals, choice, weights = np.split(words[1:], [count, 2 * count])
    chosen = int(choice.argmax())
    if not np.array_equal(choice, np.arange(count) == chosen):
        raise VeilError(_SPOILED)
    scores = {
        name: _score(int(total), plan) for name, total in zip(candidates, totals, strict=True)
    }
    steps, multiple = candidates[chosen]
    matrix = weights.reshape(plan.n_scores, plan.width) / 2.0 ** (WEIGHT_BITS + 1)
    return best, Released(multiple, steps, matrix, scores)


def read_classes(
    terms: QueryTerms, results: Sequence[SharesResult], n_classes: int, key: PartyKey
) -> Ints:
    classes = _sum(terms, results, terms.n_rows, key)
    if not ((classes >= 0) & (classes < n_classes)).all():
        raise VeilError(_SPOILED)
    return classes


def _sum(terms: Terms, results: Sequence[SharesResult], count: int, key: PartyKey) -> Ints:
    shares = [
        open_result(terms, role, result.sealed, count, key)
        for role, result in zip(Role, results, strict=True)
    ]
    return signed(np.sum(shares, axis=0, dtype=np.uint64))


def _score(total: int, plan: Plan) -> HeldOutScore:
    count = plan.n_scores * plan.n_scored_rows
    errors, loss = divmod(total, 2**32)
    if not (0 <= errors <= count and loss <= 4 * LOSS_UNIT * count):
        raise VeilError(_SPOILED)
    return HeldOutScore(errors / count, loss / LOSS_UNIT / count)
