"""Posting one body to one endpoint."""

import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import aiohttp
import httpx
import msgspec
from httpx_aiohttp import AiohttpTransport

from uncttp.engine.backends.remote.endpoint import Endpoint
from uncttp.engine.backends.remote.faults import Fault, Kind

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Response = tuple[int, Mapping[str, str], bytes]

_MAX_BODY = 64 * 2**20
_encode = msgspec.json.Encoder().encode


class Poster(Protocol):
    async def post(self, body: dict[str, Any]) -> Response:
        """Status, headers and body of any HTTP response. Raises a transient Fault if none came."""

    async def aclose(self) -> None: ...


class FastPoster:
    """Calls an httpx transport directly, at a fraction of a client's CPU. Proxies are then ours to find."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._url = httpx.URL(endpoint.chat_url)
        self._headers = httpx.Headers(endpoint.headers)
        self._extensions = {"timeout": {"connect": min(timeout, 10), "read": timeout}}
        proxies = {} if urllib.request.proxy_bypass(self._url.netloc.decode()) else urllib.request.getproxies()
        proxy = proxies.get(self._url.scheme) or proxies.get("all")
        self._transport: httpx.AsyncBaseTransport = AiohttpTransport(
            verify=self._url.scheme == "https" or bool(proxy),  # loading the CAs takes a while
            limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
            proxy=httpx.Proxy(proxy if "://" in proxy else f"http://{proxy}") if proxy else None,
        )

    async def post(self, body: dict[str, Any]) -> Response:
        content = _encode(body)
        request = httpx.Request(
            "POST", self._url, headers=self._headers, stream=httpx.ByteStream(content), extensions=self._extensions
        )
        request.read()
        try:
            response = await self._transport.handle_async_request(request)
            assert isinstance(response.stream, httpx.AsyncByteStream)
            content = b""
            try:
                async for chunk in response.stream:
                    content += chunk
                    if len(content) > _MAX_BODY:
                        raise Fault(Kind.TRANSIENT, "the reply has no end", unbilled=False)
            finally:
                await response.stream.aclose()
        except (httpx.TransportError, aiohttp.ClientError, TimeoutError) as error:
            unsent = isinstance(error.__cause__, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise Fault(Kind.TRANSIENT, str(error) or type(error).__name__, unbilled=unsent) from error
        return response.status_code, dict(response.headers.multi_items()), content

    async def aclose(self) -> None:
        await self._transport.aclose()


class ClientPoster:
    """Goes through a user's own client, with its authentication and its HTTP client but not its retries."""

    def __init__(self, client: "AsyncOpenAI", timeout: float) -> None:
        self._create = client.with_options(max_retries=0, timeout=timeout).chat.completions.with_raw_response.create

    async def post(self, body: dict[str, Any]) -> Response:
        import openai

        try:
            response = (await self._create(**msgspec.to_builtins(body))).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            raise Fault(Kind.TRANSIENT, str(error), unbilled=False) from error
        return response.status_code, response.headers, response.content

    async def aclose(self) -> None:
        """The client is the user's to close."""
