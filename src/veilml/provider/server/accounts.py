"""The provider's users: their tokens, and whose jobs a request may see."""

import hashlib
import re
import secrets
import time
from datetime import UTC, datetime

from veilml.core.errors import VeilError
from veilml.net.access import new_token, token_digest
from veilml.provider.server.database import Database

# No token's name has brackets, so these owners are apart from all named ones.
_ANYONE = "(local)"


class Tokens:
    """Jobs belong to a token's name, so a new token under the same name finds them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str) -> str:
        if not re.fullmatch(r"[\w.@-]{1,64}", name):
            raise VeilError("A token's name takes 1 to 64 letters, digits and the signs . @ _ -")
        token = new_token()
        insert = "INSERT OR IGNORE INTO tokens VALUES (?, ?, ?)"
        if not self._database.write(insert, name, token_digest(token), time.time()):
            raise VeilError(f"There is a token named {name}. To replace it, remove it first.")
        return token

    def remove(self, name: str) -> None:
        if not self._database.write("DELETE FROM tokens WHERE name = ?", name):
            raise VeilError(f"There is no token named {name}. `veilml.TokenStore.list` shows them.")

    def created(self) -> dict[str, datetime]:
        rows = self._database.read("SELECT name, created FROM tokens ORDER BY name")
        return {name: datetime.fromtimestamp(int(created), UTC) for name, created in rows}

    def name_of(self, token: str) -> str | None:
        rows = self._database.read("SELECT name FROM tokens WHERE digest = ?", token_digest(token))
        return rows[0]["name"] if rows else None


class Gate:
    """Admits the stored tokens, and `given`, the one that the server was started with."""

    def __init__(self, database: Database, given: str | None, is_local: bool) -> None:
        self._tokens = Tokens(database)
        self._given = given
        self._given_owner = _owner_of(given, database) if given else None
        self._open = is_local and not given

    @property
    def is_open(self) -> bool:
        """Whether local programs need no token. Removing the last token never opens it again."""
        self._open = self._open and not self._tokens.created()
        return self._open

    def identify(self, token: str, local: bool) -> str | None:
        if self.is_open:
            return _ANYONE if local else None
        if self._given and secrets.compare_digest(token.encode(), self._given.encode()):
            return self._given_owner
        return self._tokens.name_of(token)


def shown_name(owner: str) -> str:
    return "an unnamed user" if owner.startswith("(") else owner


def _owner_of(token: str, database: Database) -> str:
    """Someone chose this token, so what is stored must be slow to test guesses against."""
    ((salt,),) = database.read("SELECT value FROM settings WHERE name = 'salt'")
    return f"({hashlib.scrypt(token.encode(), salt=salt, n=2**14, r=8, p=1, dklen=16).hex()})"
