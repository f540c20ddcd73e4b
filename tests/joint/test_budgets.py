"""A holder is charged for a private training only if it answers."""

from dataclasses import replace

import numpy as np
import pytest

import veilml
from veilml.crypto.party_key import PartyKey
from veilml.joint import messages
from veilml.joint.knn.tokens import TableTokens
from veilml.joint.parties import allowance
from veilml.joint.parties.agreement import Agreement
from veilml.joint.parties.holder import HolderServer, Holding
from veilml.joint.parties.party import Caller, Party, direct
from veilml.joint.training.coordinator import JointSettings, train
from veilml.models.interface import Interface
from veilml.privacy.ledger import Account

pytestmark = pytest.mark.filterwarnings("ignore:A new ledger")
HOLDERS = ("east", "north", "west")
PLAN = messages.Plan("private", 30, 1, 1.0, 1.0, 1e-6)


class Group:
    """Three holders with ledgers and counts, and the coordinators ann and bob."""

    def __init__(self, folder, budgets, max_queries=100):
        self.folder = folder
        self.keys = {name: PartyKey.new() for name in (*HOLDERS, "ann", "bob")}
        holders = {name: self.keys[name].public for name in HOLDERS}
        queriers = {name: self.keys[name].public for name in ("ann", "bob")}
        self.agreement = Agreement(holders, queriers, None, 2, 2, TableTokens.of([0, 0], 2))
        rows = np.random.default_rng(0).uniform(-1, 1, (10, 2))
        holding = Holding(rows, np.arange(10) % 2, rows)
        self.allowances, self.servers = {}, {}
        for name, budget in zip(HOLDERS, budgets, strict=True):
            account = Account(folder / f"{name}.ledger", budget, 1e-4)
            allowed = allowance.Allowance(["private"], max_queries, folder / name, account)
            self.allowances[name] = allowed
            self.servers[name] = HolderServer(self.keys[name], self.agreement, holding, allowed)

    def caller(self, name, interrupt_at=None, interruption=None):
        """`interruption` runs before the message with that number is delivered."""
        wire, numbers = direct(name, self.servers), iter(range(1000))

        def send(*message):
            if next(numbers) == interrupt_at:
                interruption()
            return wire(*message)

        return Caller(Party(self.keys[name], self.agreement, "querier"), send)

    def epsilons(self):
        ledgers = [self.folder / f"{name}.ledger" for name in HOLDERS]
        return [veilml.inspect(path).about["spent"] if path.exists() else 0 for path in ledgers]

    def rounds(self):
        return [sum(self.allowances[name].counts().spent.values()) for name in HOLDERS]


def trains(caller, epsilon=1.0):
    interface = Interface.of_arrays(np.array([0, 1]), 2, None)
    try:
        train(caller, interface, JointSettings(1, epsilon=epsilon))
    except veilml.LeakError:
        return False
    return True


# Three greetings come first, then three plans, and then three messages for each round.
@pytest.mark.parametrize("moment", [3, 4, 6, 9])
@pytest.mark.parametrize(("rival", "budget"), [("ann", 2), ("ann", 1), ("bob", 1)])
def test_two_trainings_at_once_cost_only_the_models_that_they_give(rival, budget, moment, tmp_path):
    group, outcomes = Group(tmp_path, [budget] * 3), []
    first = group.caller("ann", moment, lambda: outcomes.append(trains(group.caller(rival))))
    outcomes.append(trains(first))
    assert (len(outcomes), sum(outcomes)) == (2, budget)
    assert (group.epsilons(), group.rounds()) == ([budget] * 3, [3 * budget] * 3)


def test_reservations_add_up_as_decimals(tmp_path):
    group, outcomes = Group(tmp_path, [0.3] * 3), []
    first = group.caller("ann", 4, lambda: outcomes.append(trains(group.caller("bob"), 0.2)))
    assert trains(first, 0.1) and outcomes == [True]


def test_a_plan_that_the_last_holder_refuses_costs_and_blocks_nothing(tmp_path):
    group = Group(tmp_path, [1, 1, 0.5])
    assert not trains(group.caller("ann"))
    assert (group.epsilons(), group.rounds()) == ([0] * 3, [0] * 3)
    assert trains(group.caller("ann"), 0.5)


def test_no_epsilon_is_spent_without_the_budget_for_all_rounds(tmp_path):
    group = Group(tmp_path, [1] * 3, max_queries=2)
    assert not trains(group.caller("ann"))
    assert (group.epsilons(), group.rounds()) == ([0] * 3, [0] * 3)


def test_a_forsaken_plan_blocks_others_only_for_a_while(tmp_path, monkeypatch):
    group = Group(tmp_path, [1] * 3)
    group.caller("ann").ask("east", "a", PLAN, messages.Keys)
    assert not trains(group.caller("bob"))
    monkeypatch.setattr(allowance, "RESERVED_SECONDS", 0)
    assert trains(group.caller("bob"))


def test_counts_that_a_hard_link_would_split_are_refused(tmp_path):
    allowed = allowance.Allowance(max_queries=5, path=tmp_path / "counts")
    allowed.charge("ann", "query")
    (tmp_path / "twin").hardlink_to(tmp_path / "counts")
    with pytest.raises(veilml.LeakError, match="hard links"):
        allowed.charge("ann", "query")


def test_a_refused_or_repeated_round_is_not_charged(tmp_path):
    group = Group(tmp_path, [5] * 3)
    caller = group.caller("ann")
    keys = caller.ask_each("a", dict.fromkeys(HOLDERS, PLAN), messages.Keys)
    sealed = {name: keys[name].parcels["east"] for name in HOLDERS[1:]}
    asked = messages.Round(0, "means", keys=sealed)
    for change in (
        {"number": 1},
        {"keys": {}},
        {"keys": sealed | {"west": sealed["north"]}},
        {"arrays": (np.zeros(2),)},
    ):
        with pytest.raises(veilml.VeilError, match=r"does not fit|another key"):
            caller.ask("east", "a", replace(asked, **change), messages.Masked)
    assert group.epsilons()[0] == group.rounds()[0] == 0
    caller.ask("east", "a", asked, messages.Masked)
    for repeated in (asked, PLAN, asked):
        with pytest.raises(veilml.VeilError, match=r"does not fit|a plan already"):
            caller.ask("east", "a", repeated, messages.Masked)
    assert (group.epsilons()[0], group.rounds()[0]) == (1, 3)
