"""The Batch API back end: half the price, and a killed run picks its batches up again."""

import logging
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import msgspec
import openai
from msgspec import Struct

from uncttp.engine.backends.remote.endpoint import endpoints
from uncttp.engine.backends.remote.faults import Fault, Kind, classify
from uncttp.engine.backends.remote.wire import Dialect, replies_in
from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter
from uncttp.engine.money import Budget, Price
from uncttp.engine.options import ModelOptions
from uncttp.engine.request import Job, Reply
from uncttp.errors import InputError, Stopped
from uncttp.files import read_json, write_json

if TYPE_CHECKING:
    from openai.types import Batch

log = logging.getLogger(__name__)

FORMAT = 1
MAX_LINES, MAX_BYTES = 50_000, 190 * 10**6
_MAX_OPEN = 10
_ROUNDS = 4  # in which a line may fail before its row is an error
_PATH = "/v1/chat/completions"


class Note(Struct):
    """A batch on record. It is written before the batch is made, and removed once its replies are cached."""

    format: int
    file_id: str
    bound: float  # the most that it can cost
    batch_id: str | None = None


class _Response(Struct):
    status_code: int = 0
    body: msgspec.Raw = msgspec.Raw(b"{}")


class _Result(Struct):
    custom_id: str
    response: _Response | None = None


def _id_of(keys: list[bytes]) -> str:
    """The draws that a line asks for, so that its result needs nothing else to find its place."""
    return f"{keys[0].hex()}-{len(keys)}"


def _keys_of(custom_id: str) -> list[bytes]:
    first, _, count = custom_id.partition("-")
    key = bytes.fromhex(first)
    return [key[:-2] + (int.from_bytes(key[-2:]) + draw).to_bytes(2) for draw in range(int(count))]


