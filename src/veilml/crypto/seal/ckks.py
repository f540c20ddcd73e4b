"""SEAL's CKKS context."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from tenseal import sealapi

from veilml.crypto.seal import serial
from veilml.crypto.seal.parameters import RING_DEGREE, Parameters
from veilml.crypto.seal.sealed import Sealed


@cache
def context(parameters: Parameters) -> Any:
    """SEAL refuses to work in it if the parameters fall short of 128-bit security."""
    settings = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.CKKS)
    settings.set_poly_modulus_degree(RING_DEGREE)
    settings.set_coeff_modulus(sealapi.CoeffModulus.Create(RING_DEGREE, parameters.prime_bits))
    return sealapi.SEALContext(settings, False, sealapi.SEC_LEVEL_TYPE.TC128)


def load(sealed: Sealed, parameters: Parameters) -> Iterator[Any]:
    return serial.load(sealed, context(parameters))
