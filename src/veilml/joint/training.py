"""Joint training as a conversation: the coordinator's side, and one holder's."""

import itertools
import secrets
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Ints, Matrix
from veilml.core.errors import LeakError, VeilError
from veilml.joint import claims
from veilml.joint.aggregation import LEAST_HOLDERS, Masker, unmasked
from veilml.joint.agreement import Agreement
from veilml.joint.messages import Keys, Masked, OneTimeKey, Plan, Round
from veilml.joint.modes import OUT_OF_PLACE, Exact, Mode, OneRound
from veilml.joint.party import Caller, Party
from veilml.joint.private import Private, automatic_degree
from veilml.joint.querier import greet
from veilml.models.interface import Interface
from veilml.models.model import Model
from veilml.privacy.budget import check_delta, check_epsilon
from veilml.svm.taylor import check_degree

_MODES: dict[str, type[Mode]] = {"train": OneRound, "exact": Exact, "private": Private}


@dataclass(frozen=True)
class Settings:
    """The fields are JointSVC's arguments, and mean the same."""

    degree: Any = "auto"
    gamma: Any = "auto"
    C: Any = 1.0
    exact: bool = False
    epsilon: float | None = None
    delta: float | None = None

    def __post_init__(self) -> None:
        if self.degree != "auto":
            check_degree(self.degree)
        for name, value in (("C", self.C), ("gamma", 1 if self.gamma == "auto" else self.gamma)):
            if not (isinstance(value, Real) and 1e-12 <= float(value) <= 1e12):
                raise VeilError(f"{name} must be one number from 1e-12 to 1e12, not {value!r}.")
        if self.epsilon is not None:
            check_epsilon(self.epsilon)
            if self.exact:
                raise LeakError("The exact mode adds no noise, so it excludes epsilon.")
        if self.delta is not None and not (check_delta(self.delta) and self.epsilon):
            raise VeilError(
                "delta must be above 0, since the noise is Gaussian, and needs epsilon."
            )

    @property
    def use(self) -> Literal["train", "exact", "private"]:
        return "exact" if self.exact else "train" if self.epsilon is None else "private"

    def plan(self, n_features: int, n_rows: int) -> Plan:
        degree, gamma, epsilon, delta = 2, 1 / n_features, None, None
        if self.epsilon is not None:
            epsilon, delta = float(self.epsilon), float(self.delta or min(1e-6, 0.1 / n_rows))
            degree, gamma = automatic_degree(n_features, n_rows, epsilon, delta), 3 / n_features
        degree = degree if self.degree == "auto" else int(self.degree)
        gamma = gamma if self.gamma == "auto" else float(self.gamma)
        return Plan(self.use, n_rows, degree, gamma, epsilon, delta)


def check_can_train(agreement: Agreement) -> None:
    if agreement.parts:
        raise VeilError("Joint training needs a split by rows.")
    if len(agreement.holders) < LEAST_HOLDERS:
        raise LeakError(
            f"Joint training needs {LEAST_HOLDERS} holders or more. With two, the sum would show "
            "each the other's terms."
        )


def train(caller: Caller, interface: Interface, settings: Settings) -> Model:
    agreed, call, numbers = caller.agreement, secrets.token_hex(16), itertools.count()
    check_can_train(agreed)
    holders = greet(caller, agreed.holders, settings.use, 1)
    plan = settings.plan(agreed.n_features, sum(each.n_records for each in holders.values()))
    mode = _MODES[plan.use](agreed, plan)
    keys = caller.ask_each(call, dict.fromkeys(holders, plan), Keys)
    for name, own in keys.items():
        if set(own.parcels) != set(holders) - {name}:
            raise VeilError(f"{agreed.title(name)}: Its keys are not for the other holders.")

    def total(asked: Round, size: int) -> Ints:
        asked = replace(asked, number=next(numbers))
        progress.report(f"Round {asked.number + 1}", 0, 0)
        rounds = dict.fromkeys(holders, asked)
        for name in () if asked.number else holders:
            sealed = {other: own.parcels[name] for other, own in keys.items() if other != name}
            rounds[name] = replace(asked, keys=sealed)
        parts = {name: own.words for name, own in caller.ask_each(call, rounds, Masked).items()}
        for name, words in parts.items():
            if words.shape != (size + 1,):
                raise VeilError(f"{agreed.title(name)}: Its terms have the wrong size.")
        return unmasked(parts)

    scorer = mode.fit(total, float(settings.C))
    return Model(claims.training(agreed, plan, next(numbers), interface), interface, scorer)


class Session:
    """A holder's side. It answers each round once, in order, and only with all masks in place."""

    def __init__(self, holder: Party, call: str, plan: Plan, X: Matrix, labels: Ints) -> None:
        check_can_train(holder.agreement)
        if plan.n_rows < len(labels):
            raise VeilError("The plan counts fewer rows than this holder has.")
        self.mode, self.call = _MODES[plan.use](holder.agreement, plan), call
        self._holder, self._X, self._labels = holder, X, labels
        self._others = sorted(set(holder.agreement.holders) - {holder.name})
        self._masker, self._next = Masker(holder.name), 0

    def keys(self) -> Keys:
        key = OneTimeKey(self._masker.public)
        return Keys({other: self._holder.seal(other, self.call, key) for other in self._others})

    def answer(self, asked: Round) -> Masked:
        if asked.number != self._next or sorted(asked.keys) != self._others * (not self._next):
            raise VeilError(OUT_OF_PLACE)
        for other, sealed in asked.keys.items():
            with self._holder.blaming(other):
                key = self._holder.open(other, sealed, self.call, OneTimeKey)
                self._masker.meet(other, key.public)
        self._next += 1
        words = self.mode.terms(self._X, self._labels, asked)
        request = repr((self.mode.plan, asked.number, asked.task, asked.positive)).encode()
        request += b"".join(np.asarray(each, "<f8").tobytes() for each in asked.arrays)
        return Masked(self._masker.masked(words, request))
