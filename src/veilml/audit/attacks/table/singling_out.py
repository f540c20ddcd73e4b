"""Goal: a person's row. Knows: the table, and one or two of the person's unchanged cells.

Whether a value singles out a person depends on whose rows are whose, so scoring does the counting.
"""

from veilml.audit.attacks.attack import Attack, Given, Identifiers, Knowledge
from veilml.audit.attacks.views import TableView
from veilml.audit.clock import Clock
from veilml.publish.disclosure.singling_out import LEAST_ROWS


def recover(view: TableView, given: Given, clock: Clock) -> Identifiers:
    return Identifiers(view.observable)


ATTACK = Attack(
    "singling_out",
    "A person's row, by one or two columns",
    TableView,
    Knowledge.ONE_OR_TWO_COLUMNS,
    recover,
    "Pass what singles out rows to `drop` or `quasi`: {columns}. Pass what no reader could know "
    "of a person to `sensitive`.",
    effort=4,
    # Finding no such column says nothing of the equivalence classes or the perturbation.
    is_attack=False,
    suits=lambda view: bool(view.observable) and len(view.published.table) >= LEAST_ROWS,
)
