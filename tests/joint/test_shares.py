"""Training and querying on shares, in one process, also with a coordinator who cheats."""

from dataclasses import replace

import numpy as np
import pytest
from support.shared_group import by_columns, by_rows, people

import veilml
from veilml.crypto.party_key import PartyKey
from veilml.joint import messages
from veilml.joint.shares import coordinator
from veilml.joint.shares.layout import Layout

pytestmark = pytest.mark.filterwarnings("ignore::veilml.VeilWarning")
TABLE, NEW = people(60), people(40, 1)
STRANGER = PartyKey.new().public


@pytest.fixture
def rows(tmp_path):
    return by_rows(tmp_path, TABLE)


@pytest.fixture
def columns(tmp_path):
    return by_columns(tmp_path, TABLE, NEW)


def model_queries(group, holder, model):
    path = group.folder / f"{holder}.counts.models" / f"{model.model_id}.veil"
    return veilml.inspect(path).about["queries"]


def test_holders_of_columns_align_their_rows_and_classify_by_ids(columns):
    model = columns.train()
    assert model.n_rows == 60
    found = columns.query(model, ids=NEW.id)
    assert np.mean(found == NEW.outcome) > 0.8
    assert np.mean(found == columns.query(model, NEW)) > 0.95
    assert columns.spent("east") == {"ann": 81, "west": 61}
    assert columns.spent("west") == {"ann": 81, "east": 101, "north": 101}


@pytest.mark.parametrize("classes", [("low", "high"), ("low", "mid", "high")])
def test_a_released_model_decides_as_a_kept_one_does(classes, tmp_path, monkeypatch):
    group = by_rows(tmp_path, people(60, 0, classes), classes=classes)
    new = people(200, 1, classes)
    # Equal plans and orders of rows give equal models, but for rounding.
    plan = coordinator.Plan.for_sizes(60, 5, len(classes), np.random.default_rng(0))
    monkeypatch.setattr(coordinator.Plan, "for_sizes", lambda *sizes: plan)
    monkeypatch.setattr("veilml.core.randomness.Entropy.permutation", lambda _, n: np.arange(n))
    weights = coordinator.public_weights({"high": 5}, group.interface)
    plain = group.train(release=True).predict(new)
    weighted = group.train(release=True, weights=weights).predict(new)
    assert np.mean(plain == new.outcome) > 0.65
    assert np.sum(weighted == "high") > np.sum(plain == "high") + 10
    assert np.mean(group.query(group.train(weights=weights), new) == weighted) > 0.98


def test_values_beyond_the_schema_are_clipped(rows):
    layout = Layout(rows.parties.agreement)
    far, edge = (rows.interface.features(NEW.assign(x=value)) for value in (1e15, 10))
    np.testing.assert_array_equal(layout.words(None, far), layout.words(None, edge))


@pytest.mark.parametrize(
    ("weights", "words"),
    [("balanced", "disclose the holders' totals"), ({"high": 1000}, "factor"), ({"no": 2}, "some")],
)
def test_class_weights_that_would_leak_or_round_away_are_refused(weights, words, rows):
    with pytest.raises(veilml.VeilError, match=words):
        coordinator.public_weights(weights, rows.interface)


@pytest.mark.parametrize("use", ["shares", "release", "match"])
@pytest.mark.parametrize("holder", ["east", "west"])
def test_one_holder_can_refuse_a_training_and_none_is_charged(holder, use, columns):
    columns.start(holder, without=[use])
    with pytest.raises(veilml.LeakError, match=f"'{holder}'.*allow='{use}'"):
        columns.train(release=True)
    assert not any(map(columns.spent, columns.tables))


def test_matching_keeps_to_the_budget(columns):
    columns.start("east", max_queries=50)
    with pytest.raises(veilml.LeakError, match=r"'east'.*west has 50 of 50 left"):
        columns.train()
    assert not any(map(columns.spent, columns.tables))

    def understate(_, body):
        return replace(body, n_ids={}) if body.type == "begin" else body

    with pytest.raises(veilml.LeakError, match=r"'east'.*needs 61"):
        columns.train(understate)


def other_owner(terms):
    *first, last = terms.contributions
    return {"contributions": (*first, replace(last, owner=STRANGER))}


def alone(terms):
    first = terms.contributions[0]
    return {"contributions": (first,), "plan": replace(terms.plan, n_rows=first.n_rows)}


CHEATS = {
    "other servers": lambda terms: {"servers": (STRANGER, *terms.servers[1:])},
    "another receiver": lambda terms: {"receiver": STRANGER},
    "other owners": other_owner,
}
IN_TRAINING = {
    "other owners,": alone,
    "release the model": lambda terms: {"releases_model": True},
    "another schema": lambda terms: {"context": ""},
}
IN_QUERY = {"another model": lambda terms: {"model_id": "0" * 32}}


def cheating(step, cheat):
    def change(_, body):
        if body.type != step:
            return body
        return replace(body, terms=replace(body.terms, **cheat(body.terms)))

    return change


