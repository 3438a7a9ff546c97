"""One pass over a stream of requests: look up, hand out what is missing, store what comes back."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice

import anyio.lowlevel
import msgspec

from uncttp.engine.cache import Cache, Failures, Keys, decode_reply, encoded
from uncttp.engine.meter import Meter
from uncttp.engine.request import Decoding, Job, Reader, Reply, Request
from uncttp.engine.screen import Outcome, Screen
from uncttp.engine.thinking import CutOffs

_UNKNOWN = Request((), Decoding(16))  # of a batch that an earlier invocation sent
_LOOKAHEAD, _LOOKAHEAD_CHARACTERS = 256, 4_000_000  # the most requests, and text, looked up at a time


class Feed:
    """What a back end pulls jobs from, and delivers replies to.

    Jobs come out in the order of their requests. A key is handed out at most once until it is delivered
    or released. Any number of tasks may pull, since nothing here awaits while it changes state.

    While its `screen` needs a pause, it hands out nothing, as if it were at its end.
    """

    def __init__(
        self,
        requests: Callable[[], Iterable[Request]],
        keys: Keys,
        cache: Cache,
        failures: Failures,
        meter: Meter,
        reader: Reader | None = None,
        screen: Screen | None = None,
        *,
        dry: bool = False,
    ) -> None:
        """A `screen` is for an API. A `dry` feed leaves the cache as it is."""
        self._dry = dry
        self._reader, self._screen = reader, screen
        self._cut_offs = CutOffs(reader, remote=bool(screen))
        self._source = requests
        self._requests = iter(requests())
        self._keys = keys
        self._cache = cache
        self._failures = failures  # of this invocation only, so that a resume asks again
        self._meter = meter
        self._counted = meter  # where lookups are counted
        self._lookups = self._place = 0
        self._has_ended = False  # every request has been looked up
        self._ready: deque[Job] = deque()
        self._in_flight: dict[bytes, Request] = {}
        self._unwritten: list[tuple[bytes, bytes]] = []
        self.unwritten_calls = 0

    @property
    def most_left(self) -> int:
        """Of jobs to hand out."""
        return len(self._ready) if self._has_ended else sys.maxsize

    async def peek(self) -> Job | None:
        if self._is_paused():
            return None
        while not self._ready:
            # One lookup for each turn of the event loop, however many tasks pull, so that others are not starved.
            lookups = self._lookups
            await anyio.lowlevel.checkpoint()
            if not (self._ready or lookups != self._lookups or self._look_up()):
                return None
        return self._ready[0]

    async def next(self) -> Job | None:
        return self._ready.popleft() if (self._ready and not self._is_paused()) or await self.peek() else None

    def _is_paused(self) -> bool:
        self._cut_offs.check()
        return self._screen is not None and self._screen.needs_a_pause

    def deliver(self, keys: Sequence[bytes], replies: Sequence[Reply]) -> None:
        """Take one call's replies. They are safe from a crash after the next `flush`."""
        job = Job(self._in_flight.get(keys[0], _UNKNOWN), list(keys))
        self.store(self._screen.admit(job, replies, self._reader) if self._screen else Outcome(job, replies, True))
        self._cut_offs.note(replies)
        self._meter.draws += len(keys)

    def store(self, outcome: Outcome) -> None:
        keys = outcome.job.keys
        if outcome.lasting:
            self._unwritten += encoded(keys, outcome.replies)
            self.unwritten_calls += 1
        else:
            self._failures.delete(keys)
            self._failures.put(encoded(keys, outcome.replies))
            self.release(keys)

    def fail(self, keys: Sequence[bytes], reply: Reply) -> None:
        """Record an outcome that holds for this invocation only."""
        self._failures.put(encoded(keys, [reply] * len(keys)))
        self._meter.draws += len(keys)
        self.release(keys)

    def release(self, keys: Iterable[bytes]) -> None:
        """Give keys back unanswered. They come out again after a `rewind`."""
        for key in keys:
            self._in_flight.pop(key, None)

    def rewind(self) -> None:
        self.flush()
        for job in self._ready:
            self.release(job.keys)
        self._ready.clear()
        self._requests, self._place, self._has_ended = iter(self._source()), 0, False
        self._counted = Meter()

    def flush(self) -> None:
        if self._unwritten:
            self._cache.put(self._unwritten)
            self.release(key for key, _ in self._unwritten)
            self._unwritten, self.unwritten_calls = [], 0

    def _look_up(self) -> bool:
        wanted, characters = [], 0
        for request in islice(self._requests, _LOOKAHEAD):
            wanted.append((request, self._keys.within(self._cache, request)))
            for message in request.messages:
                characters += len(message.content)
            if characters > _LOOKAHEAD_CHARACTERS:
                break
        self._has_ended = len(wanted) < _LOOKAHEAD and characters <= _LOOKAHEAD_CHARACTERS
        keys = [key for _, some in wanted for key in some]
        known = self._serving(keys)
        if len(known) < len(keys):
            known |= self._failures.known(keys)
        for request, some in wanted:
            missing = [key for key in some if key not in known and key not in self._in_flight]
            self._counted.draws += len(some) - len(missing)
            self._counted.cached_draws += len(some) - len(missing)
            if missing:
                self._in_flight.update(dict.fromkeys(missing, request))
                self._ready.append(Job(request, missing, self._place))
            else:
                self._counted.cached += 1
            self._place += 1
        self._lookups += bool(wanted)
        return bool(wanted)

    def _serving(self, keys: Sequence[bytes]) -> set[bytes]:
        """Those whose cached replies serve. Others make way for new ones."""
        if not self._screen:
            return self._cache.known(keys)
        found, expired = self._cache.get(keys), set()
        for value in set(found.values()):  # most replies are the same few labels
            with suppress(msgspec.DecodeError, TypeError):  # reading it says that it is damaged
                if not self._screen.still_serves(decode_reply(value), self._reader):
                    expired.add(value)
        stale = {key for key, value in found.items() if value in expired}
        if stale and not self._dry:
            self._cache.delete(stale)
        return found.keys() - stale
