"""The files of three holders, a broker and the querier Ann, in the working folder."""

import socket
from contextlib import ExitStack
from pathlib import Path

import tomli_w

import veilml

HOLDERS = ("east", "west", "north")


def write_parties(cli, **settings):
    cli("schema patients.csv --label outcome -o schema.toml")
    schema = Path("schema.toml")
    schema.write_text(schema.read_text("utf-8").replace('"learned"', '"declared"'), "utf-8")
    servers = {}
    with ExitStack() as ports:
        for name in (*HOLDERS, "broker"):
            port = ports.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            public_key = veilml.make_party_key(f"{name}.key")
            servers[name] = {"url": f"http://127.0.0.1:{port}", "public_key": public_key}
    file = {"schema": "schema.toml", **settings, "broker": servers.pop("broker")}
    file["holders"] = servers
    file["queriers"] = {"ann": {"public_key": veilml.make_party_key("ann.key")}}
    Path("parties.toml").write_text(tomli_w.dumps(file))
