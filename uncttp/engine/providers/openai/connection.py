"""One kept-alive connection, with one call on it at a time.

A call here is so small that a general client spends more CPU on it than all the rest of the engine does.
The parsing is llhttp's, through httptools, and the errors are httpx's.
"""

import asyncio
import ssl
from collections.abc import Mapping
from typing import cast

import httptools
import httpx

MAX_BODY = 64 * 2**20
IDLE_SECONDS = 4.0  # common servers close an idle connection after five
CONNECT_SECONDS = 10.0

Response = tuple[int, Mapping[str, str], bytes]  # status, headers in lower case, and body


class _Reader(asyncio.Protocol):
    """Settles `outcome` with each response, or with why none came. The `on_` methods are the parser's."""

    def __init__(self) -> None:
        self.outcome: asyncio.Future[Response] | None = None
        self._parser = httptools.HttpResponseParser(self)
        self._received = 0
        self._ends_with_connection = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.socket = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.fail(httpx.RemoteProtocolError("the reply is not HTTP"))
        if self._received > MAX_BODY:
            self.fail(httpx.ReadError("the reply has no end"))

    def connection_lost(self, exc: Exception | None) -> None:
        if self._ends_with_connection and exc is None:
            self.on_message_complete()
        self.fail(httpx.ReadError(f"the connection was dropped: {exc or 'closed by the server'}"))

    def fail(self, error: httpx.TransportError) -> None:
        self.socket.abort()
        if self.outcome and not self.outcome.done():
            self.outcome.set_exception(error)

    def on_message_begin(self) -> None:
        self._headers: dict[str, str] = {}
        self._body: list[bytes] = []

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower().decode("latin-1")] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self._ends_with_connection = "content-length" not in self._headers and "transfer-encoding" not in self._headers

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        self._ends_with_connection = False
        if (status := self._parser.get_status_code()) < 200:
            return
        self._received = 0
        awaited = self.outcome and not self.outcome.done()
        if self.outcome and awaited:
            self.outcome.set_result((status, self._headers, b"".join(self._body)))
        if not (awaited and self._parser.should_keep_alive()):
            self.socket.abort()


class Connection:
    def __init__(self, url: httpx.URL, headers: httpx.Headers, tls: ssl.SSLContext | None, timeout: float) -> None:
        self._url, self._tls, self._timeout = url, tls, timeout
        lines = [b"POST %b HTTP/1.1" % url.raw_path, *map(b": ".join, headers.raw), b"Content-Length: "]
        self._head = b"\r\n".join(lines)
        self._loop = asyncio.get_running_loop()
        self._reader: _Reader | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._sent_at = self._used_at = 0.0

    async def post(self, content: bytes) -> Response:
        reader, now = self._reader, self._loop.time()
        if reader is None or reader.socket.is_closing() or now - self._used_at > IDLE_SECONDS:
            await self.aclose()
            reader = self._reader = await self._connect()
            now = self._loop.time()
        reader.outcome, self._sent_at = self._loop.create_future(), now
        reader.socket.write(b"%b%d\r\n\r\n%b" % (self._head, len(content), content))
        self._timer = self._timer or self._loop.call_at(now + self._timeout, self._check, now)
        try:
            return await reader.outcome
        except asyncio.CancelledError:
            reader.socket.abort()  # or its reply would be taken for the next call's
            raise
        finally:
            self._used_at = self._loop.time()

    def _check(self, sent_at: float) -> None:
        """One timer serves many calls, which is cheaper than a timer for each."""
        self._timer, reader = None, self._reader
        if reader and reader.outcome and not reader.outcome.done():
            if sent_at == self._sent_at:
                reader.fail(httpx.ReadTimeout("no reply in time"))
            else:
                self._timer = self._loop.call_at(self._sent_at + self._timeout, self._check, self._sent_at)

    async def _connect(self) -> _Reader:
        host, port = self._url.raw_host.decode(), self._url.port or (443 if self._tls else 80)
        try:
            async with asyncio.timeout(min(self._timeout, CONNECT_SECONDS)):
                opening = self._loop.create_connection(_Reader, host, port, ssl=self._tls, happy_eyeballs_delay=0.25)
                return (await opening)[1]
        except OSError as error:
            raise httpx.ConnectError(f"cannot connect: {str(error) or 'timed out'}") from error

    async def aclose(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._reader:
            self._reader.socket.abort()
