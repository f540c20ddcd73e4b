"""joint key, holder, broker, query, train and match."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from veilml.cli.options import (
    AsJson,
    Budgeting,
    Connecting,
    Listening,
    Missing,
    OptionalOutput,
    Output,
    Reading,
    TablePath,
    check_outputs,
    degree_option,
)
from veilml.cli.output import emit_table, finish, note, report
from veilml.core import defaults, progress

if TYPE_CHECKING:
    from veilml.crypto.party_key import PartyKey
    from veilml.joint.parties.agreement import Role
    from veilml.joint.parties.parties_file import Parties
    from veilml.joint.parties.party import Caller, Server

PartiesPath = Annotated[Path, Argument(metavar="PARTIES", help="The TOML file that all share.")]
KeyPath = Annotated[Path, Option("--key", help="This party's key, from `veilml joint key`.")]


@dataclass(frozen=True)
class PartyListening(Listening):
    host: Annotated[str, Option(help="Any but a loopback address needs TLS or --behind-proxy.")] = (
        "127.0.0.1"
    )
    port: Annotated[
        int | None, Option(min=0, max=65535, help="That of this party's URL, if not given.")
    ] = None  # type: ignore[assignment]

    def serve(self, url: str, start: Callable[[], "Server"]) -> None:
        """A mistake in the address shows before `start` reads a table."""
        import httpx

        from veilml.joint.parties.network import create_app
        from veilml.net.server import Endpoint

        is_https = (parsed := httpx.URL(url)).scheme == "https"
        if is_https != bool(self.tls_cert) and not self.behind_proxy:
            raise BadParameter(f"--tls-cert goes with https, and this party's URL is {url}.")
        port = parsed.port or (443 if is_https else 80)
        endpoint = Endpoint(**vars(replace(self, port=port) if self.port is None else self))
        app = create_app(start())
        with endpoint.listen() as listener:
            progress.report("Starting", 1, 1)  # Shows the notes on the table.
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
            print(f"Listening on {endpoint.url(listener)}", flush=True)
            endpoint.serve(app, listener)


def make_key(output: Output, as_json: AsJson = False) -> None:
    """Make a party's key. Its public key goes into the parties' file."""
    from veilml.core import container
    from veilml.crypto.party_key import PartyKey

    container.write(key := PartyKey.new(), output)
    report({"output": str(output)} | key.describe(), None, as_json)


def holder(
    *,
    parties: PartiesPath,
    table: TablePath,
    key: KeyPath,
    allow: Annotated[
        str,
        Option(metavar="USE,...", help="What to answer: query, match, train, exact or private."),
    ] = "query",
    max_queries: Annotated[
        int, Option(min=0, help="Each party's queries, rounds and matched IDs, in all.")
    ] = defaults.MAX_QUERIES,
    counts: Annotated[
        Path | None, Option(metavar="FILE", help="Where to count them. KEY.queries if not given.")
    ] = None,
    accept_leak: Annotated[
        bool,
        Option("--accept-leak", help="Train on a pool so small that its sums can give rows away."),
    ] = False,
    budgeting: Budgeting,
    listening: PartyListening,
    reading: Reading,
) -> None:
    """Keep a table, and answer the other parties about it."""
    from veilml.core.errors import LeakError
    from veilml.joint import guarantees
    from veilml.joint.parties.allowance import USES, Allowance
    from veilml.joint.parties.holder import Holder
    from veilml.joint.parties.holding_file import read_holding
    from veilml.joint.parties.party import Party

    uses = {use.strip() for use in allow.lower().split(",")}
    if not uses <= set(USES):
        raise BadParameter(f"--allow takes some of {','.join(USES)}.")
    if "private" in uses and budgeting.ledger is None:
        raise LeakError("--allow private needs --ledger, or it could be asked for without end.")
    if "private" in uses and budgeting.budget and not budgeting.delta_budget:
        raise BadParameter("--allow private needs --delta-budget too, such as 1e-5.")
    agreed, own = _open(parties, key)
    name = Party(own, agreed.agreement, "holder").name
    path = counts or _counts_of(key)
    allowance = Allowance(uses, max_queries, path, budgeting.account(), accept_leak)
    allowance.check_files([*agreed.files, table, key, listening.tls_cert, listening.tls_key])

    def start() -> Holder:
        holding = read_holding(agreed, name, table, reading.dialect(), uses)
        spent = ", ".join(f"{who} {count:,}" for who, count in allowance.counts().spent.items())
        note(f"{name} holds {len(holding.records):,} rows. Queries so far: {spent or 'none'}.")
        for risk in guarantees.holder_risks(agreed.agreement, uses, max_queries, accept_leak):
            note(risk)
        return Holder(own, agreed.agreement, holding, allowance)

    listening.serve(agreed.urls[name], start)


def broker(*, parties: PartiesPath, key: KeyPath, listening: PartyListening) -> None:
    """Rank the holders' shuffled records for each query. It needs no table."""
    from veilml.joint.parties.broker import Broker

    agreed, own = _open(parties, key)
    server = Broker(own, agreed.agreement)
    agreed.agreement.check_can_query()
    listening.serve(agreed.urls[server.name], lambda: server)


