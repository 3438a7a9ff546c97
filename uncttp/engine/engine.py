"""The engine. All work is fill, then read: get every reply into the cache, then read it back in order."""

import copy
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from itertools import islice
from typing import Protocol, TypeVar

import anyio
import msgspec
from msgspec.structs import replace

from uncttp.engine.cache import Cache, Failures, Keys, Store, decode_reply, open_unreadable
from uncttp.engine.cache.memory import MemoryStore
from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter
from uncttp.engine.prices import Price
from uncttp.engine.request import Job, Reader, Reply, Request
from uncttp.engine.screen import Screen
from uncttp.engine.strata import Text, strata
from uncttp.errors import Stopped, UncttpError
from uncttp.threads import in_thread, to_the_end

T = TypeVar("T")
X = TypeVar("X", bound=Text)

Requests = Mapping[str, Request]  # those about one item, by name
Replies = Mapping[str, list[Reply]]  # under the same names, with one for each draw
FollowUp = Callable[[T, Replies], Requests]  # those that depend on an item's first replies

NOT_ASKED = Reply(error="not asked yet")
_FLUSH_SECONDS = 0.5
_READ_AHEAD = 128
_MARKS_A_WRITE = 10_000


class Backend(Protocol):
    async def serve(self, feed: Feed) -> None:
        """Deliver or fail every job of the feed, in any order, or raise `Stopped`.

        Flush often enough that a crash loses no more calls than can be in flight.
        """

    async def aclose(self) -> None:
        """Let go of connections and workers. It may be called more than once."""


