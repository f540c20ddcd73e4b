"""Private set intersection: a holder learns which of its IDs the others have, and their counts."""

import secrets
from collections.abc import Iterable, Sequence

from veilml.core.errors import VeilError, check_limit
from veilml.core.threads import map_threads
from veilml.crypto import curve
from veilml.joint.messages import Match
from veilml.joint.parties.party import Caller
from veilml.joint.parties.querier import greet
from veilml.tables.parsing.text import fold_word

MAX_IDS = 5_000_000


def distinct_ids(ids: Iterable[str]) -> list[str]:
    """A repeated ID would repeat its point. Letter case and spacing aside, IDs match as text."""
    distinct = sorted(set(map(fold_word, ids)) - {""})
    check_limit("IDs", len(distinct), MAX_IDS, "Match them in parts.")
    return distinct


def shared_ids(caller: Caller, ids: Iterable[str]) -> set[str]:
    """Those of `distinct_ids` that all other holders have too."""
    ours = distinct_ids(ids)
    others = set(caller.agreement.holders) - {caller.party.name}
    points = map_threads(curve.point_of, ours)
    shared = set(ours)
    for name in greet(caller, others, "match", len(ours)):
        scalar = curve.new_scalar()
        blinded = curve.packed(curve.times_in_threads(scalar, points), curve.POINT)
        answer = caller.ask(name, secrets.token_hex(16), Match(blinded), Match)
        with caller.party.blaming(name):
            if answer.marks is None or len(answer.marks) != len(ours):
                raise VeilError("Its answer does not fit the IDs.")
            theirs = curve.times_in_threads(scalar, curve.unpacked(answer.points, curve.POINT))
            known = set(curve.marks(theirs))
            marks = curve.unpacked(answer.marks, curve.MARK)
        shared &= {text for text, mark in zip(ours, marks, strict=True) if mark in known}
    return shared


def answer(asked: Sequence[bytes], ids: Iterable[str]) -> Match:
    scalar = curve.new_scalar()
    marks = curve.marks(curve.times_in_threads(scalar, list(asked)))
    points = curve.times_in_threads(scalar, map_threads(curve.point_of, distinct_ids(ids)))
    return Match(curve.packed(sorted(points), curve.POINT), curve.packed(marks, curve.MARK))
