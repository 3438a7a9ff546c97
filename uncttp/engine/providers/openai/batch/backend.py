"""The Batch API back end: half the price, and a killed run picks its batches up again."""

import logging
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

import anyio.lowlevel
import msgspec
import openai

from uncttp.engine.feed import Feed
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import Resources
from uncttp.engine.providers.openai.batch import api
from uncttp.engine.providers.openai.batch.api import FINAL, QUEUE_FULL, BatchApi, Receipt, client_for, lines_in
from uncttp.engine.providers.openai.batch.lines import Lines, Results, id_of, job_of
from uncttp.engine.providers.openai.batch.queue_room import QueueRoom
from uncttp.engine.providers.openai.billing import Size
from uncttp.engine.providers.openai.dialect import Dialect
from uncttp.engine.providers.openai.endpoint import endpoints
from uncttp.engine.providers.openai.servers import PATIENCE
from uncttp.engine.request import Decoding, Job
from uncttp.errors import InputError, Stopped
from uncttp.messages import option
from uncttp.threads import in_thread

if TYPE_CHECKING:
    from openai.types import Batch

log = logging.getLogger(__name__)

MAX_LINES, MAX_BYTES = 50_000, 190 * 10**6
_FIRST_LINES = 100  # until a reply has shown that the options suit the model
_MAX_OPEN = 10
_LINES_A_WRITE = 1000
_QUEUE_WAIT = 60.0  # seconds, when other work leaves no room for even one line


@dataclass
class _Contents:
    """What this invocation put in a batch."""

    sizes: dict[str, Size] = field(default_factory=dict)  # by the lines' ids
    decodings: dict[Decoding, int] = field(default_factory=dict)
    keys: list[bytes] = field(default_factory=list)
    jobs: int = 0
    bytes: int = 0
    bound: float = 0.0


