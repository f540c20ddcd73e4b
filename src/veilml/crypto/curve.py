"""Commutative blinding on Curve25519, with libsodium's arithmetic."""

import hashlib
import os
from collections.abc import Iterable

import numpy as np
from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from veilml.core.arrays import Bytes
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads

POINT, MARK = 32, 16
_RUN = 512


def point_of(text: str) -> bytes:
    """Two points are added, since one alone would reach only half of the curve."""
    digest = hashlib.sha512(b"veilml item " + text.encode(errors="surrogatepass")).digest()
    halves = map(sodium.crypto_core_ed25519_from_uniform, (digest[:32], digest[32:]))
    return sodium.crypto_sign_ed25519_pk_to_curve25519(sodium.crypto_core_ed25519_add(*halves))


def new_scalar() -> bytes:
    return os.urandom(32)


def random_point() -> bytes:
    return sodium.crypto_scalarmult_base(new_scalar())


def times(scalar: bytes, points: Iterable[bytes]) -> list[bytes]:
    try:
        return [sodium.crypto_scalarmult(scalar, point) for point in points]
    except CryptoError:
        raise VeilError("A point is not in the curve's group.") from None


def times_in_threads(scalar: bytes, points: list[bytes]) -> list[bytes]:
    runs = (points[start : start + _RUN] for start in range(0, len(points), _RUN))
    return [point for run in map_threads(lambda batch: times(scalar, batch), runs) for point in run]


def marks(points: Iterable[bytes]) -> list[bytes]:
    """Short hashes, which can be compared but no longer multiplied."""
    return [hashlib.blake2b(point, digest_size=MARK).digest() for point in points]


def packed(items: Iterable[bytes], size: int) -> Bytes:
    return np.frombuffer(b"".join(items), np.uint8).reshape(-1, size)


def unpacked(rows: Bytes, size: int) -> list[bytes]:
    if rows.shape[1:] != (size,):
        raise VeilError("The points have the wrong length.")
    data = rows.tobytes()
    return [data[start : start + size] for start in range(0, len(data), size)]
