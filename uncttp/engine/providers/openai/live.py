"""The live back end: long-lived lanes, each sending one call after another."""

from time import monotonic

import anyio
from anyio.abc import TaskGroup
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from uncttp.engine.feed import Feed
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import estimate_tokens
from uncttp.engine.providers import Resources
from uncttp.engine.providers.openai.concurrency import Concurrency
from uncttp.engine.providers.openai.endpoint import Endpoint, base_urls, endpoints
from uncttp.engine.providers.openai.faults import Fault, Kind, classify
from uncttp.engine.providers.openai.pacing import Pacer, charge_of
from uncttp.engine.providers.openai.servers import Server, Servers
from uncttp.engine.providers.openai.transport import ClientPoster, FastPoster
from uncttp.engine.providers.openai.wire import Dialect, out_of_tokens, ran_out_thinking, replies_in
from uncttp.engine.request import Job, Reply
from uncttp.errors import InputError, Stopped, UncttpError
from uncttp.threads import in_thread

_ATTEMPTS = 10  # when one call in five fails, this gives up on one in ten million
_BAD_REQUESTS_IN_A_ROW = 12  # those of three texts: by then the request is at fault, not the text
_GRACE_SECONDS = 2.0  # after Ctrl-C, for replies that are already paid for
_STOP_SECONDS = 30.0  # the same after any other stop


