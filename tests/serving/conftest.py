import asyncio
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

import uncttp
from tests import tickets
from tests.helpers import start
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import SimulatedProvider


@pytest.fixture(autouse=True)
def _no_embeddings(request, monkeypatch):
    if not request.node.get_closest_marker("model"):
        monkeypatch.setenv("UNCTTP_EMBEDDING_MODEL", "none")


@contextmanager
def running(*arguments):
    process = start("serve", *arguments, "--port", 0)
    try:
        line = process.stdout.readline()
        assert line.startswith("Serving at"), process.communicate()
        with httpx.Client(base_url=line.split()[-1], trust_env=False, timeout=120) as client:
            client.process = process
            yield client
    finally:
        process.kill()
        process.communicate()


@pytest.fixture
def server():
    """Start `uncttp serve`. It gives a client, which also has the `process`."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(running(*arguments))


class Holding(SimulatedProvider):
    """It keeps a call about a text with the word `stuck` waiting, until it is told to `go_on`."""

    def __init__(self):
        super().__init__(Behaviour(), tickets.knows)
        self.holds, self.go_on = threading.Event(), threading.Event()

    async def _chat(self, request):
        if b"stuck" in await request.read():
            self.holds.set()
            while not self.go_on.is_set():
                await asyncio.sleep(0.01)
        return await super()._chat(request)


@pytest.fixture
def cascade(monkeypatch):
    """A fit that labels a text which names its label, and asks this provider about the others."""
    with Holding().running() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        rows = tickets.worded(300) + tickets.coded(100)
        known = dict(rows)
        provider._answer = lambda prompt, draw: known.get(tickets.asked_about(prompt)) or tickets.knows(prompt, draw)
        uncttp.fit(rows, test=tickets.worded(10, seed=1), out="fit", model="openai:m", methods="cascade", price=(1, 2))
        yield provider
        provider.go_on.set()
