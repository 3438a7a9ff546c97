"""The local back end: keeps workers fed, and replaces those that die."""

import logging
from collections import deque
from collections.abc import Callable

import anyio
from msgspec.structs import replace

from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Usage
from uncttp.engine.providers.local.worker_api import (
    SMALLEST_BATCH,
    SMALLEST_CONTEXT,
    Decoded,
    Ready,
    Worker,
    WorkerDied,
)
from uncttp.engine.providers.local.workers.devices import gpu_layers, visible_gpus
from uncttp.engine.providers.local.workers.dispatch import Dispatch, Wave
from uncttp.engine.request import Reply
from uncttp.errors import Stopped
from uncttp.messages import option
from uncttp.threads import in_thread

log = logging.getLogger(__name__)

_DEATHS_IN_A_ROW = 28  # enough to corner two bad texts in a wave; more means that the machine is at fault


class LocalBackend:
    """Workers start with the first missing reply, and stay until the engine closes."""

    def __init__(
        self, options: ModelOptions, meter: Meter, make_workers: Callable[[], list[Worker]], for_a_gpu: str
    ) -> None:
        self._make_workers, self._for_a_gpu = make_workers, for_a_gpu
        self._said: set[str] = set()
        self._options = options
        self._meter = meter
        self.workers: list[Worker] = []
        self._ready: dict[int, Ready] = {}
        self._deaths = 0
        self._why_lost = ""
        self.decoded = 0

    async def serve(self, feed: Feed) -> None:
        self.workers = self.workers or await in_thread(self._make_workers)
        dispatch = Dispatch(feed, len(self.workers))
        async with anyio.create_task_group() as tasks:

            async def drive(index: int) -> None:
                if await self._drive(index, dispatch, feed):
                    tasks.cancel_scope.cancel()  # others may still be starting

            for index in range(len(self.workers)):
                tasks.start_soon(drive, index)
        if not tasks.cancel_scope.cancel_called:
            killed = "exit status -9" in self._why_lost  # as Linux ends a process for which it has no memory left
            remedy = f". If memory is short, free some, lower {option('workers')}, or take a smaller model." * killed
            raise Stopped(f"No worker could be started: {self._why_lost}{remedy}")

    async def aclose(self) -> None:
        for worker in self.workers:
            await worker.stop()

    async def _drive(self, index: int, dispatch: Dispatch, feed: Feed) -> bool:
        """Return True when all the work is done, and False if this worker cannot be had."""
        worker = self.workers[index]
        while ready := self._ready.get(index) or await self._start(index):
            sent: deque[Wave] = deque()
            try:
                while True:
                    # Two at a time: the worker tokenizes one while it decodes the other.
                    while len(sent) < 2 and (wave := await dispatch.take(index, self._options.wave or ready.wave)):
                        sent.append(wave)
                        await worker.submit(wave.jobs)
                    if sent:
                        started = anyio.current_time()
                        self._store(sent[0], await worker.collect(), feed)
                        self._meter.latencies.append(anyio.current_time() - started)
                        sent.popleft()
                        dispatch.settle()
                    elif not await dispatch.more_may_come():
                        return True
            except WorkerDied as death:
                del self._ready[index]
                with anyio.CancelScope(shield=True):
                    await worker.stop()
                while len(sent) > 1:
                    dispatch.settle(sent.pop())
                dispatch.settle(*self._after_death(worker, ready, sent[0], death, feed))
        return False

    async def _start(self, index: int) -> Ready | None:
        """A short pass may end while this worker loads. It then goes on loading, for the next pass."""
        options, worker = self._options, self.workers[index]
        try:
            ready = self._ready[index] = await worker.start()
        except WorkerDied as death:
            self._why_lost = str(death)
            log.warning("Worker %d did not start: %s", index, death)
            with anyio.CancelScope(shield=True):
                await worker.stop()
            return None
        if ready.context < ready.context_wanted:
            said = "Worker %d has memory for a context of %d tokens, not %d. To make room, lower %s."
            log.warning(
                said, index, ready.context, ready.context_wanted, option("gpu_layers" if ready.on_gpu else "workers")
            )
        is_gpu_idle = not (ready.on_gpu or options.ray or gpu_layers(options) == 0) and visible_gpus()
        for note in [*ready.notes, self._for_a_gpu] if is_gpu_idle else ready.notes:
            if note not in self._said:
                self._said.add(note)
                log.warning("%s", note)
        return ready

    def _store(self, wave: Wave, answers: Decoded, feed: Feed) -> None:
        self._deaths = 0
        self.decoded += answers.decoded
        for job, replies in zip(wave.jobs, answers.replies, strict=True):
            if replies[0].rejected:  # not cached: it may fit a larger --context
                feed.fail(job.keys, replies[0])
                continue
            feed.deliver(job.keys, replies)
            self._meter.requests += 1
            self._meter.count(Usage(replies[0].input_tokens, sum(reply.output_tokens for reply in replies)))
        feed.flush()

    def _after_death(self, worker: Worker, was: Ready, wave: Wave, death: WorkerDied, feed: Feed) -> list[Wave]:
        """Redo the wave once. If it kills again, make the worker smaller, since a pass may need memory of its own.

        If that does not help, halve the wave until the text at fault stands alone.
        """
        self._deaths += 1
        if self._deaths > _DEATHS_IN_A_ROW * len(self.workers):
            remedy = f"lower {option('gpu_layers' if was.on_gpu else 'workers')}, or take a smaller model"
            raise Stopped(f"Workers keep dying ({death}). If memory is short, {remedy}.")
        log.warning("A worker died (%s). It is restarted, and its wave redone.", death)
        jobs, deaths = wave.jobs, wave.deaths + 1
        if deaths == 1:
            return [Wave(jobs, deaths)]
        if not wave.has_bad_text:
            if _shrink(worker, was):
                return [Wave(jobs, deaths)]
            for one in self.workers:
                one.setup = replace(one.setup, context=self._options.context, batch=None)
        if len(jobs) > 1:
            return [Wave(half, deaths, has_bad_text=True) for half in (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :])]
        feed.fail(jobs[0].keys, Reply(rejected=f"it kept killing the worker ({death})"))
        return []


def _shrink(worker: Worker, was: Ready) -> bool:
    """Halve its context and its batch, for its next start. False if neither can be smaller."""
    context, batch = min(was.context, max(was.context // 2, SMALLEST_CONTEXT)), max(was.batch // 2, SMALLEST_BATCH)
    if (context, batch) == (was.context, was.batch):
        return False
    log.warning("In case memory is short, it gets a context of %d tokens, and decodes %d at a time.", context, batch)
    worker.setup = replace(worker.setup, context=context, batch=batch)
    return True
