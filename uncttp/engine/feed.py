"""One pass over a stream of requests: look up, hand out what is missing, store what comes back."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import anyio.lowlevel

from uncttp.engine.cache import Store, encoded, keys_in
from uncttp.engine.cut_offs import CutOffs
from uncttp.engine.meter import Meter
from uncttp.engine.request import Job, Reply, Request

_LOOKAHEAD, _LOOKAHEAD_CHARACTERS = 256, 4_000_000  # the most requests, and text, looked up at a time


class Feed:
    """What a back end pulls jobs from, and delivers replies to.

    Jobs come out in the order of their requests. A key is handed out at most once until it is delivered
    or released. Any number of tasks may pull, since nothing here awaits while it changes state.
    """

    def __init__(
        self,
        requests: Callable[[], Iterable[Request]],
        identity: str,
        cache: Store,
        failures: Store,
        meter: Meter,
        cut_offs: CutOffs | None = None,
    ) -> None:
        self._cut_offs = cut_offs or CutOffs(None)
        self._source = requests
        self._requests = iter(requests())
        self._identity = identity
        self._cache = cache
        self._failures = failures  # of this invocation only, so that a resume asks again
        self._meter = meter
        self._counted = meter  # where lookups are counted
        self._lookups = 0
        self._ready: deque[Job] = deque()
        self._in_flight: set[bytes] = set()
        self._unwritten: list[tuple[bytes, bytes]] = []
        self.unwritten_calls = 0

    async def peek(self) -> Job | None:
        self._cut_offs.check()
        while not self._ready:
            # One lookup for each turn of the event loop, however many tasks pull, so that others are not starved.
            lookups = self._lookups
            await anyio.lowlevel.checkpoint()
            if not (self._ready or lookups != self._lookups or self._look_up()):
                return None
        return self._ready[0]

    async def next(self) -> Job | None:
        self._cut_offs.check()
        return self._ready.popleft() if self._ready or await self.peek() else None

    def deliver(self, keys: Sequence[bytes], replies: Sequence[Reply]) -> None:
        """Take one call's replies. They are safe from a crash after the next `flush`."""
        self._unwritten += encoded(keys, replies)
        self.unwritten_calls += 1
        self._cut_offs.note(replies)
        self._meter.draws += len(keys)

    def fail(self, keys: Sequence[bytes], reply: Reply) -> None:
        """Record an outcome that holds for this invocation only."""
        self._failures.put(encoded(keys, [reply] * len(keys)))
        self._meter.draws += len(keys)
        self.release(keys)

    def release(self, keys: Iterable[bytes]) -> None:
        """Give keys back unanswered. They come out again after a `rewind`."""
        self._in_flight.difference_update(keys)

    def rewind(self) -> None:
        self.flush()
        for job in self._ready:
            self.release(job.keys)
        self._ready.clear()
        self._requests = iter(self._source())
        self._counted = Meter()

    def flush(self) -> None:
        if self._unwritten:
            self._cache.put(self._unwritten)
            self.release(key for key, _ in self._unwritten)
            self._unwritten, self.unwritten_calls = [], 0

    def _look_up(self) -> bool:
        wanted, characters = [], 0
        for request in islice(self._requests, _LOOKAHEAD):
            wanted.append((request, keys_in(self._cache, self._identity, request)))
            for message in request.messages:
                characters += len(message.content)
            if characters > _LOOKAHEAD_CHARACTERS:
                break
        keys = [key for _, some in wanted for key in some]
        known = self._cache.known(keys)
        if len(known) < len(keys):
            known |= self._failures.known(keys)
        for request, some in wanted:
            missing = [key for key in some if key not in known and key not in self._in_flight]
            self._counted.draws += len(some) - len(missing)
            self._counted.cached_draws += len(some) - len(missing)
            if missing:
                self._in_flight.update(missing)
                self._ready.append(Job(request, missing))
            else:
                self._counted.cached += 1
        self._lookups += bool(wanted)
        return bool(wanted)
