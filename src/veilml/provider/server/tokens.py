"""Managing a provider's users, on its own machine."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from veilml.core import defaults
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.provider.server.accounts import Tokens
from veilml.provider.server.database import FILE_NAME, Database


class TokenStore:
    """A provider's tokens, as the `veilml tokens` commands manage them.

    A change holds at once, also while the provider runs.

    Parameters
    ----------
    data : path, default="veilml-data"
        The provider's folder, as for `serve`.
    """

    def __init__(self, data: PathLike = defaults.DATA_FOLDER) -> None:
        self.data = Path(data)

    def __repr__(self) -> str:
        return f"TokenStore({str(self.data)!r})"

    def add(self, name: str) -> str:
        """Make a token, and the folder if there is none.

        Parameters
        ----------
        name : str
            The user's name. Jobs belong to it.

        Returns
        -------
        str
            The token. Only its hash is stored, so it cannot be shown again.
        """
        with self._open(create=True) as tokens:
            return tokens.add(name)

    def list(self) -> dict[str, datetime]:
        """The tokens' names, each with the time at which it was made."""
        with self._open() as tokens:
            return tokens.created()

    def remove(self, name: str) -> None:
        """Revoke the token of this name. Its jobs stay until they expire."""
        with self._open() as tokens:
            tokens.remove(name)

    @contextmanager
    def _open(self, create: bool = False) -> Iterator[Tokens]:
        if not create and not (self.data / FILE_NAME).exists():
            raise VeilError(
                f"{self.data} is not a provider's folder. Pass `data` as for `veilml.serve`."
            )
        try:
            with Database(self.data) as database:
                yield Tokens(database)
        except sqlite3.OperationalError as error:
            raise VeilError(f"Cannot write to {self.data}: {error}.") from None
