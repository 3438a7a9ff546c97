"""An event loop whose clock jumps to the next timer, so that a night of waiting takes a moment. Sockets are real."""

import asyncio
import selectors

import uncttp
from uncttp.bench.provider.behaviour import Behaviour, arbitrary_answer
from uncttp.bench.provider.server import SimulatedProvider


class _Selector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None or super().select(5), "everything waits for ever"
        if not (ready := super().select(0)):
            self.now += timeout or 0
        return ready


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Selector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    def run_in_executor(self, executor, function, *args):
        """No threads, or the clock would run on while they work."""
        (done := self.create_future()).set_result(function(*args))
        return done


class Night:
    """Runs uncttp's async functions and simulated providers in one such loop."""

    def __init__(self, monkeypatch):
        async def inline(function, **_):
            return function()

        monkeypatch.setattr("anyio.to_thread.run_sync", inline)
        monkeypatch.setattr("uncttp.engine.engine._FLUSH_SECONDS", 60)  # or most turns of the loop would be for that
        self._monkeypatch = monkeypatch
        self._runner = asyncio.Runner(loop_factory=_Loop)
        self.loop = self._runner.get_loop()
        self._servers = []

    def serve(self, answer=arbitrary_answer, seed=0, **behaviour):
        provider = SimulatedProvider(Behaviour(**behaviour), answer, clock=self.loop.time, seed=seed)
        self._servers.append(self.run(provider.start()))
        self._monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        return provider

    def run(self, work):
        return self._runner.run(work)

    def probe(self, data, **options):
        return self.run(uncttp.aprobe(data, **{"model": "openai:m", "cache": "cache", **options}))

    def stop_serving(self):
        while self._servers:
            self.run(self._servers.pop().cleanup())

    def close(self):
        self.stop_serving()
        self._runner.close()
