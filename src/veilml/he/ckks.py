"""SEAL's CKKS context, and its ciphertexts as bytes."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from tenseal import sealapi

from veilml.core.arrays import Bytes
from veilml.core.errors import VeilError
from veilml.he.parameters import RING_DEGREE, Parameters
from veilml.he.sealed import Sealed


@cache
def context(parameters: Parameters) -> Any:
    """SEAL refuses to work in it if the parameters fall short of 128-bit security."""
    own = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.CKKS)
    own.set_poly_modulus_degree(RING_DEGREE)
    own.set_coeff_modulus(sealapi.CoeffModulus.Create(RING_DEGREE, parameters.prime_bits))
    return sealapi.SEALContext(own, False, sealapi.SEC_LEVEL_TYPE.TC128)


def save(ciphertexts: Iterable[Any]) -> Sealed:
    """TenSEAL serialises through files only. No key ever takes this way."""
    parts: list[Bytes] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ciphertext")
        for ciphertext in ciphertexts:
            ciphertext.save(str(path))
            parts.append(np.fromfile(path, np.uint8))
            path.unlink()  # Some file systems flush to the disk when a file is overwritten.
    return Sealed.of(parts)


def load(sealed: Sealed, parameters: Parameters) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ciphertext")
        for part in sealed:
            part.tofile(path)
            ciphertext = sealapi.Ciphertext()
            try:
                ciphertext.load(context(parameters), str(path))
            except (ValueError, RuntimeError):
                raise VeilError("A ciphertext is damaged, or has other parameters.") from None
            path.unlink()
            yield ciphertext