def query(
    *,
    parties: PartiesPath,
    table: TablePath,
    key: KeyPath,
    output: OptionalOutput = None,
    missing: Missing = None,
    connecting: Connecting,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Predict a class for each row of a table, by k-NN over the holders' records."""
    import numpy as np
    import pandas as pd

    from veilml.joint import guarantees
    from veilml.joint.parties.querier import classify
    from veilml.tables.io.read import read_table
    from veilml.tables.schema.encode import encode_features

    with _calling(parties, key, "querier", connecting, output, table) as (agreed, caller):
        schema = agreed.schema.also_missing(missing or ())
        features = encode_features(schema, read_table(table, reading.dialect(), schema.names))
        codes = classify(caller, agreed.tokens.records(features))
    frame = pd.DataFrame({"prediction": np.array(schema.classes, dtype=object)[codes]})
    emit_table(frame, output, as_json, guarantees.queries(agreed.agreement, *schema.reveals()))


def train(
    *,
    parties: PartiesPath,
    key: KeyPath,
    output: Output,
    degree: Annotated[
        str, degree_option("auto is 2, or with --epsilon what the noise allows.")
    ] = "auto",
    gamma: Annotated[float | None, Option(help="Chosen from the width, if not given.")] = None,
    c: Annotated[float, Option("--C", "-C", help="The cost of the loss.")] = 1.0,
    exact: Annotated[
        bool, Option("--exact", help="The squared hinge, in many rounds, which can show rows.")
    ] = False,
    epsilon: Annotated[
        float | None, Option(metavar="E", help="Train with differential privacy, at this loss.")
    ] = None,
    delta: Annotated[float | None, Option(metavar="D", help="At most 1e-6, if not given.")] = None,
    connecting: Connecting,
    as_json: AsJson = False,
) -> None:
    """Train a Taylor SVM on three or more holders' rows, from their masked sums."""
    from veilml.joint.training import coordinator
    from veilml.models.interface import Interface

    chosen = degree if degree == "auto" else int(degree), "auto" if gamma is None else gamma
    settings = coordinator.JointSettings(*chosen, c, exact, epsilon, delta)
    with _calling(parties, key, "querier", connecting, output) as (agreed, caller):
        model = coordinator.train(caller, Interface.of_schema(agreed.schema), settings)
    finish(model, output, as_json)


def match(
    *,
    parties: PartiesPath,
    table: TablePath,
    key: KeyPath,
    output: Output,
    connecting: Connecting,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """As a holder, write the rows of your table whose IDs all other holders have too."""
    import pandas as pd

    from veilml.core.errors import VeilError
    from veilml.joint import guarantees
    from veilml.joint.parties.holding_file import read_ids, warn_of_missing_ids
    from veilml.joint.psi import shared_ids
    from veilml.tables.io.read import read_table
    from veilml.tables.io.write import check_table_name, write_table
    from veilml.tables.source import cells_of, reader_of

    check_table_name(output)
    with _calling(parties, key, "holder", connecting, output, table) as (agreed, caller):
        rows = read_table(table, reading.dialect(), agreed.schema_of(caller.party.name).names)
        ids = read_ids(agreed, rows)
        warn_of_missing_ids(agreed, rows, ids)
        shared = shared_ids(caller, ids)
    if not shared:
        raise VeilError(
            f"No ID of {table} is at all other holders. IDs match as text, so 007 is not 7; a "
            "spreadsheet may have dropped the zeros."
        )
    if len(repeated := [each for each in ids if each in shared]) > len(set(repeated)):
        note("Some IDs have several rows. Keep one of each, or `joint holder` will refuse them.")
    numbers = {rows.find(each.name) for each in agreed.schema.columns if each.type == "number"}
    reader = replace(reader_of(rows), coded=[name for name in rows.columns if name not in numbers])
    frame = pd.DataFrame(cells_of(rows, reader, list(rows.columns)))
    write_table(kept := frame[[each in shared for each in ids]], output)
    facts = {"output": str(output), "rows": len(kept), "left_out": len(ids) - len(kept)}
    report(facts, guarantees.MATCHING, as_json)


def _open(parties: Path, key: Path) -> tuple["Parties", "PartyKey"]:
    from veilml.core import container
    from veilml.crypto.party_key import PartyKey
    from veilml.joint.parties.parties_file import Parties

    return Parties.read(parties), container.read(PartyKey, key)


def _counts_of(key: Path) -> Path:
    return key.with_name(f"{key.name}.queries")


@contextmanager
def _calling(
    parties: Path,
    key: Path,
    role: "Role",
    connecting: Connecting,
    output: Path | None,
    table: Path | None = None,
) -> Iterator[tuple["Parties", "Caller"]]:
    """Connect to the others, once the output is known to replace no file that this party uses."""
    from veilml.joint.parties.network import connect
    from veilml.joint.parties.party import Party

    agreed, own = _open(parties, key)
    check_outputs([output], [*agreed.files, connecting.ca, table, key, _counts_of(key)])
    with connect(Party(own, agreed.agreement, role), agreed, **asdict(connecting)) as caller:
        yield agreed, caller


COMMANDS: dict[str, Callable[..., None]] = {
    "key": make_key,
    "holder": holder,
    "broker": broker,
    "query": query,
    "train": train,
    "match": match,
}
