"""tokens add, list and remove."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from veilml.cli.options import DATA, AsJson, Data
from veilml.cli.output import note, print_json, print_table, report
from veilml.core.errors import VeilError

if TYPE_CHECKING:
    from veilml.provider.server.accounts import Tokens

Name = Annotated[str, Argument(metavar="NAME", help="The user's name. Jobs belong to it.")]


def add_token(name: Name, data: Data = DATA, as_json: AsJson = False) -> None:
    """Make a token and print it. Only its hash is stored."""
    with _tokens(data, create=True) as tokens:
        token = tokens.add(name)
    if as_json:
        print_json({"name": name, "token": token})
    else:
        print(token)
    note(f"Give this to {name}, to set as VEILML_TOKEN. It cannot be shown again.")


def list_tokens(data: Data = DATA, as_json: AsJson = False) -> None:
    """List the tokens' names."""
    with _tokens(data) as tokens:
        created = tokens.created().items()
    if as_json:
        print_json([{"name": name, "created": f"{at:%FT%TZ}"} for name, at in created])
    else:
        print_table(("Name", "Created"), ((name, f"{at:%F %T %Z}") for name, at in created))


def remove_token(name: Name, data: Data = DATA, as_json: AsJson = False) -> None:
    """Revoke a token, at once. Its jobs stay until they expire."""
    with _tokens(data) as tokens:
        tokens.remove(name)
    report({"removed": name}, None, as_json)


@contextmanager
def _tokens(data: Path, create: bool = False) -> Iterator["Tokens"]:
    import sqlite3

    from veilml.provider.server.accounts import Tokens
    from veilml.provider.server.database import FILE_NAME, Database

    if not create and not (data / FILE_NAME).exists():
        raise VeilError(f"{data} is not a provider's folder. Pass --data as for `veilml serve`.")
    try:
        with Database(data) as database:
            yield Tokens(database)
    except sqlite3.OperationalError as error:
        raise VeilError(f"Cannot write to {data}: {error}.") from None


COMMANDS: dict[str, Callable[..., None]] = {
    "add": add_token,
    "list": list_tokens,
    "remove": remove_token,
}
