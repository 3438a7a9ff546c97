"""The calls of the Batch API, and the receipts that keep a batch from being paid for twice."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import anyio
import msgspec
import openai
from msgspec import Struct
from openai.types import Batch, FileObject
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.openai.endpoint import endpoints
from uncttp.engine.receipts import open_receipts
from uncttp.errors import InputError
from uncttp.files import read_json, write_json
from uncttp.messages import option
from uncttp.threads import in_thread

FORMAT = 1
_FINAL = ("completed", "failed", "expired", "cancelled")


class Receipt(Struct):
    """A batch on record. It is written before the batch is made, and removed once its replies are cached."""

    format: int
    file_id: str
    bound: float  # the most that it can cost
    batch_id: str | None = None


class Response(Struct):
    status_code: int = 0
    body: msgspec.Raw = msgspec.Raw(b"{}")


class Line(Struct):
    custom_id: str
    response: Response | None = None


class Unusable(Exception):
    """An answer that the SDK lets through, or does not ask for again."""


_again = retry(
    retry=retry_if_exception_type(Unusable),
    stop=stop_after_attempt(4),
    wait=wait_exponential(0.25),
    sleep=anyio.sleep,
    reraise=True,
)


class BatchApi:
    def __init__(self, client: openai.AsyncOpenAI, folder: Path) -> None:
        self._client = client
        self._folder = folder

    def receipts(self) -> list[Receipt]:
        return [read_json(path, Receipt, newest=FORMAT) for path in open_receipts(self._folder)]

    def forget(self, receipt: Receipt) -> None:
        self._path(receipt).unlink(missing_ok=True)

    async def send(self, requests: IO[bytes], bound: float) -> Receipt:
        receipt = Receipt(FORMAT, await self._upload(requests), bound)
        write_json(self._path(receipt), receipt)
        try:
            # Never retried: a second batch would be a second bill. A resume looks for the first.
            batch = await self._client.with_options(max_retries=0).batches.create(
                input_file_id=receipt.file_id, endpoint="/v1/chat/completions", completion_window="24h"
            )
        except openai.APIStatusError as error:
            if error.status_code < 500 and error.status_code not in (408, 409):  # surely none was made
                self.forget(receipt)
            raise
        receipt.batch_id = _checked(batch).id
        write_json(self._path(receipt), receipt)
        return receipt

    async def finished(self, receipt: Receipt) -> Batch | None:
        """Wait for the batch. None if the run died before it was made."""
        pause = 0.1
        while (batch := await self._find(receipt)) and batch.status not in _FINAL:
            await anyio.sleep(pause)
            pause = min(pause * 1.5, 60)
        return batch

    @_again
    async def download(self, file_id: str, target: IO[bytes]) -> None:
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

    @_again
    async def _upload(self, requests: IO[bytes]) -> str:
        requests.seek(0)
        uploaded: object = await self._client.files.create(file=("requests.jsonl", requests), purpose="batch")
        if not (isinstance(uploaded, FileObject) and uploaded.id):
            raise Unusable("its answer to an upload names no file")
        return uploaded.id

    @_again
    async def _find(self, receipt: Receipt) -> Batch | None:
        try:
            if receipt.batch_id:
                return _checked(await self._client.batches.retrieve(receipt.batch_id))
            listed = self._client.batches.list(limit=100)
            return await anext((batch async for batch in listed if batch.input_file_id == receipt.file_id), None)
        except openai.NotFoundError:
            raise Unusable(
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


def client_for(options: ModelOptions) -> openai.AsyncOpenAI:
    endpoint, *others = endpoints(options)
    if others:
        raise InputError(f"{option('batch', True)} works with one {option('base_url')}, not a pool.")
    if endpoint.api_version:
        return openai.AsyncAzureOpenAI(
            base_url=endpoint.root.partition("/deployments/")[0],
            api_key=endpoint.key,
            api_version=endpoint.api_version,
            max_retries=5,
        )
    return openai.AsyncOpenAI(base_url=endpoint.root, api_key=endpoint.key or "none", max_retries=5)
