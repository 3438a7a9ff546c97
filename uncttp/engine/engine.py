"""The engine. All work is fill, then read: get every reply into the cache, then read it back in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol, TypeVar

import anyio
import msgspec

from uncttp.engine.cache import Store, decode_reply
from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter, Watch
from uncttp.engine.request import Reply, Request, keys_of
from uncttp.errors import Stopped

T = TypeVar("T")

NOT_ASKED = Reply(error="not asked yet")
_FLUSH_SECONDS = 0.5
_READ_AHEAD = 128


class Backend(Protocol):
    async def serve(self, feed: Feed) -> None:
        """Deliver or fail every job of the feed, in any order, or raise `Stopped`.

        Flush often enough that a crash loses no more calls than can be in flight.
        """

    async def aclose(self) -> None: ...


class Engine:
    def __init__(
        self, identity: str, backend: Backend, cache: Store, failures: Store, meter: Meter, watch: Watch
    ) -> None:
        self.identity = identity
        self.backend = backend
        self.meter = meter
        self._cache = cache
        self._failures = failures
        self._watch = watch

    async def fill(self, name: str, requests: Callable[[], Iterable[Request]], draws: int) -> None:
        """Ask for whatever the cache lacks. `name` and `draws`, their number, are for showing progress."""
        feed = Feed(requests, self.identity, self._cache, self._failures, self.meter)

        async def keep_flushing() -> None:
            while True:
                await anyio.sleep(_FLUSH_SECONDS)
                feed.flush()

        with self._watch(name, draws, self.meter):
            try:
                if await feed.peek():  # else no connection is opened, and no model loaded
                    async with anyio.create_task_group() as tasks:
                        tasks.start_soon(keep_flushing)
                        await self.backend.serve(feed)
                        tasks.cancel_scope.cancel()
            except BaseExceptionGroup as group:
                raise first_error(group) from None
            finally:
                feed.flush()

    def read(
        self, items: Iterable[T], requests_of: Callable[[T], Sequence[Request]]
    ) -> Iterator[tuple[T, list[Reply]]]:
        """Each item in order, with a reply for every draw of its requests. It works after any stop."""
        remaining = iter(items)
        while some := list(islice(remaining, _READ_AHEAD)):
            wanted = [
                [key for request in requests_of(item) for key in keys_of(self.identity, request)] for item in some
            ]
            keys = [key for item_keys in wanted for key in item_keys]
            found = self._cache.get(keys)
            if len(found) < len(keys):
                found = self._failures.get(keys) | found
            try:
                replies = [
                    [decode_reply(found[key]) if key in found else NOT_ASKED for key in item_keys]
                    for item_keys in wanted
                ]
            except (msgspec.DecodeError, TypeError) as error:
                raise Stopped("The cache holds a damaged reply. `uncttp cache prune` removes it.") from error
            yield from zip(some, replies, strict=True)


def first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
