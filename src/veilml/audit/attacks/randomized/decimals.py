"""Goal: the decimals of each value. Knows: reports whose added noise comes in integer steps."""

from veilml.audit.attacks.attack import Attack, Decimals, Given, Knowledge
from veilml.audit.attacks.views import ReportsView
from veilml.audit.clock import Clock
from veilml.collect.mechanisms.mechanism import NumberMechanism


def recover(view: ReportsView, given: Given, clock: Clock) -> Decimals:
    assert isinstance(view.mechanism, NumberMechanism)
    shifted = view.reports - view.mechanism.noise.quantile(0.5)
    return Decimals(view.column, (shifted.round(6) % 1).round(6))


def _has_discrete_noise(view: ReportsView) -> bool:
    mechanism = view.mechanism
    return (
        isinstance(mechanism, NumberMechanism)
        and mechanism.is_additive
        and mechanism.noise.is_discrete
    )


ATTACK = Attack(
    "decimals",
    "The decimals of {column}",
    ReportsView,
    Knowledge.THE_REPORTS,
    recover,
    "Use continuous noise, or round the values first.",
    effort=2,
    suits=_has_discrete_noise,
)
