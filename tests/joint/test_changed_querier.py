"""A querier that breaks the protocol gets a label for each paid query, and nothing else."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from support.recorder import Recorder, arrays_in
from tenseal import sealapi

import veilml
from veilml.crypto.seal import bfv, serial
from veilml.crypto.seal.slots import MODULUS, SLOTS, Layout
from veilml.joint import messages
from veilml.joint.knn import by_bfv, by_dh
from veilml.joint.knn.bfv_key import BfvKey
from veilml.joint.knn.tokens import TableTokens
from veilml.joint.parties import local
from veilml.joint.parties.holder import Holding
from veilml.joint.parties.querier import classify, greet

HOLDER = "holder-1"
# Two columns, whose codes go from 0 to 3.
TOKENS = TableTokens.of([0, 0], 4)
RECORDS = np.random.default_rng(0).integers(0, 4, (40, 2))


def parties(records=RECORDS, protocol="bfv"):
    holding = Holding(records, np.zeros(len(records), np.int64))
    return local.gather([holding], n_classes=2, n_features=2, tokens=TOKENS, protocol=protocol)


def new_ticket(caller):
    return caller.ask("broker", "", messages.Ticket(), messages.Ticket)


def ask(caller, call, query):
    return caller.ask(HOLDER, call, messages.Ask(query), messages.Answer)


def label_for(caller, ticket, query, norms=(TOKENS.length, TOKENS.length), **more):
    parcels = {HOLDER: ask(caller, ticket.number, query).parcel}
    rank = messages.Rank(parcels, np.array(norms), **more)
    return caller.ask("broker", ticket.number, rank, messages.Label).code


def vouched(ticket, vector, group):
    return messages.Encrypted(ticket.public_key, group, (vector,), ticket.vouchers[HOLDER])


def crafted(first, second):
    """The ciphertext whose two polynomials are these constants."""
    data = bfv.context().first_context_data()
    primes = [prime.value() for prime in data.parms().coeff_modulus()]
    polynomials = np.zeros((2, len(primes), SLOTS), "<u8")
    polynomials[:, :, 0] = [[constant % prime for prime in primes] for constant in (first, second)]
    fields = struct.pack("<4Q?3QdQ", *data.parms_id(), False, 2, SLOTS, len(primes), 1.0, 1)
    content = bfv._framed(struct.pack("<Q", polynomials.size) + polynomials.tobytes())
    (part,) = serial.load([np.frombuffer(bfv._framed(fields + content), np.uint8)], bfv.context())
    return part


def weak_key():
    """A public key that is not zero, but so small that a fresh encryption hides nothing."""
    data = bfv.context().key_context_data()
    primes = [prime.value() for prime in data.parms().coeff_modulus()]
    polynomials = np.zeros((2, len(primes), SLOTS), "<u8")
    polynomials[1] = [[(1 << 24) % prime] for prime in primes]
    fields = struct.pack("<4Q?3QdQ", *data.parms_id(), True, 2, SLOTS, len(primes), 1.0, 1)
    content = bfv._framed(struct.pack("<Q", polynomials.size) + polynomials.tobytes())
    return np.frombuffer(bfv._framed(fields + content), np.uint8)


def records_read_from(message):
    """With a weak key and the query (0, q/t), a product's second polynomial is the weights."""
    for payload in arrays_in(message):
        try:
            (product,) = serial.load([payload], bfv.context())
        except veilml.VeilError:
            continue
        prime = bfv.context().last_context_data().parms().coeff_modulus()[0].value()
        weights = [round(product[SLOTS + at] * MODULUS / prime) % MODULUS for at in range(SLOTS)]
        plain = sealapi.Plaintext(" + ".join(f"{weights[at]:X}x^{at}" for at in range(SLOTS)[::-1]))
        slots = np.array(bfv.encoder().decode_uint64(plain))[: len(RECORDS) * TOKENS.width]
        above = slots.reshape(len(RECORDS), -1)[:, :-1] == 1
        return sorted(above.reshape(len(RECORDS), 2, -1).sum(axis=2).tolist())
    return None


