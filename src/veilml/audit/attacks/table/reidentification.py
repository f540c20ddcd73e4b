"""Goal: a person's row. Knows: the table, and the person's quasi-identifiers."""

from veilml.audit.attacks.attack import Attack, EquivalenceClasses, Given, Knowledge
from veilml.audit.attacks.views import TableView
from veilml.audit.clock import Clock


def recover(view: TableView, given: Given, clock: Clock) -> EquivalenceClasses:
    return EquivalenceClasses(view.classes(view.roles.quasi), is_claimed=True)


ATTACK = Attack(
    "reidentification",
    "A person's row",
    TableView,
    Knowledge.QUASI_IDENTIFIERS,
    recover,
    "Publish with a higher `k`.",
    suits=lambda view: bool(view.roles.quasi),
)
