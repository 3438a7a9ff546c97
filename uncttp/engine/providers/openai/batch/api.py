"""The calls of the Batch API, and the receipts that keep a batch from being paid for twice."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import anyio
import msgspec
import openai
from aiolimiter import AsyncLimiter
from msgspec import Struct
from openai.types import Batch, FileObject
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential

from uncttp.engine.providers.openai.endpoint import ACCOUNT_HEADERS, Endpoint, stands_in_for_openai
from uncttp.engine.providers.openai.hosts import is_azure
from uncttp.engine.providers.openai.servers import PATIENCE
from uncttp.engine.receipts import open_receipts
from uncttp.engine.request import Decoding
from uncttp.files import read_json, write_json
from uncttp.messages import option
from uncttp.threads import in_thread

log = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 1
QUEUE_FULL = "token_limit_exceeded"
FINAL = ("completed", "failed", "expired", "cancelled")
_FIRST_PATIENCE = 10.0  # seconds, until the server has shown that it has a Batch API


class Receipt(Struct):
    """A batch on record. It is written before the batch is made, and removed once its replies are cached."""

    format: int
    file_id: str
    bound: float  # the most that it can cost
    batch_id: str | None = None
    decodings: tuple[Decoding, ...] = ()  # of its lines, which name theirs by its index


class Response(Struct):
    status_code: int = 0
    body: msgspec.Raw = msgspec.Raw(b"{}")


class Line(Struct):
    custom_id: str
    response: Response | None = None
    error: Any = None


class Unusable(Exception):
    """An answer that the SDK lets through."""


class Lost(Exception):
    """The provider does not know a batch that is on record."""


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, openai.APIStatusError):
        return error.status_code >= 500 or error.status_code in (408, 409, 429)
    return isinstance(error, Unusable | openai.APIConnectionError)


class BatchApi:
    def __init__(self, client: openai.AsyncOpenAI, endpoint: Endpoint, folder: Path, patience: float | None) -> None:
        self._azure = is_azure(endpoint.base_url)
        self.path = "/chat/completions" if self._azure else "/v1/chat/completions"
        self._client = client.with_options(max_retries=0, default_headers=endpoint.extra_headers)
        self._folder = folder
        self._patience = patience
        self._answered = False
        # A burst and an hour's worth together stay within OpenAI's 2,000 batches an hour.
        self._creating, self._polling = AsyncLimiter(100, 190), AsyncLimiter(300, 60)

    def receipts(self) -> list[Receipt]:
        return [read_json(path, Receipt, newest=FORMAT) for path in open_receipts(self._folder)]

    async def forget(self, receipt: Receipt, *results: str | None) -> None:
        """The receipt goes first: files that outlive it take up room, while one that outlives them stops a resume."""
        self._path(receipt).unlink(missing_ok=True)
        for file_id in filter(None, (receipt.file_id, *results)):
            with suppress(openai.APIError, ValueError):
                await self._client.files.delete(file_id, timeout=30)

    async def send(self, requests: IO[bytes], bound: float, decodings: tuple[Decoding, ...]) -> Receipt | None:
        """None if the provider says at once that its queue has no room for the batch."""
        receipt = Receipt(FORMAT, await self._patiently(lambda: self._upload(requests)), bound, None, decodings)
        pause = 0.1
        while self._azure and await self._patiently(lambda: self._pending(receipt.file_id)):
            await anyio.sleep(pause := min(pause * 1.5, 15))
        write_json(self._path(receipt), receipt)
        unsure = False  # whether an attempt may have made the batch

        async def create() -> Batch:
            nonlocal unsure
            if unsure and (made := await self._find(receipt)):  # a second batch would be a second bill
                return made
            await self._creating.acquire()
            unsure = True
            try:
                endpoint: Any = self.path
                return _checked(
                    await self._client.batches.create(
                        input_file_id=receipt.file_id, endpoint=endpoint, completion_window="24h"
                    )
                )
            except openai.APIStatusError as error:
                unsure = error.status_code >= 500 or error.status_code in (408, 409)
                raise

        try:
            receipt.batch_id = (await self._patiently(create)).id
        except openai.APIStatusError as error:
            if not unsure:
                await self.forget(receipt)
                if QUEUE_FULL in error.response.text:
                    return None
            raise
        self._answered = True
        write_json(self._path(receipt), receipt)
        return receipt

    async def reached(self, receipt: Receipt, statuses: Collection[str]) -> Batch | None:
        """Wait until the batch has one of these. None if the run died before it was made."""
        pause = 0.1
        while (batch := await self._patiently(lambda: self._find(receipt))) and batch.status not in statuses:
            self._answered = True
            await anyio.sleep(pause := min(pause * 1.5, 60))
        self._answered |= batch is not None
        return batch

    async def download(self, file_id: str, target: IO[bytes]) -> None:
        await self._patiently(lambda: self._download(file_id, target))

    async def _patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        patience = self._patience or (PATIENCE if self._answered else _FIRST_PATIENCE)
        now = asyncio.get_running_loop().time
        failed_at: list[float] = []

        def hopeless(_: RetryCallState) -> bool:
            failed_at.append(now())
            if len(failed_at) == 5:
                log.warning("The Batch API fails. Waiting for up to %.0f seconds (%s).", patience, option("patience"))
            return now() - failed_at[0] > patience

        async def attempt() -> T:
            await self._polling.acquire()
            return await call()

        pauses = wait_exponential(0.25, max=min(patience / 4, 30))
        retrying = AsyncRetrying(anyio.sleep, hopeless, pauses, retry_if_exception(_may_pass), reraise=True)
        return await retrying(attempt)

    async def _download(self, file_id: str, target: IO[bytes]) -> None:
        """A result file counts only when all of it has come, and every line is a result."""
        target.seek(0)
        target.truncate()
        async with self._client.files.with_streaming_response.content(file_id) as response:
            try:
                async for chunk in response.iter_bytes():
                    target.write(chunk)
                await in_thread(deque, lines_in(target), maxlen=0)
            except Exception as error:  # midway through a body, the SDK passes on its HTTP library's own errors
                raise Unusable(f"the result file {file_id} came broken ({error})") from error

    async def _upload(self, requests: IO[bytes]) -> str:
        requests.seek(0)
        try:
            uploaded: object = await self._client.files.create(file=("requests.jsonl", requests), purpose="batch")
        except ValueError:
            uploaded = None
        if not (isinstance(uploaded, FileObject) and uploaded.id):
            raise Unusable("its answer to an upload names no file")
        return uploaded.id

    async def _pending(self, file_id: str) -> bool:
        """Azure makes no batch of a file that it has not yet imported."""
        try:
            return str((await self._client.files.retrieve(file_id)).status) in ("pending", "running")
        except (AttributeError, ValueError) as error:
            raise Unusable("its answer describes no file") from error

    async def _find(self, receipt: Receipt) -> Batch | None:
        try:
            if receipt.batch_id:
                return _checked(await self._client.batches.retrieve(receipt.batch_id))
            listed = self._client.batches.list(limit=100)
            return await anext((batch async for batch in listed if batch.input_file_id == receipt.file_id), None)
        except openai.NotFoundError:
            raise Lost(
                f"it does not know batch {receipt.batch_id or receipt.file_id}. Check that the key is of the same "
                f"project. To give the batch up and pay for its requests again, delete {self._path(receipt)}"
            ) from None
        except (AttributeError, ValueError) as error:  # the SDK's, at a body that is not the JSON that it expects
            raise Unusable("its answer describes no batch") from error

    def _path(self, receipt: Receipt) -> Path:
        return self._folder / f"{''.join(filter(str.isalnum, receipt.file_id))}.json"


def _checked(batch: object) -> Batch:
    if not (isinstance(batch, Batch) and batch.id and batch.status):
        raise Unusable("its answer describes no batch")
    return batch


def lines_in(file: IO[bytes]) -> Iterator[Line]:
    file.seek(0)
    return map(msgspec.json.Decoder(Line).decode, filter(bytes.strip, file))


def client_for(endpoint: Endpoint) -> openai.AsyncOpenAI:
    """It sends the headers of a live call. Left alone, the SDK would add OpenAI's own, whatever the host."""
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
    unwanted = [] if stands_in_for_openai(endpoint.base_url) else [*ACCOUNT_HEADERS, *filter(None, custom)]
    ours = {name: value for name, value in endpoint.headers.items() if name not in ("Accept", "Content-Type")}
    headers: dict[str, Any] = dict.fromkeys(unwanted, openai.omit) | ours
    key = endpoint.key or "none"
    if endpoint.api_version:
        root = endpoint.root.partition("/deployments/")[0]
        return openai.AsyncAzureOpenAI(
            base_url=root, api_key=key, api_version=endpoint.api_version, default_headers=headers
        )
    return openai.AsyncOpenAI(base_url=endpoint.root, api_key=key, default_headers=headers)
