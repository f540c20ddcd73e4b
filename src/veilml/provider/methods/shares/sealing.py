"""Owners' parts and servers' results, each sealed for its one reader and bound to the terms.

So whoever carries them, or holds a provider's token, can neither read them nor use them in a job
with other terms.
"""

import math
import secrets
from collections.abc import Callable

import numpy as np
from nacl.exceptions import CryptoError

from veilml.core.arrays import Bytes, Floats, Ints
from veilml.core.errors import VeilError
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.ring import SEED_BYTES, Shape, Stream, Words, to_words
from veilml.crypto.sharing.wire import Role
from veilml.learn.metrics import positive_classes
from veilml.provider.methods.shares.plan import LARGEST_VALUE, ROW_BITS
from veilml.provider.methods.shares.terms import Contribution, Terms

# A key opens what was sealed in either direction, so each message says which one it has.
_PART, _RESULT = b"veilml shares part", b"veilml shares result"


def feature_words(features: Floats) -> Words:
    if not (np.abs(features) < LARGEST_VALUE).all():
        raise VeilError("A value is too large to share. Check the table, or the schema's bounds.")
    return to_words(features * 2.0**ROW_BITS)


def label_words(labels: Ints, n_classes: int) -> Words:
    return to_words(labels[:, None] == np.array(positive_classes(n_classes)))


def share_part(
    terms: Terms,
    index: int,
    words: Words,
    key: PartyKey,
    entropy: Callable[[int], bytes] = secrets.token_bytes,
) -> tuple[Bytes, Bytes, Bytes]:
    """Contribution `index` for each server: x − r for A and B, and the seed of r for the dealer."""
    assert words.shape == terms.contributions[index].shape
    seed = entropy(SEED_BYTES)
    padded = (words - Stream(seed).draw(words.shape)).tobytes()
    header = _PART + terms.digest + index.to_bytes(2, "little")
    for_a, for_b, for_dealer = (
        _seal(key, server, header + content)
        for server, content in zip(terms.servers, (padded, padded, seed), strict=True)
    )
    return for_a, for_b, for_dealer


def open_part(terms: Terms, index: int, sealed: Bytes, role: Role, key: PartyKey) -> Words:
    """The contribution in input form."""
    contribution: Contribution = terms.contributions[index]
    header = _PART + terms.digest + index.to_bytes(2, "little")
    shape = (SEED_BYTES // 8,) if role is Role.DEALER else contribution.shape
    words = _open(key, contribution.owner, sealed, header, shape)
    if words is None:
        raise VeilError(
            f"The part of owner {index + 1} is not that owner's, for this server and these terms."
        )
    return Stream(words.tobytes()).draw(contribution.shape) if role is Role.DEALER else words


def seal_result(terms: Terms, share: Words, key: PartyKey) -> Bytes:
    return _seal(key, terms.receiver, _RESULT + terms.digest + share.tobytes())


def open_result(terms: Terms, role: Role, sealed: Bytes, count: int, key: PartyKey) -> Words:
    words = _open(key, terms.servers[role], sealed, _RESULT + terms.digest, (count,))
    if words is None:
        raise VeilError(f"The result of {role.title} is not that server's, for this job.")
    return words


def _seal(key: PartyKey, reader: str, message: bytes) -> Bytes:
    try:
        return np.frombuffer(bytes(key.box(reader).encrypt(message)), np.uint8)
    except CryptoError:
        raise VeilError(f"{reader} is not a valid public key.") from None


def _open(key: PartyKey, writer: str, sealed: Bytes, header: bytes, shape: Shape) -> Words | None:
    try:
        message = key.box(writer).decrypt(sealed.tobytes())
    except CryptoError:
        return None
    if not message.startswith(header) or len(message) != len(header) + 8 * math.prod(shape):
        return None
    return np.frombuffer(message[len(header) :], "<u8").reshape(shape)
