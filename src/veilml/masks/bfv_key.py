"""The querier's BFV key. It serves one query, and never leaves SEAL's memory."""

import numpy as np
from tenseal import sealapi

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.he import bfv, serial
from veilml.he.sealed import Sealed
from veilml.masks.secret import Secret


class BfvKey(Secret):
    """SEAL draws the key and all noise from the operating system's entropy."""

    def __init__(self) -> None:
        maker, public = sealapi.KeyGenerator(bfv.context()), sealapi.PublicKey()
        maker.create_public_key(public)
        self.public = serial.save([public]).data
        self._encryptor = sealapi.Encryptor(bfv.context(), maker.secret_key())
        self._decryptor = sealapi.Decryptor(bfv.context(), maker.secret_key())

    def encrypt(self, slots: Ints) -> Sealed:
        return serial.save(self._encryptor.encrypt_symmetric(bfv.encode(each)) for each in slots)

    def decrypt(self, sealed: Sealed) -> Ints:
        """By ciphertext and slot."""
        plain, slots = sealapi.Plaintext(), []
        for ciphertext in serial.load(sealed, bfv.context()):
            if ciphertext.is_ntt_form() or not self._decryptor.invariant_noise_budget(ciphertext):
                raise VeilError("Its answer cannot be decrypted.")
            self._decryptor.decrypt(ciphertext, plain)
            slots.append(bfv.encoder().decode_uint64(plain))
        return np.array(slots, np.int64)
