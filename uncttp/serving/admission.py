"""Which requests are taken: who may ask, and how much may wait."""

import hmac
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from uncttp.engine.providers.openai.hosts import is_loopback
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.serving.options import TOKEN

_USABLE_TOKEN = re.compile(r"[!-~]{16,}")
_FOR_A_REQUEST, _FOR_A_TEXT = 1000, 100  # bytes that each counts as, beyond the body


class Refusal(Exception):
    """Its message is for the client."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Access:
    def __init__(self, host: str) -> None:
        self._token = os.environ.get(TOKEN, "").strip()
        advice = f'Make one with: export {TOKEN}="$(openssl rand -hex 32)"'
        if self._token and not _USABLE_TOKEN.fullmatch(self._token):
            raise InputError(f"{TOKEN} must have 16 or more ASCII characters, and no space. {advice}")
        if not (self._token or is_loopback(address(host, 0))):
            raise InputError(f"With {option('host', host)}, other machines can connect, so it needs a token. {advice}")

    @property
    def has_a_token(self) -> bool:
        return bool(self._token)

    def check(self, headers: Mapping[str, str]) -> None:
        if self._token:
            scheme, _, given = headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not (given.isascii() and hmac.compare_digest(given.strip(), self._token)):
                said = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
                raise Refusal(401, said, {"WWW-Authenticate": "Bearer"})
        elif "Origin" in headers and not is_loopback(headers["Origin"]):
            # Any site that is open in a browser on this machine can post to loopback, and calls may cost money.
            raise Refusal(403, f"A page of another site may ask only if the server has a token in {TOKEN}.")


class Queue:
    """A request may take at most half of the room that is left, so large ones never shut small ones out."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.held = 0  # bytes

    @contextmanager
    def place(self) -> Iterator[Callable[[int, int], None]]:
        """Yields a function that claims room for a body of so many bytes and texts, in place of any earlier claim."""
        own = 0

        def claim(body: int, texts: int) -> None:
            nonlocal own
            others, wanted = self.held - own, _FOR_A_REQUEST + body + _FOR_A_TEXT * texts
            if others and wanted > own and 2 * wanted > self._capacity - others:
                raise Refusal(429, "The queue is full. Try again soon, or with fewer texts.", {"Retry-After": "1"})
            self.held, own = others + wanted, wanted

        try:
            yield claim
        finally:
            self.held -= own
