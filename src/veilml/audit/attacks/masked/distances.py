"""Goal: the distances between all rows. Knows: the job."""

from veilml.audit.attacks.attack import Attack, Given, Knowledge, Shape
from veilml.audit.attacks.solvers.unfold import unfold
from veilml.audit.attacks.views import JobView
from veilml.audit.clock import Clock


def recover(view: JobView, given: Given, clock: Clock) -> Shape:
    unfolded = unfold(view, clock)
    if unfolded.units is not None:
        return Shape(unfolded.points, True, unfolded.units)
    # Where unfolding fails, as with dot-product kernels, the Mahalanobis distances are still exact.
    return Shape(unfolded.points, rigid=unfolded.is_exact)


ATTACK = Attack(
    "distances",
    "Distances between all rows",
    JobView,
    Knowledge.NOTHING,
    recover,
    "The provider needs the distances for its work, so no mask hides them. Only noise on the rows "
    "(`noise`) blurs them. Use a provider whom you would trust with the table's shape.",
    effort=2,
)
