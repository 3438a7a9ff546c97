"""Cutting a feed into waves, and deciding which worker gets which."""

from dataclasses import dataclass

import anyio

from uncttp.engine.feed import Feed
from uncttp.engine.request import Job

_LOOKAHEAD = 32  # waves for each further worker: enough to see past one example set


@dataclass(frozen=True, eq=False)
class Wave:
    jobs: list[Job]
    deaths: int = 0  # of workers that were decoding these jobs
    has_bad_text: bool = False  # it killed even the smallest worker, so memory is not at fault

    @property
    def prefix(self) -> str:
        return self.jobs[0].request.prefix


class Dispatch:
    """Waves are cut by order and size, never by timing. Workers pull them, so a slow one takes fewer."""

    def __init__(self, feed: Feed, workers: int) -> None:
        self._feed = feed
        self._lookahead = 1 + _LOOKAHEAD * (workers - 1)
        # A lone worker's wave may hold several prefixes, so that their few long replies share their passes.
        self._mixes = workers == 1
        self._waiting: list[Wave] = []
        self._held: dict[int, str] = {}  # the prefix in each worker's cache
        self._out = 0
        self._cutting = anyio.Lock()
        self._returned = anyio.Event()

    async def take(self, worker: int, draws: int) -> Wave | None:
        """The oldest wave with this worker's prefix; else with one that nobody holds; else the oldest."""
        async with self._cutting:
            while len(self._waiting) < self._lookahead and (jobs := await self._cut(draws)):
                self._waiting.append(Wave(jobs))
            if not self._waiting:
                return None
            own, held = self._held.get(worker), set(self._held.values())
            wave = min(self._waiting, key=lambda wave: (wave.prefix != own, wave.prefix in held))
            self._waiting.remove(wave)
            self._held[worker] = wave.prefix
            self._out += 1
            return wave

    def settle(self, *again: Wave) -> None:
        """A wave that was taken is over. What is left of it goes to the front."""
        self._waiting[:0] = again
        self._out -= 1
        self._returned.set()
        self._returned = anyio.Event()

    async def more_may_come(self) -> bool:
        """For a worker that found nothing to take: wait for another's wave, which may come back."""
        if self._waiting:
            return True
        if not self._out:
            return False
        await self._returned.wait()
        return True

    async def _cut(self, size: int) -> list[Job]:
        jobs, draws = list[Job](), size
        while job := await self._feed.peek():
            # Waves that must be repeatable keep their bounds, though a text that was rejected comes again on a resume.
            if jobs and job.request.opening is not None and job.place // size != jobs[0].place // size:
                break
            # A prompt's greedy answer and its samples stay together: they come from the same logits.
            apart = jobs and job.request.messages != jobs[-1].request.messages
            if apart and (draws <= 0 or (job.request.prefix != jobs[0].request.prefix and not self._mixes)):
                break
            await self._feed.next()
            jobs.append(job)
            draws -= len(job.keys)
        return jobs
