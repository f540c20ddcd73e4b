"""One server's side of each step on shares. Every message has a pad that its reader lacks."""

import secrets
from collections.abc import Callable

import numpy as np

from veilml.core.arrays import Ints
from veilml.crypto.sharing.ring import SEED_BYTES, Stream, Words, word
from veilml.crypto.sharing.wire import Role, Wire

A, B, DEALER = Role


class Server:
    """Making one draws fresh seeds. Two runs under one seed would show their messages' difference.

    `entropy` is the operating system's, but in tests.
    """

    def __init__(
        self, role: Role, wire: Wire, entropy: Callable[[int], bytes] = secrets.token_bytes
    ) -> None:
        self.role = role
        self._wire = wire
        # One for each other server. The dealer chooses no seed.
        self.streams: dict[Role, Stream] = {}
        for chooser, other in (A, B), (A, DEALER), (B, DEALER):
            if role is chooser:
                seed = entropy(SEED_BYTES)
                wire.send(other, np.frombuffer(seed, np.uint64))
                self.streams[other] = Stream(seed)
            elif role is other:
                self.streams[chooser] = Stream(wire.receive(chooser, (SEED_BYTES // 8,)).tobytes())

    @property
    def is_dealer(self) -> bool:
        return self.role is DEALER

    def constant(self, value: int) -> np.uint64:
        """This server's term of a public value, split."""
        return word(value if self.role is A else 0)

    def split_input(self, x: Words) -> Words:
        """From the input form to the split form."""
        return np.zeros_like(x) if self.role is B else x

    def split_twice(self, x: Words) -> Words:
        """From masked x to split 2x."""
        return np.zeros_like(x) if self.is_dealer else x

    def twice(self, product: Words) -> Words:
        """From this server's product of two masked values, its term of twice the true product.

        2xy = (x + R)(y + S) + (x − R)(y − S) − 2RS, also for matrices and for sums of products.
        """
        return product * word(-2) if self.is_dealer else product

    def deal(self, value: Words) -> Words:
        """The dealer's value, split between A and B. At A and B only its shape counts."""
        if self.role is A:
            return self.streams[DEALER].draw(value.shape)
        if self.role is B:
            return self._wire.receive(DEALER, value.shape)
        self._wire.send(B, value - self.streams[A].draw(value.shape))
        return np.zeros(value.shape, np.uint64)

    def mask(self, x: Words) -> Words:
        """From split to masked."""
        dealt = self.deal(x)
        return self.mask_dealt(x + dealt)

    def mask_dealt(self, x: Words) -> Words:
        """As `mask`, for a value that is split between A and B alone."""
        pad = self._pad(x)
        if self.role is A:
            return x + pad + self._swap(x - pad)
        if self.role is B:
            return x - pad + self._swap(x + pad)
        return pad

    def blind(self, x: Words) -> Words:
        """From split x to c = x + r at A and B, and r at the dealer."""
        if self.is_dealer:
            return self._pad(x) - x
        padded = x + self._pad(x)
        return padded + self._swap(padded)

    def truncate(self, x: Words, bits: int) -> Words:
        """Split x / 2^bits for |x| < 2⁶², rounded at random and without bias.

        With 2⁶² added, the top bit is 0. So x + r wrapped exactly if r's top bit is 1 and c's is 0.
        """
        blinded = self.blind(x + self.constant(2**62))
        top_of_r = self.deal(blinded >> word(63))
        if self.is_dealer:
            return -(blinded >> word(bits))
        wrapped = (top_of_r * (~blinded >> word(63))) << word(64 - bits)
        if self.role is B:
            return wrapped
        return wrapped + (blinded >> word(bits)) - word(2 ** (62 - bits))

    def pick(self, index: Ints, size: int, make_tables: Callable[[], Words]) -> Words:
        """Split entries of the dealer's tables, at an index that only A and B have.

        The tables have the shape of `index`, and then an axis of `size`. The dealer makes them.
        """
        if self.is_dealer:
            self.deal(make_tables())
            return np.zeros(index.shape, np.uint64)
        tables = self.deal(np.broadcast_to(word(0), (*index.shape, size)))
        return np.take_along_axis(tables, index[..., None], axis=-1)[..., 0]

    def share_to_reveal(self, x: Words) -> Words:
        """This server's share of split x for the receiver, under a fresh sharing of zero."""
        following = self.streams[Role((self.role + 1) % 3)]
        preceding = self.streams[Role((self.role - 1) % 3)]
        return x + following.draw(x.shape) - preceding.draw(x.shape)

    def _pad(self, like: Words) -> Words:
        """A's or B's pad, which the dealer knows too. The dealer gets their sum."""
        if self.is_dealer:
            return self.streams[A].draw(like.shape) + self.streams[B].draw(like.shape)
        return self.streams[DEALER].draw(like.shape)

    def _swap(self, words: Words) -> Words:
        other = B if self.role is A else A
        self._wire.send(other, words)
        return self._wire.receive(other, words.shape)
