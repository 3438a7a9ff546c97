"""The Batch API back end: half the price, and a killed run picks its batches up again."""

import logging
import tempfile
from typing import TYPE_CHECKING

import anyio.lowlevel
import msgspec
import openai

from uncttp.engine.credentials import redacted
from uncttp.engine.feed import Feed
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import Resources
from uncttp.engine.providers.openai.batch_api import BatchApi, Line, Receipt, Response, Unusable, client_for, lines_in
from uncttp.engine.providers.openai.faults import Fault, Kind, classify
from uncttp.engine.providers.openai.wire import Dialect, out_of_tokens, ran_out_thinking, replies_in
from uncttp.engine.request import Job, Reply
from uncttp.errors import InputError, Stopped
from uncttp.messages import option

if TYPE_CHECKING:
    from openai.types import Batch

log = logging.getLogger(__name__)

MAX_LINES, MAX_BYTES = 50_000, 190 * 10**6
_MAX_OPEN = 10
_LINES_A_WRITE = 1000
_ROUNDS = 4  # in which a line may fail before its row is an error
_PATH = "/v1/chat/completions"


def _id_of(keys: list[bytes]) -> str:
    """The draws that a line asks for, so that its result needs nothing else to find its place."""
    return f"{keys[0].hex()}-{len(keys)}"


def _keys_of(custom_id: str) -> list[bytes]:
    first, _, count = custom_id.partition("-")
    key = bytes.fromhex(first)
    return [key[:-2] + (int.from_bytes(key[-2:]) + draw).to_bytes(2) for draw in range(int(count))]


class BatchBackend:
    def __init__(self, options: ModelOptions, resources: Resources) -> None:
        self._price, self._budget, self._meter = resources.price, resources.budget, resources.meter
        self._folder = resources.receipts
        self._own_client = resources.client is None
        self._client = resources.client or client_for(options)
        self._api = BatchApi(self._client, self._folder)
        self._dialect = Dialect.usual(options.name, str(self._client.base_url))
        self._lines = MAX_LINES
        self._max_open = _MAX_OPEN
        self._told_of_cap = False
        self._answers: bool | None = None  # whether any reply got past its reasoning; None before the first
        self._open: list[tuple[Receipt, list[bytes]]] = []  # with the keys that this invocation put in it

    async def serve(self, feed: Feed) -> None:
        self._feed = feed
        try:
            for receipt in self._api.receipts():
                log.info("Picking up batch %s.", receipt.batch_id or receipt.file_id)
                self._budget.try_reserve(receipt.bound, already_sent=True)
                self._open.append((receipt, []))
            while self._open:
                await self._collect()
                feed.rewind()
            await self._rounds()
        except (openai.APIError, Unusable) as error:
            if isinstance(error, openai.AuthenticationError):
                raise (Stopped if self._meter.requests else InputError)("The Batch API refused the key.") from None
            if isinstance(error, openai.NotFoundError) and not (self._api.receipts() or self._meter.requests):
                raise InputError(f"This server has no Batch API. Leave out {option('batch', True)}.") from None
            reason = redacted(str(error), self._client.api_key, str(self._client.base_url))
            raise Stopped(f"The Batch API failed: {reason}. Open batches are noted in {self._folder}.") from None
        finally:
            while self._open:  # they go on without us, and will be billed
                bound = self._open.pop()[0].bound
                self._budget.settle(bound, bound)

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
                if lines and lines + len(parts) > self._lines:
                    break
                if not self._budget.fits(bound + self._bound(job)):
                    self._tell_of_cap(lines)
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
            try:
                receipt = await self._api.send(file, bound)
            except BaseException:  # a receipt is left if the batch may have been made
                self._budget.settle(bound, bound if len(self._api.receipts()) > len(self._open) else 0.0)
                raise
        self._open.append((receipt, keys))
        self._meter.requests += lines
        log.info("Sent batch %s, of %d requests. It is safe to stop now and resume later.", receipt.batch_id, lines)
        return True

    def _tell_of_cap(self, lines: int) -> None:
        if lines and not self._told_of_cap:
            self._told_of_cap = True
            log.warning(
                "%s leaves room for %d requests at the most that they could cost. The rest go in later "
                "batches, and each can take a day. A higher cap sends more at once.",
                option("max_cost"),
                lines,
            )

    async def _collect(self) -> None:
        """Wait for the oldest open batch, and put its replies into the cache."""
        receipt, keys = self._open[0]
        batch = await self._api.finished(receipt)
        spent_before = self._meter.cost_usd or 0.0
        faults: dict[tuple[Kind, str], Fault] = {}
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id) if batch else ()):
            with tempfile.TemporaryFile() as file:
                await self._api.download(file_id, file)
                for line in lines_in(file):
                    if fault := self._take(line):
                        faults[fault.kind, fault.field] = fault
                    if self._feed.unwritten_calls >= _LINES_A_WRITE:
                        self._feed.flush()
                        await anyio.lowlevel.checkpoint()
        self._feed.flush()
        self._feed.release(keys)
        self._api.forget(receipt)
        self._open.pop(0)
        self._budget.settle(receipt.bound, (self._meter.cost_usd or 0.0) - spent_before)
        if batch and batch.status == "failed":
            self._failed(batch, len(keys))
        if batch and batch.status == "cancelled":
            raise Stopped(f"Batch {batch.id} was cancelled. What it had finished is kept.")
        if self._answers is False:
            raise out_of_tokens()
        for fault in faults.values():
            if fault.kind is Kind.FIELD:
                self._dialect.adapt(fault.field, str(fault))
            elif fault.kind in (Kind.SPENT, Kind.SETUP):
                raise Stopped(str(fault))

    def _take(self, line: Line) -> Fault | None:
        try:
            keys = _keys_of(line.custom_id)
        except ValueError:
            return None
        response = line.response or Response()
        content = bytes(response.body)
        if replies := replies_in(content)[: len(keys)] if response.status_code == 200 else []:
            self._feed.deliver(keys[: len(replies)], replies)
            self._answers = self._answers or not ran_out_thinking(replies[0])
            if len(replies) < len(keys):
                self._dialect.stop_merging("ignores")
            self._meter.count(replies[0].input_tokens, replies[0].output_tokens, self._price)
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
