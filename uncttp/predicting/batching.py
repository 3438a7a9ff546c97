"""Working on the items of many callers together, so that neither a large call nor a large item holds up the others."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_STEP = 10  # an item waits only for others of up to so many times its size


@dataclass
class _Share(Generic[T, R]):
    """Those of one caller's items that go through one lane."""

    items: deque[tuple[int, T]] = field(default_factory=deque)  # with their places, until they are taken
    results: list[tuple[int, R | Exception]] = field(default_factory=list)
    done: asyncio.Future[None] = field(default_factory=asyncio.Future)


class Batcher(Generic[T, R]):
    """Nothing waits for a batch to fill: the next one takes whatever came while the last was worked on.

    A batch takes from each caller in turn, up to a size of `most`. Items of very different sizes go through
    different lanes, which work side by side. If `work` fails, each of its items is tried `alone`.
    """

    def __init__(
        self, work: Callable[[list[T]], Awaitable[Sequence[R]]], size: Callable[[T], int], most: int, *, alone: bool
    ) -> None:
        self._work, self._size, self._most, self._alone = work, size, most, alone
        self._lanes: dict[int, deque[_Share[T, R]]] = defaultdict(deque)
        self._tasks: dict[int, asyncio.Task[None]] = {}

    async def __call__(self, items: Sequence[T]) -> list[R | Exception]:
        """In their order. If the caller is cancelled, those that have not been started are dropped."""
        shares: dict[int, _Share[T, R]] = defaultdict(_Share)
        for at, item in enumerate(items):
            shares[self._lane_of(item)].items.append((at, item))
        for lane, share in shares.items():
            self._lanes[lane].append(share)
            if lane not in self._tasks:
                self._tasks[lane] = asyncio.create_task(self._drain(lane))
        try:
            for share in shares.values():
                await share.done
        finally:
            for share in shares.values():
                share.done.cancel()
                share.items.clear()
        results = {at: result for share in shares.values() for at, result in share.results}
        return [results[at] for at in range(len(items))]

    async def idle(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks.values())

    def _lane_of(self, item: T) -> int:
        times = 2 * self._size(item) / self._most
        return math.ceil(math.log(times, _STEP)) if times > 1 else 0

    async def _drain(self, lane: int) -> None:
        try:
            while batch := self._take(self._lanes[lane]):
                results = await self._results([item for _, _, item in batch])
                for (share, at, _), result in zip(batch, results, strict=True):
                    share.results.append((at, result))
                for share, _, _ in batch:
                    if not (share.items or share.done.done()):
                        share.done.set_result(None)
        finally:
            del self._tasks[lane]

    def _take(self, waiting: deque[_Share[T, R]]) -> list[tuple[_Share[T, R], int, T]]:
        batch, room = [], self._most
        while waiting and room > 0:
            if (share := waiting.popleft()).items:
                at, item = share.items.popleft()
                batch.append((share, at, item))
                room -= self._size(item)
            if share.items:
                waiting.append(share)
        return batch

    async def _results(self, items: list[T]) -> Sequence[R | Exception]:
        try:
            return await self._work(items)
        except Exception as error:
            if len(items) == 1 or not self._alone:
                return [error] * len(items)
        return [result for item in items for result in await self._results([item])]
