"""One live call: its turn, its reservation, its reply and its bill."""

import logging
import re
from collections.abc import Callable, Mapping

import anyio.lowlevel

from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import Resources
from uncttp.engine.providers.openai.billing import Bounds, Size
from uncttp.engine.providers.openai.concurrency import MOST, Concurrency
from uncttp.engine.providers.openai.dialect import Dialect
from uncttp.engine.providers.openai.endpoint import endpoints
from uncttp.engine.providers.openai.faults import Fault, Kind, classify, unusable
from uncttp.engine.providers.openai.pacing import Pacer, charge_of
from uncttp.engine.providers.openai.servers import Server, Servers
from uncttp.engine.providers.openai.wire import Outcome, outcome_of
from uncttp.engine.request import Job, Reply
from uncttp.messages import option

log = logging.getLogger(__name__)


class Lane:
    """A task that sends one call after another. A stop ends it at once, or else when its call has landed."""

    def __init__(self) -> None:
        self.scope = anyio.CancelScope()
        self.calling = self.stopping = False
        self.server: Server | None = None  # of its latest call
        self.sent_at = 0.0

    def stop(self) -> None:
        self.stopping = True
        if not self.calling:
            self.scope.cancel()


class Caller:
    def __init__(self, options: ModelOptions, resources: Resources, clock: Callable[[], float]) -> None:
        self.servers = Servers(_servers(options, resources, clock), options.patience, clock)
        self.concurrency = Concurrency(options.concurrency, options.timeout)
        self._price, self._budget, self._meter = resources.price, resources.budget, resources.meter
        self._bounds = Bounds(resources.price, [server.endpoint.base_url for server in self.servers.all])
        self._first_in_line = anyio.Lock(fast_acquire=True)  # for room under the cap
        self._room = anyio.Semaphore(options.concurrency or MOST, fast_acquire=True)  # for all passes together
        self._told_of_cap = False
        self._timeout = options.timeout
        self._now = clock

    async def call(self, job: Job, lane: Lane, server: Server | None = None) -> list[Reply]:
        """Replies for the first of the job's draws, or for all if the server allows it. Else a `Fault`."""
        async with self._room:
            return await self._on(server or self.servers.pick(), job, lane)

    async def _on(self, server: Server, job: Job, lane: Lane) -> list[Reply]:
        lane.server = server
        server.load += 1
        try:
            if len(job.keys) > 1 and server.dialect.merges is None:
                async with server.asking_about_n:  # one call finds out for all
                    if server.dialect.merges is None:
                        return await self._call(server, job, lane)
            return await self._call(server, job if server.dialect.merges else job.part(0, 1), lane)
        finally:
            server.load -= 1

    async def _call(self, server: Server, job: Job, lane: Lane) -> list[Reply]:
        cap = server.dialect.cap_of(job.request.decoding)
        charge = charge_of(job, cap)
        turn = await server.pacer.turn(charge)
        size = None if self._budget.cap is None else Size.of(job, cap)
        held, cost = await self._reserve(size, lane), None
        body, served, lane.sent_at = server.dialect.body(job), self.concurrency.served, self._now()
        try:
            status, headers, content = await self._post(server, body, lane)
            content = server.endpoint.scrubbed(content)
            if not (outcome := outcome_of(status, content, job, cap)):
                raise classify(status, headers, content, server.dialect.doubtful(body))
            cost = self._meter.count(outcome.usage, self._price and self._price.now())
            cost += self._bounds.learn(size, outcome.usage) if size else 0.0
            server.pacer.observe(headers, charge)
            return self._accept(server, job, body, outcome, self._now() - lane.sent_at)
        except Fault as fault:
            cost = 0.0 if cost is None and fault.unbilled else cost
            if self._now() - lane.sent_at >= self._timeout:
                self.concurrency.timed_out(served)
            self._note(server, fault, body, turn)
            raise
        finally:
            if cost is None:  # the provider may have done the work
                cost = self._bounds.lose(size) if size else 0.0
            self._budget.settle(held, cost)

    async def _reserve(self, size: Size | None, lane: Lane) -> float:
        """Calls wait in line, so that a reply wakes one of them, and the cap is spent on the earliest texts."""
        if lane.stopping:
            await anyio.lowlevel.checkpoint()
        if not self._first_in_line.locked() and (held := self._try_reserve(size)) is not None:
            return held
        assert size
        async with self._first_in_line:
            while True:
                if lane.stopping:
                    await anyio.lowlevel.checkpoint()
                if (held := self._try_reserve(size)) is not None:
                    return held
                self._tell_of_cap()
                await self._budget.more_room(self._bounds.bound(size))

    def _try_reserve(self, size: Size | None) -> float | None:
        """The bound is worked out anew each time, as the replies since may have raised it."""
        bound, margin = (self._bounds.bound(size), self._bounds.margin(size)) if size else (0.0, 0.0)
        return bound + margin if self._budget.try_reserve(bound, margin) else None

    def _tell_of_cap(self) -> None:
        if self._budget.in_flight and not self._told_of_cap:
            self._told_of_cap = True
            said = "%s leaves room for %d call(s) in flight, should their replies grow long. A higher cap is faster."
            log.info(said, option("max_cost"), self._budget.in_flight)

    async def _post(self, server: Server, body: dict[str, object], lane: Lane) -> tuple[int, Mapping[str, str], bytes]:
        self._meter.requests += 1
        lane.calling = True
        try:
            return await server.poster.post(body)
        finally:
            lane.calling = False
            if lane.stopping:
                lane.stop()  # takes effect at its next wait, after this reply is stored

    def _note(self, server: Server, fault: Fault, body: dict[str, object], turn: float) -> None:
        fault.args = (server.endpoint.redact(str(fault)),)
        status = re.search(r"HTTP \d{3}", str(fault))
        self._meter.failing = status[0] if status else "no answer"
        if fault.field == "address" and server.answered:  # a gateway says so while the server behind it restarts
            fault.kind = Kind.TRANSIENT
        if fault.kind is Kind.FIELD:
            server.dialect.adapt(fault.field, str(fault), body)
        elif fault.kind not in (Kind.REFUSED, Kind.REJECTED, Kind.OVERSIZED):
            self.servers.failed(server, fault, turn)

    def _accept(self, server: Server, job: Job, body: dict[str, object], got: Outcome, latency: float) -> list[Reply]:
        if not got.replies:
            server.dialect.check_schema(fault := unusable(server.endpoint.redact(got.unusable[0])))
            raise fault
        self.servers.succeeded(server)
        self._meter.failing = None
        server.dialect.answered(job, body, got)
        self._meter.latencies.append(latency)
        if self.concurrency.round_over(latency):
            self.concurrency.adjust(sum(server.pacer.paced for server in self.servers.all))
        return got.replies


def _servers(options: ModelOptions, resources: Resources, clock: Callable[[], float]) -> list[Server]:
    # httpx is slow to import, and a run whose replies are all cached needs none
    from uncttp.engine.providers.openai.transport import ClientPoster, FastPoster

    client = resources.client
    return [
        Server(
            at,
            ClientPoster(client, options.timeout, at.extra_headers) if client else FastPoster(at, options.timeout),
            Dialect.usual(options, at.chat_url),
            Pacer(at.rpm, at.tpm, clock),
        )
        for at in endpoints(options, client)
    ]
