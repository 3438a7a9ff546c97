"""Labelling for many callers at once, with a model that stays open from one call to the next."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

import anyio

from uncttp.classify.embedding.encoder import SAMPLE_TEXT
from uncttp.classify.features import Scores
from uncttp.classify.prompt import Case
from uncttp.data.task import Instance
from uncttp.engine.budget import Budget
from uncttp.engine.engine import NOT_ASKED, Engine, Replies, trouble
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import Meter
from uncttp.engine.providers.table import provider_for
from uncttp.errors import Stopped, UncttpError
from uncttp.messages import option
from uncttp.predicting.batching import Batcher
from uncttp.predicting.loaded import Loaded, Verdict
from uncttp.threads import in_thread

T = TypeVar("T")
R = TypeVar("R")

_Asked = tuple[Case, Replies]
_LEAST = 20  # characters that a text counts as, as it has a cost of its own


@dataclass(frozen=True, kw_only=True)
class Pace:
    """Larger batches are a little cheaper, and smaller ones let a newcomer in sooner."""

    characters: int = 50_000  # of a batch
    prompts: int = 1000  # of a batch for a local model
    wait: float | None = None  # seconds for which a call waits for an API
    most_waiting: float = float("inf")  # calls that wait for an API at once


class Outcome(NamedTuple):
    verdict: Verdict
    probabilities: Scores  # NaN if there is no label
    cut: bool  # whether the model read only the text's beginning
    refusal: str | None = None  # why it has no label, if the model would give it none


class Session:
    """It lives on one event loop. Each text gets an outcome, or an error of its own."""

    def __init__(self, loaded: Loaded, pace: Pace, *, in_memory: bool = False) -> None:
        """`in_memory`, the replies are not written to the cache."""
        self._loaded, self._pace = loaded, pace
        self._invocation = Invocation(Budget(loaded.model.cap), in_memory=in_memory)
        self._is_remote = provider_for(loaded.model).remote
        self._open, self._opening = AsyncExitStack(), asyncio.Lock()
        self._engine: Engine | None = None
        self._asking: set[asyncio.Future[None]] = set()
        self._turns: WeakValueDictionary[frozenset[str], asyncio.Lock] = WeakValueDictionary()
        self._prepare = self._in_batches(loaded.labeller.cases, lambda text: text)
        self._label = self._in_batches(self._outcomes, lambda asked: asked[0].text)
        self._ask_locally = Batcher(self._local_pass, lambda _: 1, pace.prompts, alone=False)

    @property
    def meters(self) -> Sequence[Meter]:
        return self._invocation.meters

    @property
    def latest_failure(self) -> str:
        """A sentence to follow another, if the latest call failed. It quotes no text."""
        return "".join(f" The latest call failed ({one.failing})." for one in self.meters if one.failing)

    async def labelled(self, texts: Sequence[Instance]) -> list[Outcome | Exception]:
        pipeline = self._loaded.labeller.pipeline
        if not (pipeline.asks or pipeline.gate):
            return await self._label([(Case(text), {}) for text in texts])
        cases = await self._prepare(texts)
        replied = iter(await self._ask([case for case in cases if isinstance(case, Case) and not case.settled]))
        asked = [
            case if isinstance(case, Exception) else (case, {}) if case.settled else next(replied) for case in cases
        ]
        outcomes = iter(await self._label([one for one in asked if not isinstance(one, Exception)]))
        return [one if isinstance(one, Exception) else next(outcomes) for one in asked]

    async def warm_up(self) -> None:
        """Load what the first text would wait for. No API is called."""
        task, labeller = self._loaded.saved.task, self._loaded.labeller
        text = Instance(0, SAMPLE_TEXT, None, dict.fromkeys(task.fields, SAMPLE_TEXT) or None)
        await in_thread(labeller.cases, [text])
        if not labeller.pipeline.asks:
            await in_thread(self._outcomes, [(Case(text), {})])
        elif not self._is_remote:
            await self._local_pass([Case(text)])

    async def aclose(self) -> None:
        """Once the calls that have reached the model are answered."""
        await self._ask_locally.idle()
        while self._asking:
            await asyncio.wait(self._asking)
        await self._shut()

    def _in_batches(self, work: Callable[[list[T]], Sequence[R]], text_of: Callable[[T], Instance]) -> Batcher[T, R]:
        def size(item: T) -> int:
            return max(len(text_of(item).text), _LEAST)

        return Batcher(lambda items: in_thread(work, items), size, self._pace.characters, alone=True)

    def _outcomes(self, asked: list[_Asked]) -> list[Outcome]:
        cases = [case for case, _ in asked]
        labelled = self._loaded.labeller.label(cases, [replies for _, replies in asked])
        verdicts = zip(asked, self._loaded.verdicts(labelled), labelled.probabilities, strict=True)
        return [
            Outcome(verdict, shares, bool(case.kept), _refusal(replies) if verdict.label is None else None)
            for (case, replies), verdict, shares in verdicts
        ]

    async def _ask(self, cases: list[Case]) -> list[_Asked | Exception]:
        if not (cases and self._is_remote):
            found = await self._ask_locally(cases)
            return [one if isinstance(one, Exception) else _unless_missing(one, None) for one in found]
        if len(self._asking) >= self._pace.most_waiting:
            return [Stopped("Too many texts are waiting for the model.")] * len(cases)
        self._asking.add(over := asyncio.get_running_loop().create_future())
        try:
            return list(await self._remote_pass(cases))
        finally:
            self._asking.remove(over)
            over.set_result(None)

    async def _remote_pass(self, cases: list[Case]) -> Iterator[_Asked | Exception]:
        """Each call has a pass of its own. It waits only for one about the very same texts, and so pays nothing."""
        engine = (await self._opened()).apart()
        stop: UncttpError | None = None
        turn = self._turns.setdefault(frozenset(case.text.text for case in cases), asyncio.Lock())
        try:
            with anyio.move_on_after(self._pace.wait) as waiting:
                async with turn:
                    await self._loaded.labeller.ask(engine, "predicting", cases.__iter__, 0)
            if waiting.cancelled_caught:
                said = f"The model gave no reply in {self._pace.wait:g} seconds ({option('timeout')})."
                stop = Stopped(said + self.latest_failure)
        except UncttpError as error:
            stop = error
        return (_unless_missing(one, stop) for one in await self._read(engine, cases))

    async def _local_pass(self, cases: list[Case]) -> list[_Asked]:
        """Its workers take one pass at a time."""
        engine = (await self._opened()).apart()
        try:
            await self._loaded.labeller.ask(engine, "predicting", cases.__iter__, 0)
        except BaseException:  # a worker may be left in the middle of a wave
            await self._shut()
            raise
        return await self._read(engine, cases)

    async def _read(self, engine: Engine, cases: list[Case]) -> list[_Asked]:
        return await engine.reading(lambda: list(zip(*self._loaded.labeller.read(engine, cases), strict=True)))

    async def _opened(self) -> Engine:
        async with self._opening:
            if self._engine is None:
                opening = self._invocation.engine(self._loaded.model, self._loaded.identity)
                self._engine = await self._open.enter_async_context(opening)
                self._loaded.watch(self._engine)
            return self._engine

    async def _shut(self) -> None:
        self._engine, opened = None, self._open.pop_all()
        with anyio.CancelScope(shield=True):
            await opened.aclose()


def _refusal(replies: Replies) -> str:
    rejected = trouble(replies)[0]
    return f"The model did not take this text: {rejected}" if rejected else "The model's reply named no label."


def _unless_missing(asked: _Asked, stop: Exception | None) -> _Asked | Exception:
    """`stop` is what ended the pass early."""
    error = trouble(asked[1])[1]
    if not error:
        return asked
    return stop if stop and error == NOT_ASKED.error else Stopped(f"A text got no reply: {error}")
