"""A model that stays open from one call to the next, with its connections, its pacing and its cap."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from itertools import chain

import anyio

from uncttp.classify.labeller import Chunk
from uncttp.classify.prompt import Case
from uncttp.engine.budget import Budget
from uncttp.engine.engine import Engine, trouble
from uncttp.engine.invocation import Invocation
from uncttp.errors import Stopped
from uncttp.predicting.loaded import Loaded
from uncttp.threads import in_thread


class Session:
    """It lives on one event loop. An engine takes one pass at a time, so calls that wait are sent together."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._invocation = Invocation(Budget(loaded.model.cap))
        self._open = AsyncExitStack()
        self._engine: Engine | None = None
        self._turn = anyio.Lock()
        self._waiting: dict[int, Sequence[Case]] = {}

    async def labelled(self, cases: Sequence[Case]) -> list[Chunk]:
        loaded = self._loaded
        if not loaded.labeller.pipeline.asks:
            return await in_thread(lambda: list(loaded.labeller.chunks(None, cases)))
        self._waiting[id(cases)] = cases
        try:
            async with self._turn:
                engine = await self._ask([cases, *(some for some in self._waiting.values() if some is not cases)])
                chunks = await engine.reading(lambda: list(loaded.labeller.chunks(engine, cases)))
        finally:
            self._waiting.pop(id(cases), None)
        if errors := list(filter(None, (trouble(replies)[1] for chunk in chunks for replies in chunk.replies))):
            raise Stopped(f"{len(errors)} text(s) got no reply: {errors[0]}")
        return chunks

    async def _ask(self, batches: Sequence[Sequence[Case]]) -> Engine:
        loaded, self._waiting = self._loaded, {}
        if self._engine is None:
            opening = self._invocation.engine(loaded.model, loaded.identity)
            self._engine = await self._open.enter_async_context(opening)
            loaded.watch(self._engine)
        self._engine.forget_failures()
        try:
            await loaded.labeller.ask(self._engine, "predicting", lambda: chain(*batches), 0)
        except BaseException:  # a worker may be left in the middle of a wave
            await self._shut()
            raise
        return self._engine

    async def aclose(self) -> None:
        async with self._turn:
            await self._shut()

    async def _shut(self) -> None:
        self._engine = None
        with anyio.CancelScope(shield=True):
            await self._open.aclose()