def reading_query():
    primes = bfv.context().first_context_data().parms().coeff_modulus()
    vector = serial.save([crafted(0, primes[0].value() * primes[1].value() // MODULUS)])
    return messages.Encrypted(weak_key(), TOKENS.width, (vector,))


def test_the_attack_reads_all_records_from_products_under_a_crafted_key():
    products, _ = by_bfv.answer(reading_query(), TOKENS, RECORDS)
    assert records_read_from(products) == sorted(RECORDS.tolist())


def test_a_changed_querier_reads_no_record():
    with pytest.raises(veilml.LeakError, match=r"querier runs an older veilml.*Upgrade"):
        records_read_from(ask(parties(), "no ticket", reading_query()))


def test_products_are_sealed_for_the_broker_whatever_their_key(monkeypatch):
    monkeypatch.setattr(by_bfv, "check_key", lambda *_: None)
    assert records_read_from(ask(parties(), "no ticket", reading_query())) is None


def test_a_holder_takes_only_the_key_that_the_broker_made_for_the_ticket():
    caller = parties()
    ticket, other = new_ticket(caller), new_ticket(caller)
    assert ticket.public_key.tobytes() != other.public_key.tobytes()
    query = vouched(ticket, reading_query().vectors[0], TOKENS.width)
    forged = caller.party.seal(HOLDER, ticket.number, by_bfv._voucher_for(weak_key()))
    for change in (
        {"public_key": weak_key()},
        {"public_key": BfvKey().public},
        {"public_key": weak_key(), "voucher": forged},
        {"public_key": other.public_key, "voucher": other.vouchers[HOLDER]},
    ):
        with pytest.raises(veilml.LeakError, match=r"not the one that the broker|does not vouch"):
            ask(caller, ticket.number, replace(query, **change))
    assert label_for(caller, ticket, query) == 0


@pytest.mark.parametrize("record", [[0, 0], [3, 3], [0, 3]])
@pytest.mark.parametrize("trick", ["large counts", "noise", "cancelling terms"])
def test_no_error_tells_of_a_record_under_bfv(trick, record):
    """Each trick would make a careless broker or holder fail for some records only."""
    caller, layout = parties(np.array([record])), Layout(TOKENS.width, 1)
    ticket = new_ticket(caller)
    if trick == "large counts":  # The first weight is 1 or −1, so this counts 1 or 65,536.
        vector = bfv.encrypt(ticket.public_key, layout.tiled(np.eye(TOKENS.width, dtype=int)[0]))
    elif trick == "noise":  # The last weight is 0 only if both codes are the highest.
        parts = [crafted(0, at + 1) for at in range(TOKENS.width - 1)]
        vector = serial.save([*parts, crafted(1 << 110, 1)])
    else:  # The first four terms add up to nothing if both codes are the lowest or the highest.
        vector = serial.save(crafted(0, factor) for factor in (1, 1, 1, -3, 5, 7, 11))
    assert label_for(caller, ticket, vouched(ticket, vector, 1)) == 0


@pytest.mark.parametrize("guess", [[1, 2], [1, 3]])
def test_no_error_tells_of_a_record_under_dh(guess, caplog):
    """With its norm understated by one, only a right guess has too many matches."""
    caller = parties(np.array([[1, 2], [0, 0]]), "dh")
    holders, ticket = greet(caller, [HOLDER], "query", 1), new_ticket(caller)
    query = by_dh.Query(caller.agreement, holders, np.array([guess]), ticket)
    norms = TOKENS.length, TOKENS.length - 1
    assert label_for(caller, ticket, query.asks[HOLDER], norms, **query.for_broker()) == 0
    assert ("impossible numbers of matches" in caplog.text) == (guess == [1, 2])


def test_the_broker_gets_no_query_and_only_the_total_of_the_columns(monkeypatch):
    shares, count = [], by_bfv.count
    monkeypatch.setattr(by_bfv, "count", lambda *given: shares.append(count(*given)) or shares[-1])
    X, record = np.random.default_rng(0).uniform(-1, 1, (40, 3)), Recorder(monkeypatch)
    parts = [(X[:, [at]], np.arange(40) % 2) for at in range(3)]
    model = veilml.PrivateKNN(bins=4, split="columns").fit(parts)
    model.predict(X[:1])
    tokens = model.tokenize(X)
    matches = sorted(len(set(row) & set(tokens[0])) for row in tokens)
    assert sorted(sum(shares)[0] % MODULUS) == matches
    for seen in (*shares, (shares[0] + shares[1]) % MODULUS):
        assert np.median(seen) > 1000
    sent = record.take()
    queries = [part for ask in sent if ask.body.type == "ask" for part in ask.body.query.vectors[0]]
    for_broker = b"".join(message.plain for message in sent if message.recipient == "broker")
    assert len(queries) == 3
    assert not any(part.tobytes()[-64:] in for_broker for part in queries)


@pytest.mark.parametrize(
    ("step", "older", "who"),
    [
        ("status", {"revision": 1}, "holder 'holder-1'"),
        ("ticket", {"public_key": None, "vouchers": {}}, "broker"),
        ("scores", {"products": ()}, "holder 'holder-1': It"),
    ],
)
def test_an_older_party_is_told_to_upgrade_under_bfv_only(step, older, who, monkeypatch):
    Recorder(monkeypatch, lambda _, body: replace(body, **older) if body.type == step else body)
    with pytest.raises(veilml.LeakError, match=f"{who} runs an older veilml.*Upgrade"):
        classify(parties(), RECORDS[:1])
    assert classify(parties(protocol="dh"), RECORDS[:1]).tolist() == [0]


def test_the_guarantee_names_what_remains():
    told = str(veilml.PrivateKNN().fit([[-1.0], [1.0]], [0, 1]).guarantee_)
    for words in ("its holder", "each label answers a question", "makes its keys honestly"):
        assert words in told
