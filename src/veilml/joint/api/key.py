"""Making a party's key."""

from veilml.core import container
from veilml.core.files import PathLike
from veilml.crypto.party_key import PartyKey


def make_party_key(output: PathLike) -> str:
    """Write a new key for a holder, a broker or a querier, as `veilml joint key` does.

    Parameters
    ----------
    output : str or path
        The file, which only its owner can read. It must not exist yet.

    Returns
    -------
    str
        The public key, for the parties' file. `veilml.inspect` shows it again.
    """
    key = PartyKey.new()
    container.write(key, output)
    return key.public
