"""A party's X25519 key, by which the others know it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from nacl.public import Box, PrivateKey, PublicKey

from veilml.core.arrays import Bytes
from veilml.core.errors import VeilError
from veilml.core.guarantee import Guarantee
from veilml.core.secret import KEY_FILE_ASSUMPTION, Secret

_GUARANTEE = Guarantee(
    kind="none",
    adversary="anyone who reads this key",
    assumes=(KEY_FILE_ASSUMPTION,),
    reveals=("Every message to or from this party, past ones too, and the right to act as it.",),
)


@dataclass(frozen=True, eq=False, repr=False)
class PartyKey(Secret):
    KIND: ClassVar[str] = "key"

    secret: Bytes
    guarantee: Guarantee = _GUARANTEE
    type: Literal["party"] = "party"

    def __post_init__(self) -> None:
        if self.secret.shape != (PrivateKey.SIZE,):
            raise VeilError("the key has the wrong length")

    @classmethod
    def new(cls) -> Self:
        return cls(np.frombuffer(bytes(PrivateKey.generate()), np.uint8))

    @property
    def public(self) -> str:
        return bytes(PrivateKey(self.secret.tobytes()).public_key).hex()

    def box(self, public: str) -> Box:
        """Encrypts and authenticates between this party and the one with that public key."""
        return Box(PrivateKey(self.secret.tobytes()), PublicKey(bytes.fromhex(public)))

    def describe(self) -> dict[str, Any]:
        return {"public_key": self.public}
