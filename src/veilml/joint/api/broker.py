"""The public broker."""

from veilml.core.files import PathLike
from veilml.joint.api.server import Serving
from veilml.joint.parties.broker import BrokerServer


class Broker(Serving):
    """The party that ranks the holders' shuffled records for each query. It has no table.

    It must side with nobody. Its `serve` does what `veilml joint broker` does.

    Parameters
    ----------
    parties : str or path
        The TOML file that all parties share.
    key : str or path
        This party's key, from `make_party_key`.
    """

    _ROLE = "broker"

    def __init__(self, parties: PathLike, *, key: PathLike) -> None:
        super().__init__(parties, key)
        self._parties.agreement.check_can_query()

    def _server(self) -> BrokerServer:
        return BrokerServer(self._key, self._parties.agreement)