class Engine:
    def __init__(
        self,
        keys: Keys,
        backend: Backend,
        cache: Cache,
        failures: Failures,
        meter: Meter,
        watch: Callable[[str, int, Meter], AbstractContextManager[object]],
        dry: bool,
        *,
        rough: bool = False,
        screen: Screen | None = None,
        price: Price | None = None,
        state_width: Callable[[], int] = lambda: 0,
    ) -> None:
        self.price = price
        self.state_width = state_width  # as `Provider.state_width`
        self.screen = screen  # of an API
        self._keys = keys
        self.backend = backend
        self.meter = meter
        self.dry = dry
        self.rough = rough  # a dry one that may count a sample of the texts, and do without indexes
        self._cache = cache
        self._failures = failures
        self.watch = watch
        self._unreadable: list[bytes] = []

    def apart(self) -> "Engine":
        """For one caller of an engine that lives on. It asks again for what got no reply before.

        With an API, such engines may `fill` at the same time.
        """
        other = copy.copy(self)
        other._failures, other._unreadable, other.screen = MemoryStore(), [], self.screen and self.screen.apart()
        if isinstance(self._cache, MemoryStore):
            other._cache = MemoryStore(behind=self._cache)
        return other

    async def fill(
        self, title: str, requests: Callable[[], Iterable[Request]], draws: int, reader: Reader | None = None
    ) -> None:
        """Ask for whatever the cache lacks. `title` and `draws`, their number, are for showing progress.

        With a `reader`, it stops if the replies are cut off before they give a label.
        """
        screen = self.screen
        feed = Feed(requests, self._keys, self._cache, self._failures, self.meter, reader, screen, dry=self.dry)
        if screen:
            screen.begin()
        with self.watch(title, draws, self.meter):
            while await feed.peek():  # else no connection is opened, and no model loaded
                await self._serve(feed)
                for outcome in await screen.settle(self._ask_afresh, reader, self._cache) if screen else ():
                    feed.store(outcome)
                feed.flush()
                if screen:
                    screen.stop_if_another_model()

    async def _serve(self, feed: Feed) -> None:
        async def keep_flushing() -> None:
            while True:
                await anyio.sleep(_FLUSH_SECONDS)
                feed.flush()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(keep_flushing)
                await self.backend.serve(feed)
                tasks.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            raise first_error(group) from None
        finally:
            feed.flush()

    async def _ask_afresh(self, jobs: Sequence[Job]) -> list[list[Reply]]:
        requests = [replace(job.request, draws=len(job.keys), first=int.from_bytes(job.keys[0][-2:])) for job in jobs]
        store, wanted = MemoryStore(), list(map(self._keys.of, requests))
        await self._serve(Feed(requests.copy, self._keys, store, store, Meter()))
        found = store.get([key for keys in wanted for key in keys])
        return [[decode_reply(found[key]) if key in found else NOT_ASKED for key in keys] for keys in wanted]

    async def about(
        self, items: Callable[[], Iterable[X]], ask: Callable[[Callable[[], Iterable[X]]], Awaitable[None]]
    ) -> None:
        """Have `ask` fill in the replies for the items. A rough engine gives it a sample, and scales the counts up."""
        if not self.rough:
            await ask(items)
            return
        for part in await in_thread(lambda: strata(items())):
            with self.meter.scaled(len(part.items), part.distinct, part.rows):
                await ask(part.items.__iter__)

    def read(
        self,
        items: Iterable[T],
        requests_of: Callable[[T], Requests],
        reader: Reader | None = None,
        then: FollowUp[T] | None = None,
    ) -> Iterator[tuple[T, Replies]]:
        """Each item in order, with the replies to its requests and to those that follow. It works after any stop.

        Replies in which the `reader` finds no label are marked for `cache prune --failed`.
        """
        first = self._read(items, requests_of, reader)
        if not then:
            return first
        both = self._read(first, lambda pair: _following(then, *pair), reader)
        return ((item, {**replies, **more}) for (item, replies), more in both)

    def holds_any(self, requests: Iterable[Request]) -> bool:
        """Whether the cache has a reply to one of them."""
        if self._cache.is_empty():  # long prompts are slow to hash
            return False
        return bool(self._cache.known([key for one in requests for key in self._keys.within(self._cache, one)]))

    def following(
        self, items: Iterable[T], requests_of: Callable[[T], Requests], then: FollowUp[T]
    ) -> Iterator[Request]:
        """The requests of a second `fill`. In a dry run, `then` is given replies that are `NOT_ASKED`."""
        return (one for pair in self.read(items, requests_of) for one in _following(then, *pair).values())

    def read_while_cached(
        self, items: Iterable[T], requests_of: Callable[[T], Requests], reader: Reader
    ) -> Iterator[tuple[T, Replies]]:
        """What `fill` and then `read` would give, in one pass, up to the first item for which `fill` would ask.

        Nothing is counted on the meter.
        """
        for wanted, keys in self._chunks(items, requests_of):
            found = self._cache.get(keys)
            decoded = self._serving(found.values(), reader)
            self._note_unreadable(found, decoded, reader)
            for item, named in wanted:
                try:
                    replies = {name: [decoded[found[key]] for key in draws] for name, draws in named.items()}
                except KeyError:
                    return
                yield item, replies

    def _serving(self, values: Iterable[bytes], reader: Reader) -> dict[bytes, Reply]:
        """Those of the cached values that are sound and still serve, decoded."""
        decoded, screen = {}, self.screen
        for value in set(values):
            try:
                reply = decode_reply(value)
            except (msgspec.DecodeError, TypeError):
                continue
            if not screen or screen.still_serves(reply, reader):
                decoded[value] = screen.as_read(reply) if screen else reply
        return decoded

    def _read(
        self, items: Iterable[T], requests_of: Callable[[T], Requests], reader: Reader | None
    ) -> Iterator[tuple[T, Replies]]:
        for wanted, keys in self._chunks(items, requests_of):
            found = self._cache.get(keys)
            if len(found) < len(keys):
                found = self._failures.get(keys) | found
            try:  # most replies are the same few labels
                decoded = {value: decode_reply(value) for value in set(found.values())}
            except (msgspec.DecodeError, TypeError) as error:
                raise Stopped("The cache holds a damaged reply. `uncttp cache prune` removes it.") from error
            if self.screen:
                decoded = {value: self.screen.as_read(reply) for value, reply in decoded.items()}
            if reader:
                self._note_unreadable(found, decoded, reader)
            replies = {key: decoded[value] for key, value in found.items()}
            for item, named in wanted:
                yield item, {name: [replies.get(key, NOT_ASKED) for key in draws] for name, draws in named.items()}

    def _chunks(
        self, items: Iterable[T], requests_of: Callable[[T], Requests]
    ) -> Iterator[tuple[list[tuple[T, dict[str, list[bytes]]]], list[bytes]]]:
        """A few items at a time, each with its requests' keys, and all those keys in one list."""
        remaining, within, cache = iter(items), self._keys.within, self._cache
        while some := list(islice(remaining, _READ_AHEAD)):
            wanted = [(item, {name: within(cache, one) for name, one in requests_of(item).items()}) for item in some]
            yield wanted, [key for _, named in wanted for draws in named.values() for key in draws]

    def _note_unreadable(self, found: Mapping[bytes, bytes], decoded: Mapping[bytes, Reply], reader: Reader) -> None:
        if unreadable := {value for value, reply in decoded.items() if reply.is_text and not reader(reply)}:
            self._unreadable += [key for key, value in found.items() if value in unreadable]
            if len(self._unreadable) >= _MARKS_A_WRITE:
                self._mark()

    def _mark(self) -> None:
        if self._unreadable and isinstance(self._cache, Store):
            with suppress(UncttpError), closing(open_unreadable(self._cache)) as marks:  # rows matter more than these
                marks.put((key, b"") for key in self._unreadable)
            self._unreadable = []

    async def reading(self, work: Callable[[], T], *, writes: bool = True) -> T:
        """Run `work`, which calls `read`, away from the event loop. Ctrl-C waits for it only if it `writes` results."""

        def run() -> T:
            with closing(self._cache), closing(self._failures):  # each thread has connections of its own
                done = work()
                self._mark()
                return done

        return await (to_the_end if writes else in_thread)(run)

    def rejected_for_now(self) -> bool:
        """Whether a prompt met a limit that may be raised, such as the context."""
        with closing(self._failures):
            return any(value and decode_reply(value).rejected for _, value, _ in self._failures.rows())

    def stop_unless_dry(self, reason: str) -> None:
        """For replies that are missing, as all new ones are in a dry run."""
        if not self.dry:
            raise Stopped(reason)


def trouble(replies: Replies) -> tuple[str | None, str | None]:
    """Why an item is rejected, or else why it has an error. Asking again cannot mend the first."""
    error = None
    for draws in replies.values():
        for reply in draws:
            if reply.rejected is not None:
                return reply.rejected, None
            error = error or reply.error
    return None, error


def _following(then: FollowUp[T], item: T, replies: Replies) -> Requests:
    """Nothing is paid for an item whose first requests failed."""
    return then(item, replies) if replies and trouble(replies) in ((None, None), (None, NOT_ASKED.error)) else {}


def first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
