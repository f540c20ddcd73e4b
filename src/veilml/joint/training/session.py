"""A holder's side of one joint training."""

import threading

import numpy as np

from veilml.core.arrays import Ints, Matrix
from veilml.core.errors import LeakError, VeilError
from veilml.crypto.aggregation import Masker
from veilml.joint.guarantees import has_few_rows, least_rows
from veilml.joint.messages import Keys, Masked, OneTimeKey, Plan, Round
from veilml.joint.parties.allowance import Allowance
from veilml.joint.parties.party import Party
from veilml.joint.training.coordinator import MODES, check_can_train
from veilml.joint.training.modes import OUT_OF_PLACE
from veilml.joint.training.private import Private
from veilml.tables.parsing.text import quote_some


class Session:
    """It answers each round once, in order, and only with all masks in place.

    A round is charged after every check, and before the rows are used.
    """

    def __init__(
        self,
        holder: Party,
        allowance: Allowance,
        coordinator: str,
        call: str,
        plan: Plan,
        X: Matrix,
        labels: Ints,
    ) -> None:
        check_can_train(holder.agreement)
        if plan.n_rows < len(labels):
            raise VeilError("The plan counts fewer rows than this holder has.")
        self._mode = MODES[plan.use](holder.agreement, plan)
        self._holder = holder
        self._allowance = allowance
        self._coordinator = coordinator
        self._call = call
        self._X, self._labels = X, labels
        self._n_labeled = int(np.sum(labels >= 0))
        self._others = sorted(set(holder.agreement.holders) - {holder.name})
        self._masker = Masker(holder.name)
        self._next = 0
        self._lock = threading.Lock()

    def open(self) -> Keys:
        """Accept the plan, and give this holder's key for each of the others."""
        mode = self._mode
        if isinstance(mode, Private):
            self._allowance.reserve(self._coordinator, self._call, mode.N_ROUNDS, mode.cost)
            # The number of labeled rows has no noise, so it must stay here.
            key = OneTimeKey(self._masker.public)
        else:
            # The coordinator's total can only bring a refusal forward. The holders' own decides.
            self._check_pool(mode.plan.n_rows)
            key = OneTimeKey(self._masker.public, self._n_labeled)
        return Keys({other: self._holder.seal(other, self._call, key) for other in self._others})

    def answer(self, asked: Round) -> Masked:
        with self._lock:
            senders = [] if self._next else self._others
            if asked.number != self._next or sorted(asked.keys) != senders:
                raise VeilError(OUT_OF_PLACE)
            self._mode.check(asked)
            if asked.number == 0:
                self._meet_others(asked)
            self._charge(asked)
            self._next += 1
        words = self._mode.terms(self._X, self._labels, asked)
        request = repr((self._mode.plan, asked.number, asked.task, asked.positive)).encode()
        request += b"".join(np.asarray(array, "<f8").tobytes() for array in asked.arrays)
        return Masked(self._masker.masked(words, request))

    def _meet_others(self, asked: Round) -> None:
        """Their keys and numbers of rows come sealed, so the coordinator cannot change them."""
        counts: dict[str, int | None] = {}
        for other, sealed in asked.keys.items():
            with self._holder.blaming(other):
                key = self._holder.open(other, sealed, self._call, OneTimeKey)
                self._masker.meet(other, key.public)
            counts[other] = key.n_rows
        if isinstance(self._mode, Private):
            return
        n_rows = self._n_labeled + sum(count or 0 for count in counts.values())
        try:
            self._check_pool(n_rows)
        except LeakError:
            older = [name for name, count in counts.items() if count is None]
            if not older:
                raise
            raise LeakError(
                "Too few rows are counted to hide them in the sums, since an older veilml does "
                f"not tell its number of rows. Upgrade veilml at {quote_some(older)}."
            ) from None

    def _check_pool(self, n_rows: int) -> None:
        width = self._holder.agreement.n_features
        degree = self._mode.plan.degree
        self._mode.check_degree_suits(n_rows)
        if has_few_rows(width, degree, n_rows) and not self._allowance.accept_leak:
            raise LeakError(
                f"{n_rows:,} pooled rows are too few: under {least_rows(width, degree):,}, the "
                f"sums of degree {degree} can give rows to the coordinator. Use a lower degree, "
                "fewer columns or `epsilon`, or have every holder accept that "
                "(`accept_leak=True`)."
            )

    def _charge(self, asked: Round) -> None:
        mode = self._mode
        if not isinstance(mode, Private):
            self._allowance.charge(self._coordinator, mode.plan.use)
        elif asked.number == 0:
            self._allowance.charge_private(self._coordinator, self._call, mode.N_ROUNDS, mode.cost)
