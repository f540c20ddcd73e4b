"""The owner's CKKS key. It serves one request, and never leaves SEAL's memory."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from tenseal import sealapi

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.core.secret import Secret
from veilml.crypto.seal import ckks, serial
from veilml.crypto.seal.parameters import Parameters
from veilml.crypto.seal.sealed import Sealed


class CkksKey(Secret):
    """SEAL draws the key and all noise from the operating system's entropy."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._context = ckks.context(parameters)
        self._key = sealapi.KeyGenerator(self._context).secret_key()
        self._encoder = sealapi.CKKSEncoder(self._context)

    def encrypt(self, values: Iterable[Floats | float]) -> Sealed:
        """An array fills a ciphertext's first slots, and a number all of them."""
        encryptor = sealapi.Encryptor(self._context, self._key)

        def encrypted(value: Floats | float) -> Any:
            plain = sealapi.Plaintext()
            self._encoder.encode(np.asarray(value).tolist(), self._parameters.scale, plain)
            return encryptor.encrypt_symmetric(plain)  # Half of it is saved as a seed.

        return serial.save(map(encrypted, values))

    def decrypt(self, sealed: Sealed) -> Floats:
        """By ciphertext and slot. With the ciphertexts these give the key, so they stay here."""
        decryptor = sealapi.Decryptor(self._context, self._key)
        plain = sealapi.Plaintext()
        slots = []
        for ciphertext in ckks.load(sealed, self._parameters):
            try:
                decryptor.decrypt(ciphertext, plain)
                slots.append(self._encoder.decode_double(plain))
            except (ValueError, RuntimeError):
                raise VeilError("The provider's answer cannot be decrypted.") from None
        return np.array(slots)
