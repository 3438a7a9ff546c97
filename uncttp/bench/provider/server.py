"""The server. It runs in a thread for tests, or in a process of its own where its CPU time must not count."""

import asyncio
import math
import random
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from time import monotonic
from typing import Any, cast

import msgspec
from aiohttp import web

from uncttp.bench.provider import chat
from uncttp.bench.provider.batches import Batches
from uncttp.bench.provider.behaviour import Behaviour, FaultName, arbitrary_answer
from uncttp.bench.provider.chat import Answer
from uncttp.bench.provider.limits import REFUSALS, Limiter
from uncttp.bench.provider.refusals import Json, error


@dataclass
class Counts:
    calls: int = 0
    answered: int = 0
    refused: int = 0
    faults: int = 0
    charged_tokens: int = 0  # by the limiter, for the calls that it let through
    input_tokens: int = 0  # billed
    cached_tokens: int = 0  # of those
    output_tokens: int = 0
    first_at: float = 0.0  # when the first call came, and the last
    last_at: float = 0.0


@dataclass(frozen=True)
class Seen:
    path: str
    headers: dict[str, str]
    body: Json


class SimulatedProvider:
    """Its `behaviour` may be changed while it runs."""

    def __init__(
        self,
        behaviour: Behaviour,
        answer: Answer = arbitrary_answer,
        *,
        record: bool = True,
        clock: Callable[[], float] = monotonic,
        seed: int = 0,
    ) -> None:
        self.behaviour = behaviour
        self.counts = Counts()
        self.seen: list[Seen] = []
        self.batches = Batches(behaviour, self._complete, clock)
        self.url = ""
        self._answer = answer
        self._record = record
        self._now = clock
        self._chance = random.Random(seed)
        self._limiter = Limiter(behaviour, clock)
        self._slots = asyncio.Semaphore(behaviour.slots) if behaviour.slots else nullcontext()
        self._down_until = -math.inf

    async def start(self, tls: ssl.SSLContext | None = None) -> web.AppRunner:
        """Serve in the running loop, until the runner's `cleanup`."""
        app = web.Application(client_max_size=2**28)
        app.add_routes(web.route(r.method, r.path, partial(self._batch, r.handler)) for r in self.batches.routes())
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_post("/openai/deployments/{name}/chat/completions", self._chat)
        app.router.add_get("/counts", self._counts)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=2048).start()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}/v1"
        return runner

    @contextmanager
    def running(self, tls: ssl.SSLContext | None = None) -> Iterator["SimulatedProvider"]:
        loop = asyncio.new_event_loop()
        runner = loop.run_until_complete(self.start(tls))
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _counts(self, _: web.Request) -> web.Response:
        return _json(200, asdict(self.counts))

    async def _batch(self, handler: Any, request: web.Request) -> web.StreamResponse:
        faults = self.behaviour.batch_faults
        if not (faults and request.path.endswith(faults[0][0])):
            return cast(web.Response, await handler(request))
        name = faults.pop(0)[1]
        if name == "drop":  # midway through the body
            await (response := web.StreamResponse(headers={"Content-Length": "1000"})).prepare(request)
            await response.write(b"\n")
            await _fault(name, request)
            return response
        if name == "lost":
            await handler(request)
        return await _fault(name, request)

    async def _chat(self, request: web.Request) -> web.Response:
        behaviour, counts = self.behaviour, self.counts
        body = msgspec.json.decode(await request.read())
        number, counts.calls = counts.calls, counts.calls + 1
        counts.last_at = self._now()
        counts.first_at = counts.first_at or counts.last_at
        if self._record:
            self.seen.append(Seen(request.raw_path, {k.lower(): v for k, v in request.headers.items()}, body))
        key = request.headers.get("api-key") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        if behaviour.key and key != behaviour.key:
            return _json(401, error(f"Incorrect API key provided: {key}.", "invalid_api_key"))
        if behaviour.outage and number == behaviour.outage[0]:
            self._down_until = counts.last_at + behaviour.outage[1]
        if behaviour.dies_on in body:
            self._down_until, behaviour.faults = math.inf, ("drop",)
        if counts.last_at < self._down_until:
            return await self._fail(body, request)
        charge = max(-(-len(chat.prompt_of(body)) // 4), chat.cap_of(body) * body.get("n", 1))
        refusal, headers = self._limiter.admit(charge)
        if behaviour.refusal and number in range(*behaviour.refusal_span):
            refusal = REFUSALS[behaviour.refusal]
        if refusal:
            counts.refused += 1
            return _json(429, refusal, headers)
        counts.charged_tokens += charge
        if behaviour.latency:
            async with self._slots:
                await asyncio.sleep(behaviour.latency)
        if behaviour.fault_rate and self._chance.random() < behaviour.fault_rate:
            return await self._fail(body, request)
        return _json(*self._complete(body), headers)

    async def _fail(self, body: Json, request: web.Request) -> web.Response:
        self.counts.faults += 1
        name = self._chance.choice(self.behaviour.faults)
        if name in ("empty", "notice"):
            return _json(*self._complete(body, lambda *_: "" if name == "empty" else "The service is busy."))
        if name == "lost":  # done and billed, but the reply never arrives
            self._complete(body)
        return await _fault(name, request)

    def _complete(self, body: Json, answer: Answer | None = None) -> tuple[int, Json]:
        status, reply = chat.complete(body, self.behaviour, answer or self._answer, self._chance)
        if usage := reply.get("usage"):
            self.counts.answered += 1
            self.counts.input_tokens += usage["prompt_tokens"]
            self.counts.cached_tokens += usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
            self.counts.output_tokens += usage["total_tokens"] - usage["prompt_tokens"]
        return status, reply


def _json(status: int, body: Json, headers: dict[str, str] | None = None) -> web.Response:
    content = msgspec.json.encode(body)
    return web.Response(status=status, body=content, content_type="application/json", headers=headers)


async def _fault(name: FaultName, request: web.Request) -> web.Response:
    match name:
        case "cut":
            return web.Response(body=b'{"choices": [{"message": {"cont', content_type="application/json")
        case "html":
            return web.Response(text="<html><h1>Bad gateway</h1></html>", content_type="text/html")
        case "inside":
            return _json(200, {"error": {"code": 502, "message": "The model behind us failed."}})
        case "overload":
            return _json(503, error("Overloaded.", "server_is_overloaded", "service_unavailable_error"))
        case "hang":
            await asyncio.sleep(1000)
        case "400":
            return _json(400, error("Provider returned error.", "upstream"))
        case "404":
            return _json(404, error("Not found.", "not_found"))
        case "drop" | "lost" if request.transport:
            request.transport.abort()
    return _json(500, error("Something went wrong.", "server_error", "server_error"))


@contextmanager
def in_a_process(behaviour: Behaviour) -> Iterator[str]:
    """Yields the base URL. The process ends with its input, and so cannot outlive this one."""
    command = [sys.executable, "-P", "-m", __name__, msgspec.json.encode(behaviour).decode()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        yield process.stdout.readline().strip()


if __name__ == "__main__":
    with SimulatedProvider(msgspec.json.decode(sys.argv[1], type=Behaviour), record=False).running() as provider:
        print(provider.url, flush=True)
        sys.stdin.read()
