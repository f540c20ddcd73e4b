"""Serving an app: the socket, the token check and bounded uploads."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.requests import ClientDisconnect

from veilml.core.errors import VeilError
from veilml.net.access import is_loopback

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def guard(token: str | None) -> Callable[..., Awaitable[None]]:
    """A dependency that admits the token's bearer or, with no token, local programs."""

    async def check(request: Request, given: _Bearer) -> None:
        if token is None:
            # A page in a local browser is not a local program.
            admitted = "origin" not in request.headers and is_loopback(request.url.hostname or "")
        else:
            sent = given.credentials if given else ""
            admitted = secrets.compare_digest(sent.encode(), token.encode())
        if not admitted:
            raise HTTPException(
                401, "The token is missing or wrong.", {"WWW-Authenticate": "Bearer"}
            )

    return check


async def receive(request: Request, path: Path, limit: int) -> None:
    """Stream a request's body to a file."""
    too_large = HTTPException(413, f"The upload is over the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    try:
        with path.open("wb") as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > limit:
                    raise too_large
                file.write(chunk)
    except ClientDisconnect:
        raise HTTPException(400, "The upload broke off.") from None


def serve(app: FastAPI, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the URL, whose port is a free one if `port` is 0."""
    if not is_loopback(host):
        raise VeilError(
            f"{host} is not a loopback address, and this server has no TLS. "
            "Serve on 127.0.0.1, behind a TLS proxy or an SSH tunnel."
        )
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise VeilError(
            f"Cannot listen on {shown}:{port}: {error.strerror}. Pass another --port."
        ) from None
    with listener:
        announce(f"http://{shown}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
