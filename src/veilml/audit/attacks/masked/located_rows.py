"""Goal: the whole table. Knows: the job, some rows, and where in the job they are."""

from veilml.audit.attacks.attack import Attack, Given, Knowledge, Rows
from veilml.audit.attacks.solvers.align import align
from veilml.audit.attacks.solvers.unfold import unfold
from veilml.audit.attacks.views import JobView
from veilml.audit.clock import Clock


def recover(view: JobView, given: Given, clock: Clock) -> Rows:
    assert given.places is not None
    rows = align(unfold(view, clock), given.places, given.rows, view.codebook)
    return Rows(rows, in_job_order=True)


ATTACK = Attack(
    "located_rows",
    "The table, from known rows and their places",
    JobView,
    Knowledge.SOME_ROWS_AND_THEIR_PLACES,
    recover,
    "Rows that stand out are easy to find in a job. Noise on the rows (--noise) limits how "
    "exactly the others then come back, except for categories.",
    effort=2.5,
)