class LiveBackend:
    def __init__(self, options: ModelOptions, resources: Resources) -> None:
        self._options = options
        self._price, self._budget, self._meter = resources.price, resources.budget, resources.meter
        self._client = resources.client
        self._concurrency = Concurrency(options.concurrency)
        self._servers = Servers([], options.patience)
        self._backoff = wait_random_exponential(options.patience / 400, max=options.patience / 4)
        self._bad_requests = 0
        self._surcharge = 0.0  # added to every bound once a call exceeds its own, as a hidden system prompt does

    def _connect(self) -> Servers:
        options, client = self._options, self._client
        if client:
            found = [Endpoint(base_urls(options)[0], "the client's key", client.api_key, *_first_limits(options))]
        else:
            found = endpoints(options)
        servers = [
            Server(
                endpoint,
                ClientPoster(client, options.timeout) if client else FastPoster(endpoint, options.timeout),
                Dialect.usual(options.name, endpoint.chat_url),
                Pacer(endpoint.rpm, endpoint.tpm),
            )
            for endpoint in found
        ]
        return Servers(servers, options.patience)

    async def serve(self, feed: Feed) -> None:
        if not self._servers.all:
            self._servers = await in_thread(self._connect)
        self._feed = feed
        self._lanes = 1  # the first call goes alone: a wrong key costs one call, and its headers set the pace
        self._stop: UncttpError | None = None
        self._idle: set[anyio.CancelScope] = set()  # lanes that wait, with no call in flight
        self._running = anyio.CancelScope(shield=True)
        over = anyio.Event()

        async def run() -> None:
            with self._running:
                async with anyio.create_task_group() as lanes:
                    lanes.start_soon(self._lane, lanes)
            over.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run)
            try:
                await over.wait()
            except anyio.get_cancelled_exc_class():
                self._halt(Stopped("interrupted"), _GRACE_SECONDS)
                raise
        if self._stop:
            raise self._stop

    async def aclose(self) -> None:
        for server in self._servers.all:
            await server.poster.aclose()

    def _halt(self, reason: UncttpError, grace: float) -> None:
        """Send nothing more, but let the calls in flight land."""
        self._stop = self._stop or reason
        self._running.deadline = min(self._running.deadline, anyio.current_time() + grace)
        for scope in self._idle:
            scope.cancel()

    async def _lane(self, lanes: TaskGroup) -> None:
        feed = self._feed
        try:
            with anyio.CancelScope() as scope:
                self._idle.add(scope)
                while not self._stop and (job := await feed.next()):
                    await self._ask(job, scope)
                    if feed.unwritten_calls >= self._concurrency.lanes:
                        feed.flush()
                    while self._lanes < self._concurrency.lanes:
                        self._lanes += 1
                        lanes.start_soon(self._lane, lanes)
        except UncttpError as error:
            self._halt(error, _STOP_SECONDS)

    async def _ask(self, job: Job, lane: anyio.CancelScope) -> None:
        """Get every draw of a job: in one call where the server allows it."""
        while job.keys:
            try:
                try:
                    done = await self._attempt(job, lane)
                except Fault as fault:  # the retry loop is entered only now: it costs more than a call
                    done = await self._retry(job, lane, fault)
            except Fault as fault:
                return self._give_up(job, fault)
            if done == len(job.keys):
                break
            job = job.part(done)
        return None

    async def _retry(self, job: Job, lane: anyio.CancelScope, first: Fault) -> int:
        faults = [first]

        def hopeless(_: RetryCallState) -> bool:
            transient = sum(fault.kind is Kind.TRANSIENT for fault in faults)
            return faults[-1].kind in (Kind.REJECTED, Kind.OVERSIZED, Kind.BAD_REQUEST) or transient >= _ATTEMPTS

        def pause(state: RetryCallState) -> float:
            if faults[-1].kind is not Kind.TRANSIENT:
                return 0  # a 429 has paused the whole queue already
            return min(faults[-1].wait or self._backoff(state), self._options.patience)

        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(Fault), stop=hopeless, wait=pause, sleep=anyio.sleep, reraise=True
        ):
            with attempt:
                if attempt.retry_state.attempt_number == 1:
                    raise first
                try:
                    return await self._attempt(job, lane)
                except Fault as fault:
                    faults.append(fault)
                    raise
        raise AssertionError("tenacity re-raises the last fault")

    def _give_up(self, job: Job, fault: Fault) -> None:
        if fault.kind is Kind.REJECTED:
            self._feed.deliver(job.keys, [Reply(rejected=str(fault))] * len(job.keys))
        elif fault.kind is Kind.OVERSIZED:
            self._feed.fail(job.keys, Reply(rejected=str(fault)))
        else:
            self._feed.fail(job.keys, Reply(error=str(fault)))
            self._bad_requests += fault.kind is Kind.BAD_REQUEST
            if self._bad_requests >= _BAD_REQUESTS_IN_A_ROW:
                raise InputError(f"The server refuses every request. {fault}")

    async def _attempt(self, job: Job, lane: anyio.CancelScope) -> int:
        """One call. Returns how many of the job's draws it delivered."""
        server = self._servers.pick()
        server.load += 1
        try:
            if len(job.keys) > 1 and server.dialect.merges is None:
                async with server.asking_about_n:  # one call finds out for all
                    if server.dialect.merges is None:
                        return await self._call(server, job, lane)
            return await self._call(server, job if server.dialect.merges else job.part(0, 1), lane)
        finally:
            server.load -= 1

    async def _call(self, server: Server, job: Job, lane: anyio.CancelScope) -> int:
        price, meter = self._price, self._meter
        bound = price.at_most(job) + self._surcharge if price and self._budget.cap is not None else 0.0
        await self._budget.reserve(bound)
        cost = 0.0
        try:
            charge = charge_of(job)
            sent_at = await server.pacer.turn(charge)
            if self._stop:
                raise self._stop
            cost = bound  # until we learn better, the provider may have done the work
            try:
                replies = await self._post(server, job, lane, charge)
            except Fault as fault:
                cost = 0.0 if fault.unbilled else bound
                fault.args = (server.endpoint.redact(str(fault)),)
                if fault.kind is Kind.FIELD:
                    server.dialect.adapt(fault.field, str(fault))
                elif fault.kind in (Kind.TRANSIENT, Kind.PACE, Kind.SPENT, Kind.SETUP):
                    self._servers.failed(server, fault, sent_at)
                raise
            input_tokens = replies[0].input_tokens or estimate_tokens(job.request)
            output_tokens = replies[0].output_tokens or job.request.decoding.max_tokens * len(replies)
            meter.count(input_tokens, output_tokens, price)
            if price:
                cost = price.of(input_tokens, output_tokens)
                if cost > bound > 0:
                    self._surcharge = max(self._surcharge, price.of(input_tokens, job.request.decoding.max_tokens))
        finally:
            self._budget.settle(bound, cost)
        self._accept(server, job, replies, monotonic() - sent_at)
        return len(replies)

    async def _post(self, server: Server, job: Job, lane: anyio.CancelScope, charge: float) -> list[Reply]:
        body = server.dialect.body(job)
        self._meter.requests += 1
        self._idle.discard(lane)
        try:
            status, headers, content = await server.poster.post(body)
        finally:
            self._idle.add(lane)
            if self._stop:
                lane.cancel()  # takes effect at its next wait, after this reply is stored
        replies = replies_in(content) if status == 200 else []
        if not replies:
            raise classify(status, headers, content, body)
        server.pacer.observe(headers, charge)
        return replies[: len(job.keys)]

    def _accept(self, server: Server, job: Job, replies: list[Reply], latency: float) -> None:
        if not self._servers.answered and ran_out_thinking(replies[0]):
            raise out_of_tokens()
        self._feed.deliver(job.keys[: len(replies)], replies)
        self._servers.succeeded(server)
        self._bad_requests = 0
        self._meter.latencies.append(latency)
        if len(job.keys) > 1 and server.dialect.merges is None:
            if len(replies) == 1:
                server.dialect.stop_merging("ignores")
            else:
                server.dialect.merges = True
        if self._concurrency.round_over(latency):
            self._concurrency.adjust(sum(server.pacer.paced for server in self._servers.all))


def _first_limits(options: ModelOptions) -> tuple[float | None, float | None]:
    return next(iter(options.rpm), None), next(iter(options.tpm), None)
