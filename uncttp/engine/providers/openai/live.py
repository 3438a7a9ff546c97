"""The live back end: long-lived lanes, each sending one call after another."""

import asyncio

import anyio
from anyio.abc import TaskGroup

from uncttp.engine.feed import Feed
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import Resources
from uncttp.engine.providers.openai.calls import Caller, Lane
from uncttp.engine.providers.openai.faults import Fault, Kind
from uncttp.engine.providers.openai.held_calls import MANY, Suspect, Suspects, harmless
from uncttp.engine.providers.openai.servers import Server
from uncttp.engine.request import Job, Reply
from uncttp.errors import Stopped, UncttpError
from uncttp.threads import in_thread

# In one turn, after which other calls go first.
_ATTEMPTS = {Kind.REFUSED: 1, Kind.UNUSABLE: 2, Kind.TRANSIENT: 4, Kind.PACE: 8}
_GRACE_SECONDS = 2.0  # after Ctrl-C, for replies that are already paid for
_STOP_SECONDS = 30.0  # the same after any other stop


class LiveBackend:
    """Several passes may be served at once. They share the connections, the pace and the cap."""

    def __init__(self, options: ModelOptions, resources: Resources) -> None:
        self._options, self._resources = options, resources
        self._caller: Caller | None = None
        self._connecting = asyncio.Lock()
        self._trusted: set[Server] = set()  # they have answered about a user's text

    async def serve(self, feed: Feed) -> None:
        async with self._connecting:
            if not self._caller:
                self._caller = await in_thread(Caller, self._options, self._resources, asyncio.get_running_loop().time)
        await _Pass(self._caller, self._trusted, feed).run()

    async def aclose(self) -> None:
        for server in self._caller.servers.all if self._caller else ():
            await server.poster.aclose()