class BatchBackend:
    def __init__(
        self,
        options: ModelOptions,
        price: Price | None,
        budget: Budget,
        meter: Meter,
        notes: Path,
        client: openai.AsyncOpenAI | None,
    ) -> None:
        self._price = price
        self._budget = budget
        self._meter = meter
        self._notes = notes
        self._own_client = client is None
        self._client = client or _client_for(options)
        self._dialect = Dialect.usual(options.name, str(self._client.base_url))
        self._lines = MAX_LINES
        self._max_open = _MAX_OPEN
        self._open: list[tuple[Note, list[bytes]]] = []  # with the keys that this invocation put in it

    async def serve(self, feed: Feed) -> None:
        self._feed = feed
        try:
            for path in sorted(self._notes.glob("*.json")):
                note = read_json(path, Note, newest=FORMAT)
                log.info("Picking up batch %s.", note.batch_id or note.file_id)
                self._budget.try_reserve(note.bound, already_sent=True)
                self._open.append((note, []))
            while self._open:
                await self._collect()
                feed.rewind()
            await self._rounds()
        except openai.APIError as error:
            if isinstance(error, openai.AuthenticationError):
                raise InputError("The Batch API refused the key (HTTP 401).") from None
            if isinstance(error, openai.NotFoundError) and not self._open:
                raise InputError("This server has no Batch API. Leave out --batch.") from None
            reason = error.message.replace(self._client.api_key or "[key]", "[key]")
            raise Stopped(f"The Batch API failed: {reason}. Open batches are noted in {self._notes}.") from None

    async def aclose(self) -> None:
        if self._own_client:
            await self._client.close()

    async def _rounds(self) -> None:
        """Whatever a round leaves unanswered, in either result file or in none, the next asks again."""
        failed_rounds = 0
        while await self._feed.peek():
            lines = self._lines
            if failed_rounds == _ROUNDS:
                while job := await self._feed.next():
                    self._feed.fail(job.keys, Reply(error=f"no reply in {_ROUNDS} batches"))
                return
            while job := await self._feed.peek():
                if len(self._open) >= self._max_open or not await self._submit():
                    if self._open:
                        await self._collect()
                    else:  # waits for other models' calls to settle, or stops the run
                        await self._budget.reserve(self._bound(job))
                        self._budget.settle(self._bound(job), 0.0)
            while self._open:
                await self._collect()
            self._feed.rewind()
            failed_rounds += self._lines == lines

    def _bound(self, job: Job) -> float:
        return sum(map(self._price.at_most, self._split(job))) if self._price else 0.0

    def _split(self, job: Job) -> list[Job]:
        if self._dialect.merges is not False and _keys_of(_id_of(job.keys)) == job.keys:
            return [job]
        return [job.part(index, index + 1) for index in range(len(job.keys))]

    async def _submit(self) -> bool:
        """Send as many jobs as the limits and the budget allow; False if that is none."""
        keys: list[bytes] = []
        bound, lines = 0.0, 0
        with tempfile.TemporaryFile() as file:
            while (job := await self._feed.peek()) and file.tell() < MAX_BYTES:
                parts = self._split(job)
                if (lines and lines + len(parts) > self._lines) or not self._budget.fits(bound + self._bound(job)):
                    break
                await self._feed.next()
                for part in parts:
                    line = {"custom_id": _id_of(part.keys), "method": "POST", "url": _PATH}
                    file.write(msgspec.json.encode(line | {"body": self._dialect.body(part)}) + b"\n")
                keys += job.keys
                lines += len(parts)
                bound += self._bound(job)
            if not lines or not self._budget.try_reserve(bound):
                self._feed.release(keys)
                return False
            file.seek(0)
            uploaded = await self._client.files.create(file=("requests.jsonl", file), purpose="batch")
        note = Note(FORMAT, uploaded.id, bound)
        write_json(self._path(note), note)
        self._open.append((note, keys))
        await self._create(note)
        self._meter.requests += lines
        log.info("Sent batch %s, of %d requests. It is safe to stop now and resume later.", note.batch_id, lines)
        return True

    async def _create(self, note: Note) -> None:
        # Never retried: a second batch would be a second bill. A resume looks for the first.
        batch = await self._client.with_options(max_retries=0).batches.create(
            input_file_id=note.file_id, endpoint="/v1/chat/completions", completion_window="24h"
        )
        note.batch_id = batch.id
        write_json(self._path(note), note)

    def _path(self, note: Note) -> Path:
        return self._notes / f"{''.join(filter(str.isalnum, note.file_id))}.json"

    async def _find(self, note: Note) -> "Batch | None":
        """None if the run died before the batch was made, or the provider no longer has it."""
        if note.batch_id is None:
            return await anext(
                (b async for b in self._client.batches.list(limit=100) if b.input_file_id == note.file_id), None
            )
        try:
            return await self._client.batches.retrieve(note.batch_id)
        except openai.NotFoundError:
            log.warning("The provider no longer has batch %s. Its requests are sent again.", note.batch_id)
            return None

    async def _collect(self) -> None:
        """Wait for the oldest open batch, and put its replies into the cache."""
        note, keys = self._open[0]
        pause = 0.1
        while (batch := await self._find(note)) and batch.status not in ("completed", "failed", "expired", "cancelled"):
            await anyio.sleep(pause)
            pause = min(pause * 1.5, 60)
        spent_before = self._meter.cost_usd or 0.0
        faults: dict[tuple[Kind, str], Fault] = {}
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id) if batch else ()):
            async with self._client.files.with_streaming_response.content(file_id) as response:
                async for line in _lines(response.iter_bytes()):
                    if fault := self._take(line):
                        faults[fault.kind, fault.field] = fault
        self._feed.flush()
        self._feed.release(keys)
        self._path(note).unlink()
        self._open.pop(0)
        self._budget.settle(note.bound, (self._meter.cost_usd or 0.0) - spent_before)
        if batch and batch.status == "failed":
            self._failed(batch, len(keys))
        if batch and batch.status == "cancelled":
            raise Stopped(f"Batch {batch.id} was cancelled. What it had finished is kept.")
        for fault in faults.values():
            if fault.kind is Kind.FIELD:
                self._dialect.adapt(fault.field, str(fault))
            elif fault.kind in (Kind.SPENT, Kind.SETUP):
                raise Stopped(str(fault))

    def _take(self, line: bytes) -> Fault | None:
        try:
            result = msgspec.json.decode(line, type=_Result)
            keys = _keys_of(result.custom_id)
        except (msgspec.DecodeError, ValueError):
            return None
        response = result.response or _Response()
        content = bytes(response.body)
        if replies := replies_in(content)[: len(keys)] if response.status_code == 200 else []:
            self._feed.deliver(keys[: len(replies)], replies)
            if len(replies) < len(keys):
                self._dialect.stop_merging("ignores")
            self._meter.input_tokens += replies[0].input_tokens
            self._meter.output_tokens += replies[0].output_tokens
            if self._price:
                self._meter.cost_usd = self._price.of(self._meter.input_tokens, self._meter.output_tokens)
            return None
        sent = [self._dialect.cap, "temperature", "seed", "logprobs", "reasoning_effort", "n"]
        fault = classify(response.status_code, {}, content, sent)
        if fault.kind is Kind.REJECTED:
            self._feed.deliver(keys, [Reply(rejected=str(fault))] * len(keys))
        return fault

    def _failed(self, batch: "Batch", size: int) -> None:
        errors = (batch.errors.data if batch.errors else None) or []
        if any(error.code == "token_limit_exceeded" for error in errors) and self._lines > 1:
            self._lines = max(1, min(self._lines, size or self._lines) // 2)
            self._max_open = 1
            log.warning("The provider's batch queue is full. Sending %d requests at a time.", self._lines)
        else:
            raise Stopped(f"Batch {batch.id} failed: {'; '.join(str(error.message) for error in errors[:3])}")


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Split at line feeds alone: the SDK's own splitter also cuts at separators that JSON may hold."""
    rest = b""
    async for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        for line in whole:
            yield line
    yield rest


def _client_for(options: ModelOptions) -> openai.AsyncOpenAI:
    endpoint, *others = endpoints(options)
    if others:
        raise InputError("--batch works with one --base-url, not a pool.")
    if endpoint.api_version:
        return openai.AsyncAzureOpenAI(
            base_url=endpoint.root.partition("/deployments/")[0],
            api_key=endpoint.key,
            api_version=endpoint.api_version,
            max_retries=5,
        )
    return openai.AsyncOpenAI(base_url=endpoint.root, api_key=endpoint.key or "none", max_retries=5)
