"""A model that stays open from one call to the next, with its connections, its pacing and its cap."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from itertools import chain

import anyio

from uncttp.classifiers.labeller import Chunk
from uncttp.classifiers.prompt import Case
from uncttp.engine.budget import Budget
from uncttp.engine.engine import Engine, trouble
from uncttp.engine.invocation import Invocation
from uncttp.errors import Stopped
from uncttp.runs.labelling import Labelling
from uncttp.threads import in_thread


class Serving:
    """It lives on one event loop. An engine takes one pass at a time, so calls that wait are sent together."""

    def __init__(self, labelling: Labelling) -> None:
        self._labelling = labelling
        self._invocation = Invocation(Budget(labelling.model.cap))
        self._open = AsyncExitStack()
        self._engine: Engine | None = None
        self._turn = anyio.Lock()
        self._waiting: dict[int, Sequence[Case]] = {}

    async def labelled(self, cases: Sequence[Case]) -> list[Chunk]:
        labelling = self._labelling
        if not labelling.labeller.recipe.asks:
            return await in_thread(lambda: list(labelling.labeller.chunks(None, cases)))
        self._waiting[id(cases)] = cases
        try:
            async with self._turn:
                engine = await self._ask([cases, *(some for some in self._waiting.values() if some is not cases)])
                chunks = await engine.reading(lambda: list(labelling.labeller.chunks(engine, cases)))
        finally:
            self._waiting.pop(id(cases), None)
        if errors := [error for chunk in chunks for replies in chunk.replies if (error := trouble(replies)[1])]:
            raise Stopped(f"{len(errors)} text(s) got no reply: {errors[0]}")
        return chunks

    async def _ask(self, batches: Sequence[Sequence[Case]]) -> Engine:
        labelling, self._waiting = self._labelling, {}
        if self._engine is None:
            opening = self._invocation.engine(labelling.model, labelling.identity)
            self._engine = await self._open.enter_async_context(opening)
            labelling.watch(self._engine)
        self._engine.forget_failures()
        try:
            await labelling.labeller.ask(self._engine, "predicting", lambda: chain(*batches), 0)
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
