"""A record of every message between joint parties, as its recipient reads it."""

from dataclasses import dataclass, fields, is_dataclass

import numpy as np

from veilml.core import container
from veilml.crypto.seal.sealed import Sealed
from veilml.joint.messages import Message
from veilml.joint.parties.party import Party


@dataclass
class Sent:
    sender: str
    recipient: str
    call: str
    body: object
    plain: bytes


class Recorder:
    """`spoil` takes a sender and a body, and gives the body to send."""

    def __init__(self, monkeypatch, spoil=lambda sender, body: body):
        self._sent, seal = [], Party.seal

        def recording(party, recipient, call, body):
            body = spoil(party.name, body)
            plain = container.encode(Message(party.name, recipient, call, {}, body))
            self._sent.append(Sent(party.name, recipient, call, body, plain))
            return seal(party, recipient, call, body)

        monkeypatch.setattr(Party, "seal", recording)

    def take(self):
        sent, self._sent[:] = list(self._sent), []
        return sent


def arrays_in(value, skip=()):
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, Sealed):
        yield from value
    elif is_dataclass(value):
        for field in fields(value):
            yield from () if field.name in skip else arrays_in(getattr(value, field.name), skip)
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(item, skip)
