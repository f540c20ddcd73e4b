"""Tokens, and telling this machine from others."""

import ipaddress
import os

from veilml.core.errors import VeilError

TOKEN_VARIABLE = "VEILML_TOKEN"


def token_from_environment() -> str | None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise VeilError(
            f"{TOKEN_VARIABLE} must be printable ASCII, since it goes in an HTTP header."
        )
    return token or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
