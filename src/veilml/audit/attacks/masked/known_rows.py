"""Goal: the whole table. Knows: the job and some rows, but not where in the job they are."""

import numpy as np

from veilml.audit.attacks.attack import Attack, DoesNotApply, Given, Knowledge, Rows
from veilml.audit.attacks.solvers.align import align, locate
from veilml.audit.attacks.solvers.unfold import unfold
from veilml.audit.attacks.views import JobView
from veilml.audit.clock import Clock


def recover(view: JobView, given: Given, clock: Clock) -> Rows:
    if not np.isin(given.labels, view.labels).all():
        raise DoesNotApply("The table has a class that the job lacks.")
    unfolded = unfold(view, clock)
    known = given.rows if unfolded.units is None else given.rows / unfolded.units
    places = locate(unfolded.points, view.labels, known, given.labels, clock)
    return Rows(align(unfolded, places, given.rows, view.codebook), in_job_order=True)


ATTACK = Attack(
    "known_rows",
    "The table, from some known rows",
    JobView,
    Knowledge.SOME_ROWS,
    recover,
    "If the provider could know or plant this many rows, train on your own machine, or add noise "
    "to the rows (--noise) and audit again.",
    effort=5,
)
