"""Functions of a split value, from tables that the dealer shifts by its blinding value r."""

import numpy as np

from veilml.core.arrays import Ints
from veilml.crypto.sharing.ring import Words, signed, to_words, word
from veilml.crypto.sharing.server import Server

_ARC_BITS = 6
_DIGIT_BITS = 6
_DIGITS = 5
# `is_not_negative` is right for |x| < 2^COMPARED_BITS. Higher bits of x are ignored.
COMPARED_BITS = _DIGIT_BITS * _DIGITS


def look_up_roughly(server: Server, x: Words, table: Words) -> Words:
    """The entry for x, read as a fraction of a turn, to within 1/128 of a turn.

    The table's length is a power of two, and its entries cover the ring evenly.
    """
    blinded = server.blind(x)
    arc = word(64 - _ARC_BITS)
    entry = word(65 - len(table).bit_length())

    def make_tables() -> Words:
        middles = (np.arange(2**_ARC_BITS, dtype=np.uint64) << arc) + (word(1) << (arc - word(1)))
        return table.take(signed((middles - blinded[..., None]) >> entry))

    return server.pick(signed(blinded >> arc), 2**_ARC_BITS, make_tables)


def look_up(server: Server, x: Words, table: Words, flip: Words | None = None) -> Words:
    """Exactly the entry x modulo the table's length, which is a power of two.

    The dealer's `flip` is a bit for each x. It is XORed onto the entry.
    """
    size = len(table)
    remainder: Ints = signed(server.blind(x) & word(size - 1))

    def make_tables() -> Words:
        entries = table.take((np.arange(size) - remainder[..., None]) % size)
        return entries if flip is None else entries ^ flip[..., None]

    return server.pick(remainder, size, make_tables)


def is_not_negative(server: Server, x: Words) -> Words:
    """Split 1 if x ≥ 0, and else 0, exactly.

    With L = COMPARED_BITS, that is bit L of y = x + 2^L. For c = y + r it is the XOR of bit L of
    c, bit L of r, and whether the lower bits of c are less than those of r. Those are compared
    digit by digit: the sum of 2^j · sign(c's digit j − r's) has the sign of its highest term.
    """
    blinded = server.blind(x + server.constant(2**COMPARED_BITS))
    top = (blinded >> word(COMPARED_BITS)) & word(1)
    base = 2**_DIGIT_BITS
    places = np.arange(_DIGITS)
    digits = (signed(blinded)[..., None] >> (_DIGIT_BITS * places)) & (base - 1)

    def make_tables() -> Words:
        return to_words(np.sign(np.arange(base) - digits[..., None]) << places[:, None])

    order = server.pick(digits, base, make_tables).sum(axis=-1, dtype=np.uint64)
    is_negative = to_words(np.arange(2 ** (_DIGITS + 1)) >= 2**_DIGITS)
    bit = look_up(server, order, is_negative, flip=top)
    if server.is_dealer:
        return bit
    return np.where(top == 1, server.constant(1) - bit, bit)


def one_hot_of_greatest(server: Server, values: Words) -> Words:
    """Split 1 at the first greatest value along the last axis, and 0 elsewhere.

    Any two values must differ by less than 2^COMPARED_BITS.
    """
    count = values.shape[-1]
    first, second = np.triu_indices(count, 1)
    first_wins = is_not_negative(server, values[..., first] - values[..., second])
    defeats = np.zeros((*values.shape, count), np.uint64)
    defeats[..., first, second] = server.constant(1) - first_wins
    defeats[..., second, first] = first_wins
    is_zero = to_words(np.arange(2 ** (count - 1).bit_length()) == 0)
    return look_up(server, defeats.sum(axis=-1, dtype=np.uint64), is_zero)
