"""A sweep: the same probing work at each level of concurrency, or at each wave size of a local model."""

import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np
from msgspec.structs import replace

from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import in_a_process
from uncttp.bench.setups import Setup, compared
from uncttp.data.task import Instance, Task
from uncttp.engine.budget import Budget
from uncttp.engine.engine import Engine, trouble
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError, Stopped
from uncttp.files import scratch_folder
from uncttp.messages import option
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp
from uncttp.steps.model_options import settled
from uncttp.steps.spec import RunSpec, options_of

_TASK = Task(("positive", "negative"))
_WORDS = "the room staff food price was very slow kind clean late fine but and never again good cold".split()  # noqa: SIM905
_GOOD_ENOUGH = 0.95  # of the best speed: the lowest level that reaches it is advised


@dataclass(frozen=True)
class Level:
    level: int
    instances_a_second: float
    tokens_a_second: float
    p50: float  # seconds for a call, or for a wave
    p95: float
    p99: float
    cost_a_thousand: float | None


class Sweep:
    def __init__(self, model: ModelOptions, answers: AnswerOptions, sizes: dict[int, int]) -> None:
        self._model, self._answers = model, answers
        self._protocol = Ttp(Prompter(_TASK, answers), ProbeOptions())
        self._sizes = sizes  # texts at each level
        self.varied = provider_for(model).tuned_by[0]
        self.measured: list[Level] = []
        self.setups: list[Setup] = []  # of a local model
        self.spent: float | None = None

    @property
    def advised(self) -> Level:
        best = max(level.instances_a_second for level in self.measured)
        return next(level for level in self.measured if level.instances_a_second >= _GOOD_ENOUGH * best)

    async def aestimate(self) -> dict[str, Any]:
        async with (invocation := Invocation(dry=True)).engine(self._model, "bench") as engine:
            for level, size in self._sizes.items():
                await self._ask(engine, _texts(level, size + 1))
            return {"dry_run": True, "levels": list(self._sizes)} | invocation.estimate()

    async def arun(self) -> None:
        invocation = Invocation(Budget(self._model.cap))
        for level, size in self._sizes.items():
            async with invocation.engine(replace(self._model, **{self.varied: level}), "bench") as engine:
                try:
                    with invocation.resumable(lambda: None):
                        await self._measure(engine, level, size)
                finally:
                    self.spent = None if engine.meter.cost_usd is None else invocation.budget.spent

    async def acompare(self, formats: Sequence[str], instances: int | None) -> None:
        """After `arun`, at the level that it advises."""
        if self.varied == "wave":
            self.setups = await compared(
                replace(self._model, wave=self.advised.level), self._answers, formats, instances
            )

    async def _measure(self, engine: Engine, level: int, size: int) -> None:
        first, *texts = _texts(level, size + 1)
        await self._ask(engine, [first])  # connects, or loads the model
        meter = engine.meter
        meter.latencies.clear()
        tokens, cost, started = meter.input_tokens + meter.output_tokens, meter.cost_usd or 0, monotonic()
        await self._ask(engine, texts)
        seconds = monotonic() - started
        for _, replies in engine.read(texts, self._protocol.requests):
            if problem := next(filter(None, trouble(replies)), None):
                raise Stopped(f"At {option(self.varied, level)} a text got no answer: {problem}")
        p50, p95, p99 = np.percentile(meter.latencies, [50, 95, 99]).tolist()
        tokens = meter.input_tokens + meter.output_tokens - tokens
        a_thousand = None if meter.cost_usd is None else 1000 * (meter.cost_usd - cost) / size
        self.measured.append(Level(level, size / seconds, tokens / seconds, p50, p95, p99, a_thousand))

    async def _ask(self, engine: Engine, texts: Sequence[Instance]) -> None:
        requests = [request for text in texts for request in self._protocol.requests(text).values()]
        await engine.fill("bench", lambda: requests, sum(request.draws for request in requests))


def _texts(level: int, count: int) -> list[Instance]:
    """Fifteen words each, and new at every level, so that no server can answer from a cache."""
    chance = random.Random(level)
    return [Instance(i, " ".join(chance.choices(_WORDS, k=15)), _TASK.labels[i % 2]) for i in range(count)]


@contextmanager
def planned(spec: RunSpec, levels: str | None, instances: int | None) -> Iterator[Sweep]:
    """With an empty cache of its own, and a simulated provider if no model is named."""
    with ExitStack() as stack:
        model = replace(spec.model, cache=str(stack.enter_context(scratch_folder())))
        if not model.model:
            if model.base_url:
                raise InputError(f"Name the server's model with {option('model', 'openai:NAME')}.")
            url = stack.enter_context(in_a_process(Behaviour(latency=0.05, slots=32)))
            model = replace(model, model="openai:simulated", base_url=(url,), price=model.price or "0,0")
        model = settled(model, spec.answers)
        varied, usual = provider_for(model).tuned_by
        checked = {
            getattr(RunSpec.parse(options_of(ModelOptions), {varied: n}).model, varied)
            for n in (levels or usual).split(",")
        }
        sizes = {n: instances or (40 if varied == "wave" else max(8, 2 * n)) for n in sorted(checked)}
        yield Sweep(model, spec.answers, sizes)
