"""What the public parties share: the parties' file, a key, and the way to the others."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

from veilml.core import container
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.notebook import summary_html
from veilml.core.outputs import check_outputs
from veilml.crypto.party_key import PartyKey
from veilml.joint.parties.agreement import Role
from veilml.joint.parties.network import connect
from veilml.joint.parties.parties_file import Parties
from veilml.joint.parties.party import Caller, Party


class Member:
    """A party of the parties' file, found by its key."""

    _ROLE: ClassVar[Role]

    def __init__(self, parties: PathLike, key: PathLike) -> None:
        self._parties = Parties.read(as_path("parties", parties))
        key = as_path("key", key)
        self._key = container.read(PartyKey, key)
        self._party = Party(self._key, self._parties.agreement, self._ROLE)
        self._default_counts = key.with_name(f"{key.name}.queries").absolute()
        # No output may replace one of these.
        self._files = [path.absolute() for path in (*self._parties.files, key)]

    @property
    def name(self) -> str:
        """This party's name in the parties' file."""
        return self._party.name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def _repr_html_(self) -> str:
        agreement = self._parties.agreement
        facts = {
            "name": self.name,
            "public_key": self._key.public,
            "holders": list(agreement.holders),
            "protocol": agreement.protocol,
        }
        return summary_html(type(self).__name__, facts)

    def __reduce__(self) -> Any:
        raise VeilError(f"A {type(self).__name__} holds a key, so it cannot be pickled or copied.")

    def _check_output(self, output: PathLike | None, *inputs: object) -> None:
        check_outputs([output], [*self._files, self._default_counts, *inputs])

    def _connect(
        self, ca: PathLike | None, timeout: float, retry_for: float | None
    ) -> AbstractContextManager[Caller]:
        return connect(self._party, self._parties, ca=ca, timeout=timeout, retry_for=retry_for)


def as_path(name: str, given: object) -> Path:
    """The message never shows the value, which could be a key."""
    if not isinstance(given, str | os.PathLike):
        raise VeilError(f"`{name}` must be the path of a file, not a {type(given).__name__}.")
    return Path(given)