class BatchBackend:
    def __init__(self, options: ModelOptions, resources: Resources) -> None:
        if len(options.base_url) > 1:
            raise InputError(f"{option('batch', True)} works with one {option('base_url')}, not a pool.")
        self._options, self._resources = options, resources
        self._budget, self._meter, self._folder = resources.budget, resources.meter, resources.receipts
        self._connected = False
        self._room = QueueRoom()
        self._patience = options.patience or PATIENCE
        self._waited = 0.0
        self._told_of_cap = False
        self._open: list[tuple[Receipt, _Contents]] = []

    def _connect(self) -> None:
        """Only once there is a job, so that a finished run needs no key."""
        options, resources = self._options, self._resources
        (self._endpoint,) = endpoints(options, resources.client)
        self._client = resources.client or client_for(self._endpoint)
        self._api = BatchApi(self._client, self._endpoint, self._folder, options.patience)
        dialect = Dialect.usual(options, self._endpoint.chat_url)
        dialect.model = self._endpoint.deployment or dialect.model
        self._lines = Lines(dialect, self._endpoint, resources)
        self._connected = True

    async def serve(self, feed: Feed) -> None:
        if not self._connected:
            await in_thread(self._connect)
        self._feed = feed
        try:
            for receipt in self._api.receipts():
                log.info("Picking up batch %s.", receipt.batch_id or receipt.file_id)
                self._budget.try_reserve(receipt.bound, already_sent=True)
                self._open.append((receipt, _Contents()))
            while self._open:
                await self._collect()
                feed.rewind()
            while await feed.peek():  # whatever a round leaves unanswered, the next asks again
                await self._round()
                feed.rewind()
        except (openai.APIError, api.Unusable, api.Lost) as error:
            if isinstance(error, openai.AuthenticationError):
                said = f"The Batch API refused the key. {self._endpoint.key_advice}"
                raise (Stopped if self._meter.requests else InputError)(said) from None
            if isinstance(error, openai.NotFoundError) and not (self._api.receipts() or self._meter.requests):
                raise InputError(f"This server has no Batch API. Leave out {option('batch', True)}.") from None
            reason = self._endpoint.redact(str(error))
            raise Stopped(f"The Batch API failed: {reason}. Open batches are noted in {self._folder}.") from None
        finally:
            while self._open:  # they go on without us, and will be billed
                self._budget.leave_open(self._open.pop()[0].bound)

    async def aclose(self) -> None:
        if self._connected and not self._resources.client:
            await self._client.close()

    @property
    def _queued(self) -> int:
        return sum(contents.bytes for _, contents in self._open)

    async def _round(self) -> None:
        while job := await self._feed.peek():
            most_open = _MAX_OPEN if self._lines.any_answered else 1
            if len(self._open) < most_open and self._room.worth_filling(self._queued) and await self._submit():
                continue
            if self._open:
                await self._collect()
            else:  # waits for other models' calls to settle, or stops the run
                await self._budget.more_room(self._cost(self._lines.split(job))[0])
        while self._open:
            await self._collect()

    def _cost(self, lines: Iterable[Job]) -> tuple[float, float]:
        """Their bound, and the margin for that."""
        bounds, sizes = self._lines.bounds, list(map(self._lines.size, lines))
        return sum(map(bounds.bound, sizes)), sum(map(bounds.margin, sizes))

    async def _submit(self) -> bool:
        """Send as many jobs as the limits and the budget allow; False if that is none."""
        with tempfile.TemporaryFile() as file:
            contents = await self._write(file)
            if not contents.jobs or not self._budget.try_reserve(0.0, contents.bound):
                self._give_back(contents)
                return False
            try:
                receipt = await self._api.send(file, contents.bound, tuple(contents.decodings))
            except BaseException:  # a receipt is left if the batch may have been made
                if len(self._api.receipts()) > len(self._open):
                    self._budget.leave_open(contents.bound)
                else:
                    self._budget.settle(contents.bound, 0.0)
                raise
        if receipt is None:
            self._budget.settle(contents.bound, 0.0)
            await self._no_room(contents)
            return True
        self._open.append((receipt, contents))
        self._meter.requests += len(contents.sizes)
        batch = await self._api.reached(receipt, ("in_progress", "finalizing", "cancelling", *FINAL))
        if batch and batch.status == "failed":
            await self._collect(-1)
        else:
            self._room.accepted(self._queued)
            self._waited = 0.0
            said = "Sent batch %s, of %d requests. It is safe to stop now and resume later."
            log.info(said, receipt.batch_id, len(contents.sizes))
        return True

    async def _write(self, file: IO[bytes]) -> _Contents:
        contents = _Contents()
        most_lines = MAX_LINES if self._lines.any_answered else min(MAX_LINES, _FIRST_LINES + self._meter.requests)
        most_bytes = min(MAX_BYTES, self._room.limit - self._queued)
        while job := await self._feed.peek():
            is_new = job.request.decoding not in contents.decodings
            decoding = contents.decodings.setdefault(job.request.decoding, len(contents.decodings))
            jobs = [job, check] if is_new and (check := self._lines.checks.get(job.request.decoding)) else [job]
            parts = {id_of(part.keys, decoding): part for one in jobs for part in self._lines.split(one)}
            text, (bound, margin) = b"".join(map(self._line, parts, parts.values())), self._cost(parts.values())
            if contents.jobs and (
                len(contents.sizes) + len(parts) > most_lines or file.tell() + len(text) > most_bytes
            ):
                break
            if not self._budget.fits(contents.bound + bound + margin * bool(contents.jobs or self._open)):
                self._tell_of_cap(len(contents.sizes))
                break
            await self._feed.next()
            contents.bytes += file.write(text)
            contents.sizes |= {custom_id: self._lines.size(part) for custom_id, part in parts.items()}
            contents.keys += job.keys
            contents.jobs += 1
            contents.bound += bound + margin * (self._budget.cap is not None)
        return contents

    def _line(self, custom_id: str, job: Job) -> bytes:
        line = {"custom_id": custom_id, "method": "POST", "url": self._api.path, "body": self._lines.dialect.body(job)}
        return msgspec.json.encode(line) + b"\n"

    def _tell_of_cap(self, lines: int) -> None:
        if lines and not self._told_of_cap:
            self._told_of_cap = True
            log.warning(
                "%s leaves room for %d request(s) at the most that they could cost. The rest go in later batches, "
                "and each can take a day. A higher cap sends more at once, and calls without %s take seconds.",
                option("max_cost"),
                lines,
                option("batch", True),
            )

    def _give_back(self, contents: _Contents) -> None:
        if contents.keys:
            self._feed.release(contents.keys)
            self._feed.rewind()

    async def _no_room(self, contents: _Contents) -> None:
        if self._room.limit == float("inf"):
            log.warning("The provider's batch queue is full. Batches are now sized to the room in it.")
        self._room.refused(self._queued + contents.bytes, self._queued)
        self._give_back(contents)
        if contents.jobs == 1 and self._open:
            await self._collect()
        elif contents.jobs == 1:
            if self._waited >= self._patience:
                raise Stopped("The provider's batch queue has no room for one request. Other batches may fill it.")
            self._waited += (pause := min(_QUEUE_WAIT, self._patience))
            await anyio.sleep(pause)

    async def _collect(self, index: int = 0) -> None:
        """Wait for an open batch, by default the oldest, and put its replies into the cache."""
        receipt, contents = self._open[index]
        batch, results = await self._api.reached(receipt, FINAL), Results()
        files = (batch.output_file_id, batch.error_file_id) if batch else ()
        lines = len(contents.sizes)
        for file_id in filter(None, files):
            await self._read(file_id, receipt, contents, results)
        self._feed.flush()
        self._feed.release(contents.keys)
        self._open.pop(index)
        self._budget.settle(receipt.bound, results.cost)
        await self._api.forget(receipt, *files)
        if batch and batch.status == "failed":
            self._meter.requests -= lines
            return await self._failed(batch, contents)
        if batch and batch.status == "cancelled":
            raise Stopped(f"Batch {batch.id} was cancelled. What it had finished is kept.")
        self._room.drained()
        for job in filter(None, (job_of(custom_id, receipt) for custom_id in contents.sizes)):
            self._lines.miss(job, results)
        return self._lines.judge(results, self._feed)

    async def _read(self, file_id: str, receipt: Receipt, contents: _Contents, results: Results) -> None:
        """The lines that are left in `contents` afterwards have no result."""
        with tempfile.TemporaryFile() as file:
            await self._api.download(file_id, file)
            for line in lines_in(file):
                if job := job_of(line.custom_id, receipt):
                    self._lines.take(line, job, contents.sizes.pop(line.custom_id, None), self._feed, results)
                if self._feed.unwritten_calls >= _LINES_A_WRITE:
                    self._feed.flush()
                    await anyio.lowlevel.checkpoint()

    async def _failed(self, batch: "Batch", contents: _Contents) -> None:
        errors = (batch.errors.data if batch.errors else None) or []
        if not any(error.code == QUEUE_FULL for error in errors):
            said = self._endpoint.redact("; ".join(str(error.message) for error in errors[:3]))
            raise Stopped(f"Batch {batch.id} failed: {said}")
        if contents.jobs:
            await self._no_room(contents)