class _Pass:
    def __init__(self, caller: Caller, trusted: set[Server], feed: Feed) -> None:
        self._caller, self._trusted, self._feed = caller, trusted, feed
        self._now = asyncio.get_running_loop().time
        self._suspects, self._has_begun = Suspects(), False
        self._checked_at = self._now()
        self._lanes: set[Lane] = set()
        self._stop: UncttpError | None = None
        self._running = anyio.CancelScope(shield=True)

    async def run(self) -> None:
        over = anyio.Event()

        async def rounds() -> None:
            with self._running:
                while not self._stop:
                    async with anyio.create_task_group() as tasks:
                        self._start(tasks)  # one alone: a wrong key costs one call, and its headers set the pace
                    if not (self._suspects.waiting or self._suspects.due or self._suspects.crowded):
                        break
            over.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(rounds)
            try:
                await over.wait()
            except anyio.get_cancelled_exc_class():
                self._halt(Stopped("interrupted"), _GRACE_SECONDS)
                raise
        if self._stop:
            raise self._stop

    def _halt(self, reason: UncttpError, grace: float) -> None:
        """Send nothing more, but let the calls in flight land."""
        self._stop = self._stop or reason
        self._running.deadline = min(self._running.deadline, anyio.current_time() + grace)
        for lane in self._lanes:
            lane.stop()

    def _start(self, tasks: TaskGroup) -> None:
        self._lanes.add(lane := Lane())
        tasks.start_soon(self._work, lane, tasks, len(self._lanes) == 1)

    def _widen(self, tasks: TaskGroup) -> None:
        if self._caller.servers.working and not self._suspects.crowded:
            waiting = self._feed.most_left + len(self._suspects.due)
            for _ in range(min(self._caller.concurrency.lanes - len(self._lanes), waiting)):
                self._start(tasks)

    async def _work(self, lane: Lane, tasks: TaskGroup, first: bool) -> None:
        feed, concurrency = self._feed, self._caller.concurrency
        try:
            with lane.scope:
                if first:
                    await self._check_servers(lane)
                while not self._stop and len(self._lanes) <= concurrency.lanes and (asking := await self._next()):
                    if not self._has_begun:  # after earlier passes, a slow first call need not hold up the others
                        self._has_begun = True
                        self._widen(tasks)
                    await self._ask(asking, lane)
                    if feed.unwritten_calls >= concurrency.lanes:
                        feed.flush()
                    self._widen(tasks)
        except UncttpError as error:
            self._halt(error, _STOP_SECONDS)
        finally:
            self._lanes.remove(lane)

    async def _next(self) -> Suspect | None:
        servers = self._caller.servers
        if self._suspects.waiting and min(servers.outage, self._now() - self._checked_at) > servers.longest_pause:
            return None  # before the patience runs out: it may be that only bad texts have been tried
        if self._suspects.due:
            return self._suspects.due.popleft()
        return None if self._suspects.crowded or not (job := await self._feed.next()) else Suspect(job)

    async def _ask(self, asking: Suspect, lane: Lane) -> None:
        """Get every draw of a job, or reject it, or set it aside to be asked again."""
        failures, servers = 0, self._caller.servers
        while not self._stop:
            job = asking.job
            try:
                replies = await self._caller.call(job, lane)
            except Fault as fault:
                if fault.kind is Kind.REJECTED and lane.server not in self._trusted:
                    fault.kind = Kind.REFUSED  # every text is too long if the cap is too large
                if fault.kind in (Kind.REJECTED, Kind.OVERSIZED):
                    return self._reject(job, Reply(rejected=str(fault)), for_good=fault.kind is Kind.REJECTED)
                if fault.kind not in _ATTEMPTS:  # it has been mended
                    continue
                failures, slow = failures + 1, self._now() - lane.sent_at > 2 * servers.longest_pause
                if (failures >= _ATTEMPTS[fault.kind] or slow) and lane.server:
                    asking.fault, asking.failed_at = fault, self._now()
                    return self._suspects.park(asking, lane.server)
                if fault.kind is not Kind.PACE:  # that has paused the whole queue already
                    await anyio.sleep(servers.pause(failures, fault))
                continue
            self._feed.deliver(job.keys[: len(replies)], replies)
            if lane.server:
                self._trusted.add(lane.server)
            if asking.strikes:
                self._suspects.recovered(asking)
            self._judge(job, lane)
            if len(replies) == len(job.keys):
                break
            asking.job = job.part(len(replies))
        return None

    def _judge(self, answered: Job, lane: Lane, *, for_good: bool = True) -> None:
        """Settle what the lane's answered call proves about those that failed."""
        if not (self._suspects.waiting and lane.server):
            return
        for suspect in self._suspects.convicted_by((lane.server, answered.request.decoding), lane.sent_at):
            job, fault = suspect.job, suspect.fault
            assert fault
            if fault.kind is Kind.REFUSED:
                self._reject(job, Reply(rejected=str(fault)), for_good=for_good)
            elif fault.kind is Kind.UNUSABLE:
                self._feed.fail(job.keys, Reply(fault.text))
            else:
                self._feed.fail(job.keys, Reply(rejected=f"it always fails, while others are answered. {fault}"))

    def _reject(self, job: Job, reply: Reply, *, for_good: bool) -> None:
        if for_good:
            self._feed.deliver(job.keys, [reply] * len(job.keys))
        else:
            self._feed.fail(job.keys, reply)

    async def _check_servers(self, lane: Lane) -> None:
        """No other call is left to show who is at fault for those that failed twice, so a harmless one is made."""
        suspects, servers = self._suspects, self._caller.servers
        for (server, _), alike in list(suspects.waiting.items()):
            overdue = servers.outage > servers.longest_pause or any(suspect.turns > 1 for suspect in alike)
            if overdue and server in servers.usable:
                await self._check(server, alike, lane)
        suspects.retry_all()
        self._checked_at = self._now()

    async def _check(self, server: Server, alike: list[Suspect], lane: Lane) -> None:
        job, servers = harmless(alike[0].job), self._caller.servers
        refused = all(suspect.fault and suspect.fault.kind is Kind.REFUSED for suspect in alike)
        simplified = False
        while True:
            try:
                await self._caller.call(job, lane, server)
            except Fault as fault:
                if fault.kind is Kind.REFUSED and server.dialect.simplify(job, str(fault)):
                    simplified = True
                    continue
                if fault.kind in (Kind.REFUSED, Kind.REJECTED, Kind.OVERSIZED):
                    said = f"The server refuses every request, even a harmless one. It was {fault}"
                    return servers.failed(server, Fault(Kind.SETUP, said), lane.sent_at)
                if not (refused and fault.kind is Kind.UNUSABLE):  # an empty reply shows that the call was taken
                    return await anyio.sleep(servers.pause(1, fault))
            if not simplified:  # else the fault was ours
                # It is weaker evidence than a user's text, and too weak to cache the rejection of many.
                self._judge(job, lane, for_good=server in self._trusted and len(alike) < MANY)
                self._suspects.allow_more()
            return None
