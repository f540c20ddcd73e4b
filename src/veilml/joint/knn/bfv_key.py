"""The broker's BFV key. It serves one query, and never leaves SEAL's memory."""

import numpy as np
from tenseal import sealapi

from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.core.secret import Secret
from veilml.crypto.seal import bfv, serial
from veilml.crypto.seal.sealed import Sealed


class BfvKey(Secret):
    """SEAL draws the key and all noise from the operating system's entropy."""

    def __init__(self) -> None:
        maker, public = sealapi.KeyGenerator(bfv.context()), sealapi.PublicKey()
        maker.create_public_key(public)
        self.public = serial.save([public]).data
        self._decryptor = sealapi.Decryptor(bfv.context(), maker.secret_key())

    def decrypt(self, sealed: Sealed) -> Ints:
        """A holder's products, by ciphertext and slot.

        Too much noise gives arbitrary slots and no error. A querier can craft noise that grows
        with a record's values, so an error would tell it about them.
        """
        plain, slots = sealapi.Plaintext(), []
        for ciphertext in serial.load(sealed, bfv.context()):
            if ciphertext.is_ntt_form() or ciphertext.parms_id() != bfv.context().last_parms_id():
                raise VeilError("A ciphertext of its answer is not a product.")
            self._decryptor.decrypt(ciphertext, plain)
            slots.append(bfv.encoder().decode_uint64(plain))
        return np.array(slots, np.int64)
