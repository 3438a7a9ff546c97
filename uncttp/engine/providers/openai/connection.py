"""An httpx transport for one kept-alive connection, with one call on it at a time.

A call here is so small that a general client spends more CPU on it than all the rest of the engine does.
The parsing is llhttp's, through httptools.
"""

import asyncio
import ssl
from typing import cast

import httptools
import httpx

MAX_BODY = 64 * 2**20
IDLE_SECONDS = 4.0  # common servers close an idle connection after five


class _Reader(asyncio.Protocol):
    """Settles `outcome` with each response, or with why none came. The `on_` methods are the parser's."""

    def __init__(self) -> None:
        self.outcome: asyncio.Future[httpx.Response] | None = None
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
        self._headers: list[tuple[bytes, bytes]] = []
        self._body: list[bytes] = []

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        self._ends_with_connection = {b"content-length", b"transfer-encoding"}.isdisjoint(dict(self._headers))

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        self._ends_with_connection = False
        if (status := self._parser.get_status_code()) < 200:
            return
        self._received = 0
        awaited = self.outcome and not self.outcome.done()
        if self.outcome and awaited:
            content = httpx.ByteStream(b"".join(self._body))
            self.outcome.set_result(httpx.Response(status, headers=self._headers, stream=content))
        if not (awaited and self._parser.should_keep_alive()):
            self.socket.abort()


class Connection(httpx.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls
        self._reader: _Reader | None = None
        self._used_at = 0.0

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        loop, timeouts = asyncio.get_running_loop(), request.extensions["timeout"]
        reader = self._reader
        if reader is None or reader.socket.is_closing() or loop.time() - self._used_at > IDLE_SECONDS:
            await self.aclose()
            reader = self._reader = await self._connect(request.url, timeouts["connect"])
        lines = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
        lines += map(b": ".join, request.headers.raw)
        reader.outcome = loop.create_future()
        reader.socket.write(b"\r\n".join([*lines, b"", request.content]))
        timer = loop.call_later(timeouts["read"], lambda: reader.fail(httpx.ReadTimeout("no reply in time")))
        try:
            return await reader.outcome
        except asyncio.CancelledError:
            reader.socket.abort()  # or its reply would be taken for the next call's
            raise
        finally:
            timer.cancel()
            self._used_at = loop.time()

    async def _connect(self, url: httpx.URL, seconds: float) -> _Reader:
        host, port = url.raw_host.decode(), url.port or (443 if self._tls else 80)
        try:
            async with asyncio.timeout(seconds):
                loop = asyncio.get_running_loop()
                return (await loop.create_connection(_Reader, host, port, ssl=self._tls, happy_eyeballs_delay=0.25))[1]
        except OSError as error:
            raise httpx.ConnectError(f"cannot connect: {str(error) or 'timed out'}") from error

    async def aclose(self) -> None:
        if self._reader:
            self._reader.socket.abort()
