"""Each step on shares against plain integers, at the edges of its range."""

from functools import partial

import numpy as np
import pytest
from support.sharing import repeatable

from veilml.crypto.sharing import functions
from veilml.crypto.sharing.ring import GRAM_ROWS, Stream, dot_rows, gram, signed
from veilml.crypto.sharing.server import Server
from veilml.crypto.sharing.wire import Role, run_here

RING = 2**64


def words(values):
    return (np.array(values, dtype=object) % RING).astype(np.uint64)


def uniform(shape, seed=0):
    return np.random.default_rng(seed).integers(RING, size=shape, dtype=np.uint64)


def outputs(program, *secrets):
    """Each server's output, from random splits of the secrets."""
    splits = []
    for number, x in enumerate(secrets):
        a, b = uniform((2, *x.shape), number)
        splits.append((a, b, x - a - b))

    def serve(role, wire):
        server = Server(role, wire, repeatable(role.name))
        return program(server, *(split[role] for split in splits))

    return run_here([partial(serve, role) for role in Role])


def opened(program, *secrets):
    a, b, dealer = outputs(program, *secrets)
    return signed(a + b + dealer)


# Words whose limbs are all at their greatest or least, so that sums reach 2⁵³.
LIMBS = [0, -1, 2**63, 2**21, 2**21 - 1, 2**43 - 2**21, -(2**21) - 2**43, -(2**21) - 2**43 - 1]


@pytest.mark.parametrize("kind", ["extreme", "mixed", "uniform"])
def test_limb_products_equal_pythons_integers(kind):
    rows = {
        "extreme": np.tile(words(LIMBS), (GRAM_ROWS, 1)),
        "mixed": np.random.default_rng(0).choice(words(LIMBS), (GRAM_ROWS, 8)),
        "uniform": uniform((GRAM_ROWS, 8)),
    }[kind]
    exact = rows.astype(object)
    assert (gram(rows) == words(exact.T @ exact)).all()
    assert (dot_rows(rows[:9], rows[:5]) == words(exact[:9] @ exact[:5].T)).all()


def test_a_stream_follows_from_its_seed_and_never_repeats():
    first, again, other = Stream(bytes(32)), Stream(bytes(32)), Stream(bytes([1] * 32))
    draws = [stream.draw((50,)) for stream in (first, first, other)]
    assert (again.draw((50,)) == draws[0]).all()
    assert len(np.unique(draws)) == 150


def test_the_forms_are_as_the_proof_defines_them():
    x = np.append(words(LIMBS), uniform(20, 9))
    a, b, pad = outputs(Server.mask, x)
    assert (a == x + pad).all() and (b == x - pad).all() and pad.all()
    a, b, r = outputs(Server.blind, x)
    assert (a == x + r).all() and (b == a).all() and r.all()
    assert (opened(Server.share_to_reveal, x) == signed(x)).all()


def test_masked_values_multiply_without_messages():
    def product(server, x, y):
        return server.twice(dot_rows(server.mask(x), server.mask(y)))

    x, y = uniform((4, 7), 8), uniform((3, 7), 9)
    assert (opened(product, x, y) == signed(words(2 * x.astype(object) @ y.astype(object).T))).all()


@pytest.mark.parametrize("bits", [1, 14, 34, 61])
def test_truncation_rounds_by_its_coin_and_never_wraps(bits):
    edges = [0, 1, -1, 2**bits, -(2**bits), 2**bits - 1, 2**62 - 1, 1 - 2**62, 2**61 + 1]
    x = np.repeat(edges, 300)
    coins = outputs(lambda server, x: server.blind(x + server.constant(2**62)), words(x))[0]
    expected = [
        value // 2**bits + (coin % 2**bits < value % 2**bits)
        for value, coin in zip(x.tolist(), coins.tolist(), strict=True)
    ]
    assert opened(lambda server, x: server.truncate(x, bits), words(x)).tolist() == expected


def test_truncation_has_no_bias():
    results = opened(lambda server, x: server.truncate(x, 10), words([-(2**10) - 256] * 20_000))
    assert set(results) == {-2, -1} and results.mean() == pytest.approx(-1.25, abs=0.015)


def test_a_look_up_is_exact_and_a_rough_one_is_within_half_an_arc():
    x = np.append(words(LIMBS), uniform(500, 9))
    table = uniform(64, 7)
    found = opened(lambda server, x: functions.look_up(server, x, table), x)
    assert (found == signed(table[x % 64])).all()
    places = np.arange(4096, dtype=np.uint64)
    found = opened(lambda server, x: functions.look_up_roughly(server, x, places), x)
    gaps = (found - signed(x >> 52) + 2048) % 4096 - 2048
    assert np.abs(gaps).max() == 32


def test_the_comparison_is_exact_at_every_digit_and_ignores_high_bits():
    edges = [sign * 2**bit + step for bit in range(30) for sign in (1, -1) for step in (-1, 0, 1)]
    x = np.repeat([*edges, 2**30 - 1, 1 - 2**30, *[0, -1] * 20], 40)
    assert (opened(functions.is_not_negative, words(x)) == (x >= 0)).all()
    with_high_bits = words(x) + (uniform(len(x), 9) << 31)
    assert (opened(functions.is_not_negative, with_high_bits) == (x >= 0)).all()


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 16, 17, 64])
def test_the_first_greatest_value_is_marked(count):
    values = np.random.default_rng(count).choice([-(2**29), -1, 0, 1, 2**29 - 1], (6, count))
    values = np.vstack([values, np.arange(count), -np.arange(count), np.zeros(count, int)])
    expected = np.arange(count) == values.argmax(axis=1)[:, None]
    assert (opened(functions.one_hot_of_greatest, words(values)) == expected).all()
