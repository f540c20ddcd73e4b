"""An HTTP client whose failures are one-line errors."""

from typing import Self, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from veilml.core.errors import VeilError, warn
from veilml.net.access import TOKEN_VARIABLE, is_loopback, token_from_environment

Answer = TypeVar("Answer", bound=BaseModel)
_TIMEOUT = httpx.Timeout(120, connect=10)


class _Refusal(BaseModel):
    detail: str


def printable(text: str) -> str:
    """The other side's words, made fit for one line of a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:300])


def parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        parsed = httpx.URL()
    if parsed.userinfo:
        raise VeilError(f"Take the password out of the URL. The token goes in {TOKEN_VARIABLE}.")
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        raise VeilError(f"{url!r} is not a URL such as http://127.0.0.1:8750.")
    return parsed


class Client:
    def __init__(self, url: str) -> None:
        self._url, token = parse_url(url), token_from_environment()
        local = is_loopback(self._url.host)
        if self._url.scheme == "http" and not local:
            warn(f"{url} is plain HTTP, so the network can read the token and the job. Use https.")
        self._http = httpx.Client(
            base_url=self._url,
            headers={"Authorization": f"Bearer {token}"} if token else None,
            timeout=_TIMEOUT,
            trust_env=not local,  # A proxy cannot reach this machine's loopback.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def request(self, method: str, route: str, body: bytes | None = None) -> bytes:
        try:
            response = self._http.request(method, route, content=body)
        except httpx.HTTPError as error:
            reason = printable(str(error)).rstrip(".") or type(error).__name__
            raise VeilError(f"Cannot reach {self._url}: {reason}. Is the server running?") from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise VeilError(
                f"{self._url} refused the token. Set {TOKEN_VARIABLE} to one that it accepts."
            )
        if not response.is_success:
            try:
                reason = _Refusal.model_validate_json(response.content).detail
            except ValidationError:
                reason = f"{response.reason_phrase}. Check the URL."
            raise VeilError(f"{self._url} answered {response.status_code}: {printable(reason)}")
        return response.content

    def ask(
        self, answer: type[Answer], method: str, route: str, body: bytes | None = None
    ) -> Answer:
        try:
            return answer.model_validate_json(self.request(method, route, body))
        except ValidationError:
            raise VeilError(f"{self._url} does not answer as veilml does. Check the URL.") from None
