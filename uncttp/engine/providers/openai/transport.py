"""Posting one body to one endpoint."""

import ssl
import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import httpx
import msgspec

from uncttp.engine.providers.openai.connection import CONNECT_SECONDS, IDLE_SECONDS, MAX_BODY, Connection, Response
from uncttp.engine.providers.openai.endpoint import Endpoint
from uncttp.engine.providers.openai.faults import Fault, Kind
from uncttp.errors import InputError

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_encode = msgspec.json.Encoder().encode


class Poster(Protocol):
    async def post(self, body: dict[str, Any]) -> Response:
        """Status, headers and body of any HTTP response. Raises a transient Fault if none came."""

    async def aclose(self) -> None: ...


class FastPoster:
    """Has a connection for each call in flight. With no client of httpx's, proxies are ours to find."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        url = self._url = httpx.URL(endpoint.chat_url)
        headers = {"Host": url.netloc.decode(), "Accept-Encoding": "identity", **endpoint.headers}
        self._headers, self._timeout = httpx.Headers(headers), timeout
        self._tls = httpx.create_ssl_context() if url.scheme == "https" else None
        proxies = {} if urllib.request.proxy_bypass(url.netloc.decode()) else urllib.request.getproxies()
        self._proxy = proxies.get(url.scheme) or proxies.get("all")
        self._idle: list[Connection | _Proxied] = []

    def _open(self) -> "Connection | _Proxied":
        own = self._url, self._headers, self._tls, self._timeout
        return _Proxied(self._proxy, *own) if self._proxy else Connection(*own)

    async def post(self, body: dict[str, Any]) -> Response:
        connection = self._idle.pop() if self._idle else self._open()
        try:
            return await connection.post(_encode(body))
        except (httpx.TransportError, OSError) as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            raise Fault(Kind.TRANSIENT, str(error) or type(error).__name__, unbilled=unsent) from error
        finally:
            self._idle.append(connection)

    async def aclose(self) -> None:
        for connection in self._idle:
            await connection.aclose()


class _Proxied:
    """A `Connection` through a proxy, on httpx's own transport."""

    def __init__(
        self, proxy: str, url: httpx.URL, headers: httpx.Headers, tls: ssl.SSLContext | None, timeout: float
    ) -> None:
        self._url, self._headers = url, headers
        self._extensions = {"timeout": {"connect": min(timeout, CONNECT_SECONDS), "read": timeout, "write": timeout}}
        try:
            self._transport = httpx.AsyncHTTPTransport(
                verify=tls or False,  # plain HTTP has nothing to verify, and loading the CAs takes a while
                proxy=proxy if "://" in proxy else f"http://{proxy}",
                limits=httpx.Limits(keepalive_expiry=IDLE_SECONDS),
            )
        except (ValueError, ImportError, httpx.InvalidURL):  # not echoed, as it may hold a password
            raise InputError("The proxy in the environment is not usable. SOCKS needs: pip install socksio") from None

    async def post(self, content: bytes) -> Response:
        request = httpx.Request("POST", self._url, headers=self._headers, content=content, extensions=self._extensions)
        response, body = await self._transport.handle_async_request(request), bytearray()
        try:
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_BODY:
                    raise httpx.ReadError("the reply has no end")
        finally:
            await response.aclose()
        return response.status_code, response.headers, bytes(body)

    async def aclose(self) -> None:
        await self._transport.aclose()


class ClientPoster:
    """Goes through a user's own client, with its authentication and its HTTP client but not its retries."""

    def __init__(self, client: "AsyncOpenAI", timeout: float, headers: Mapping[str, str]) -> None:
        self._create = client.with_options(max_retries=0, timeout=timeout).chat.completions.with_raw_response.create
        self._headers = headers

    async def post(self, body: dict[str, Any]) -> Response:
        import openai

        fields = msgspec.to_builtins(body)
        named = {name: fields.pop(name) for name in ("model", "messages")}
        try:
            response = (await self._create(**named, extra_body=fields, extra_headers=self._headers)).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            raise Fault(Kind.TRANSIENT, str(error), unbilled=False) from error
        return response.status_code, response.headers, response.content

    async def aclose(self) -> None:
        """The client is the user's to close."""