@pytest.mark.parametrize(("words", "cheat"), (CHEATS | IN_TRAINING).items())
def test_a_holder_seals_no_part_for_other_terms(words, cheat, rows):
    with pytest.raises(veilml.LeakError, match=f"'east'.*{words}"):
        rows.train(cheating("propose", cheat))
    assert rows.spent("east") == {}


def test_a_holder_consents_to_no_other_terms(rows):
    model = rows.train()
    for words, cheat in (CHEATS | IN_QUERY).items():
        with pytest.raises(veilml.LeakError, match=words):
            rows.query(model, NEW, change=cheating("consent", cheat))
    rows.start("west", without=["predict"])
    with pytest.raises(veilml.LeakError, match="allow='predict'"):
        rows.query(model, NEW)
    with pytest.raises(veilml.VeilError, match="split by columns"):
        rows.caller().ask("east", "a", messages.Intent(model.model_id, 1, ("a",)), messages.Relay)
    assert model_queries(rows, "east", model) == 0


def test_a_models_budget_is_for_all_queriers_and_lasts(rows):
    model = rows.train()
    rows.query(model, NEW[:6])
    rows.start("west", max_model_queries=10)
    with pytest.raises(veilml.LeakError, match=r"'west'.*4 of 10 left"):
        rows.query(model, NEW[:5], name="bob")
    rows.query(model, NEW[:4], name="bob")
    assert [model_queries(rows, name, model) for name in rows.tables] == [10, 10]
    assert rows.spent("east") == {"ann": 7, "bob": 4}

    # Neither a training under the same id nor a lost account gives a new budget.
    with pytest.raises(veilml.VeilError, match="this id already"):
        rows.train(cheating("propose", lambda terms: {"id": model.model_id}))
    (rows.folder / "west.counts.models" / f"{model.model_id}.veil").unlink()
    with pytest.raises(veilml.LeakError, match="no account of this model"):
        rows.query(model, NEW[:1])


def test_two_open_queries_cannot_overdraw_a_model(rows):
    model = rows.train()
    rows.start("east", max_model_queries=10)

    def interrupt(name, body):
        if (name, body.type) == ("east", "consent"):
            rows.query(model, NEW[:6], name="bob")
        return body

    with pytest.raises(veilml.LeakError, match="4 of 10 left"):
        rows.query(model, NEW[:6], change=interrupt)


def test_training_ids_are_refused_by_each_holder_after_a_restart(columns):
    model = columns.train()
    columns.start(*columns.tables)
    intent = messages.Intent(model.model_id, 2, ("p1-000", "p0-007"))
    for name in columns.tables:
        with pytest.raises(veilml.LeakError, match=r"\(s\) 'p0-007' were in the model's training"):
            columns.caller("bob").ask(name, "a", intent, messages.Relay)
        # The refusal told Bob something, but gave no class.
        assert (columns.spent(name)["bob"], model_queries(columns, name, model)) == (2, 0)
    with pytest.raises(veilml.VeilError, match=r"'north'.*no row for the ID\(s\) 'p100-000'"):
        columns.query(model, ids=["P100-000"])

    def mix_people(name, body):
        return replace(body, ids=("p1-001",)) if (name, body.type) == ("east", "intent") else body

    with pytest.raises(veilml.LeakError, match="other IDs"):
        columns.query(model, ids=["P1-000"], change=mix_people)


@pytest.mark.parametrize("step", ["begin", "relay", "propose", "consent"])
def test_a_repeated_step_is_refused(step, columns):
    caller, sent = columns.caller(), []
    ask = caller.ask

    def twice(name, call, body, kind):
        answer = ask(name, call, body, kind)
        if (name, body.type) == ("east", step):
            sent.append(body)
            ask(name, call, body, kind)
        return answer

    caller.ask = twice
    columns.caller = lambda *args, **more: caller
    with pytest.raises(veilml.VeilError, match=r"'east'.*repeated or out of turn"):
        columns.query(columns.train(), NEW)
    assert len(sent) == 1


def test_an_order_of_rows_serves_one_match_only(columns):
    caller = columns.caller()
    _, orders = coordinator._settle_rows(caller, "a", False)
    columns.start(*columns.tables)
    coordinator._settle_rows(caller, "a", False)
    columns.train()
    stale = messages.Propose(columns.servers.jobs[0].training, orders["east"])
    with pytest.raises(veilml.VeilError, match="does not fit the match"):
        caller.ask("east", "a", stale, messages.Part)


def test_a_party_without_the_servers_keys_still_agrees(rows):
    agreement = rows.parties.agreement
    assert replace(agreement, servers=None).fingerprints == agreement.fingerprints
    for change, words in [
        ({"servers": None}, "servers' public keys"),
        ({"schema": replace(agreement.schema, source="learned")}, "declared schema"),
        ({"holders": {"east": agreement.holders["east"]}}, "two holders"),
    ]:
        with pytest.raises(veilml.VeilError, match=words):
            Layout(replace(agreement, **change))
