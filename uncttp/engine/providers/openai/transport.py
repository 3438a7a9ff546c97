"""Posting one body to one endpoint."""

import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import httpx
import msgspec

from uncttp.engine.providers.openai.connection import IDLE_SECONDS, MAX_BODY, Connection
from uncttp.engine.providers.openai.endpoint import Endpoint
from uncttp.engine.providers.openai.faults import Fault, Kind
from uncttp.errors import InputError

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Response = tuple[int, Mapping[str, str], bytes]

_encode = msgspec.json.Encoder().encode


class Poster(Protocol):
    async def post(self, body: dict[str, Any]) -> Response:
        """Status, headers and body of any HTTP response. Raises a transient Fault if none came."""

    async def aclose(self) -> None: ...


class FastPoster:
    """Calls httpx transports directly, one for each call in flight. Proxies are then ours to find."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        url = self._url = httpx.URL(endpoint.chat_url)
        headers = {"Host": url.netloc.decode(), "Accept-Encoding": "identity", **endpoint.headers}
        self._headers = httpx.Headers(headers)
        self._extensions = {"timeout": {"connect": min(timeout, 10), "read": timeout, "write": timeout}}
        self._tls = httpx.create_ssl_context() if url.scheme == "https" else None
        proxies = {} if urllib.request.proxy_bypass(url.netloc.decode()) else urllib.request.getproxies()
        self._proxy = proxies.get(url.scheme) or proxies.get("all")
        self._idle: list[httpx.AsyncBaseTransport] = []

    def _open(self) -> httpx.AsyncBaseTransport:
        if not self._proxy:
            return Connection(self._tls)
        try:
            return httpx.AsyncHTTPTransport(
                verify=self._tls or False,  # plain HTTP has nothing to verify, and loading the CAs takes a while
                proxy=self._proxy if "://" in self._proxy else f"http://{self._proxy}",
                limits=httpx.Limits(keepalive_expiry=IDLE_SECONDS),
            )
        except (ValueError, ImportError, httpx.InvalidURL):  # not echoed, as it may hold a password
            raise InputError("The proxy in the environment is not usable. SOCKS needs: pip install socksio") from None

    async def post(self, body: dict[str, Any]) -> Response:
        content = _encode(body)
        request = httpx.Request(
            "POST", self._url, headers=self._headers, stream=httpx.ByteStream(content), extensions=self._extensions
        )
        request.headers["Content-Length"] = str(len(request.read()))
        transport = self._idle.pop() if self._idle else self._open()
        try:
            response = await transport.handle_async_request(request)
            assert isinstance(response.stream, httpx.AsyncByteStream)
            content = b""
            try:
                async for chunk in response.stream:
                    content += chunk
                    if len(content) > MAX_BODY:
                        raise httpx.ReadError("the reply has no end")
            finally:
                await response.stream.aclose()
        except (httpx.TransportError, OSError) as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            raise Fault(Kind.TRANSIENT, str(error) or type(error).__name__, unbilled=unsent) from error
        finally:
            self._idle.append(transport)
        headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers.raw}
        return response.status_code, headers, content

    async def aclose(self) -> None:
        for transport in self._idle:
            await transport.aclose()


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
