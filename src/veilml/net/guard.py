"""Finding out who sent a request."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from veilml.net.access import is_loopback

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def guard(identify: Callable[[str, bool], str | None]) -> Callable[..., Awaitable[str]]:
    """A dependency that gives the sender's name, or refuses the request.

    `identify` takes the token, and whether the sender looks like a program on this machine.
    """

    async def sender(request: Request, given: _Bearer) -> str:
        # A page in a local browser is not a local program.
        local = "origin" not in request.headers and is_loopback(request.url.hostname or "")
        name = identify(given.credentials if given else "", local)
        if name is None:
            raise HTTPException(
                401, "The token is missing or wrong.", {"WWW-Authenticate": "Bearer"}
            )
        return name

    return sender
