"""Tokens, and telling this machine from others."""

import hashlib
import ipaddress
import os
import re
import secrets

from veilml.core.errors import VeilError

TOKEN_VARIABLE = "VEILML_TOKEN"
_PREFIX = "veilml_"


def token_from_environment(variable: str = TOKEN_VARIABLE) -> str | None:
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise VeilError(f"{variable} must be printable ASCII, since it goes in an HTTP header.")
    return token or None


def new_token() -> str:
    return f"{_PREFIX}{secrets.token_hex(32)}"


def is_issued(token: str) -> bool:
    return bool(re.fullmatch(f"{_PREFIX}[0-9a-f]{{64}}", token))


def token_digest(token: str) -> str:
    """A fast hash is enough for `new_token`'s 256 bits, but not for a token that someone chose."""
    return hashlib.sha256(token.encode()).hexdigest()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
