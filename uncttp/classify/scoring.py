"""Putting held-out texts to pipelines, and marking their labels. The experiment and `fit` both score this way."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.context import Context
from uncttp.classify.dealing import Deal, large_sample, small_sample
from uncttp.classify.features import Shares
from uncttp.classify.labeller import Labeller
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Case, Prompt
from uncttp.data.task import FEW_LABELS, Instance
from uncttp.engine.engine import Engine
from uncttp.engine.request import Request
from uncttp.engine.strata import SAMPLE
from uncttp.errors import Stopped
from uncttp.stats.clusters import groups_of
from uncttp.stats.cost import Cost
from uncttp.stats.marks import ERROR, Marks, indices
from uncttp.stats.metrics import Codes
from uncttp.stats.results import UNFAMILIAR
from uncttp.threads import in_thread


class Scored(NamedTuple):
    predicted: Codes
    confidence: Shares
    novelty: Shares
    cut: NDArray[np.bool_]  # whether the model read only the text's beginning
    cost: Cost

    @property
    def vouched(self) -> Shares:
        """The confidence, but none for a text that goes to review whatever it is."""
        return np.where(self.novelty > UNFAMILIAR, np.nan, self.confidence)


class Scoring:
    def __init__(self, engine: Engine, context: Context) -> None:
        self.engine, self.context = engine, context
        self._labellers: dict[int, Labeller] = {}  # each keeps its pipeline, so that no other gets its id

    def labeller(self, pipeline: Pipeline) -> Labeller:
        """A set's examples are written out once, however many passes it is in."""
        if id(pipeline) not in self._labellers:
            self._labellers[id(pipeline)] = Labeller(pipeline, self.context)
        return self._labellers[id(pipeline)]

    async def ask(
        self, title: str, pipelines: Sequence[Pipeline], texts: Sequence[Instance], among: int = 0
    ) -> list[Deal]:
        """One pass, prompt after prompt, so that a local worker decodes each set of examples once.

        A rough engine counts a sample of a large pass, which is returned. A race's slice is `among` more texts.
        """
        engine, labellers = self.engine, list(dict.fromkeys(self.labeller(one) for one in pipelines if one.asks))
        sample = await engine.reading(lambda: self._sample(labellers, texts, among), writes=False)
        for deal in sample:
            with engine.meter.scaled(deal.each, deal.stratum.distinct, deal.stratum.rows):
                await engine.fill(title, deal.requests.copy, deal.each * len(labellers))
        if not sample:
            await self._ask_all(title, labellers, texts)
        return sample

    async def _ask_all(self, title: str, labellers: Sequence[Labeller], texts: Sequence[Instance]) -> None:
        """Pipelines with the same examples are asked side by side, and share their calls."""
        bare = list(map(Case, texts))
        cases = await in_thread(lambda: {one: one.prepared(bare) for one in labellers})
        by_prompt = defaultdict(list)
        for one in labellers:
            prompt = one.pipeline.prompt
            by_prompt[id(prompt) if prompt and prompt.examples else None].append(one)

        def requests(sharing: Sequence[Labeller]) -> Iterator[Request]:
            for at in range(len(texts)):
                found = [request for one in sharing for request in one.requests(cases[one][at]).values()]
                yield from dict.fromkeys(found) if len(sharing) > 1 else found

        def draws(sharing: Sequence[Labeller]) -> int:
            first = sharing[0].pipeline
            if len(sharing) > 1 or first.gate:
                return sum(1 for _ in requests(sharing))
            return len(texts) * (bool(first.prompt) + bool(first.depths))

        if count := await in_thread(sum, map(draws, by_prompt.values())):
            every = lambda: chain.from_iterable(map(requests, by_prompt.values()))  # noqa: E731
            await self.engine.fill(title, every, count, self.context.prompter.answer)
        for one, some in cases.items():
            await one.follow_up(self.engine, some.__iter__, len(some))

    def _sample(self, labellers: Sequence[Labeller], texts: Sequence[Instance], among: int) -> list[Deal]:
        """Empty for a pass made in full. With few labels, seeds may put retrieved examples in the same order."""
        if not (self.engine.rough and labellers and texts):
            return []
        if len(labellers) * max(len(texts), among) > SAMPLE and len(self.context.prompter.labels) > FEW_LABELS:
            small = small_sample(labellers, texts)
            if small and not self.engine.holds_any(small.requests):
                return [dataclasses.replace(small, may_be_cached=False)]
        return large_sample(labellers, texts) if len(labellers) * len(texts) > SAMPLE else []

    def read(self, pipeline: Pipeline, texts: Sequence[Instance]) -> Scored:
        """From the cache, and so within `Engine.reading`."""
        labeller, cost, parts = self.labeller(pipeline), Cost(self.engine.price), []
        for cases, replies, found in labeller.chunks(self.engine, labeller.cases(texts)):
            parts.append((found.predicted, found.confidence, found.novelty, [bool(case.kept) for case in cases]))
            for one in replies:
                cost.count(one)
        predicted, confidence, novelty, cut = map(np.concatenate, zip(*parts, strict=True))
        return Scored(predicted, confidence, novelty, cut, cost)

    async def score(self, title: str, pipelines: Sequence[Pipeline], texts: Sequence[Instance]) -> list[Scored]:
        """Ask and read. It stops if a reply is missing."""
        await self.ask(title, pipelines, texts)
        scored = await self.engine.reading(lambda: [self.read(one, texts) for one in pipelines], writes=False)
        if lost := max(int((one.predicted == ERROR).sum()) for one in scored):
            raise Stopped(f"{lost} held-out text(s) got no reply.")
        return scored

    async def mark(
        self,
        title: str,
        contenders: Mapping[str, Sequence[Pipeline]],
        texts: Sequence[Instance],
        decisive: bool = True,
        among: int = 0,
    ) -> dict[str, Marks]:
        """Ask and read each contender's sets, whatever is missing.

        A pass that was sampled is read only if it is `decisive` for later calls, and seems to be cached.
        """
        distinct = {id(one): one for sets in contenders.values() for one in sets}  # one may serve for every seed
        sample = await self.ask(title, list(distinct.values()), texts, among)
        decisive = decisive and all(deal.may_be_cached for deal in sample)

        def predicted(pipeline: Pipeline) -> Codes:
            """A set that is cached only in part cannot be ranked yet, and its last text is the last to be asked."""
            if sample and not (decisive and ERROR not in self.read(pipeline, texts[-1:]).predicted):
                return np.full(len(texts), ERROR, np.int16)
            return self.read(pipeline, texts).predicted

        def marks() -> dict[str, Marks]:
            gold, groups = indices(texts, self.context.prompter.labels), groups_of(texts)
            found = {key: predicted(one) for key, one in distinct.items()}
            return {
                name: Marks(np.array([found[id(one)] for one in sets]), gold, np.arange(len(sets)), groups)
                for name, sets in contenders.items()
            }

        return await self.engine.reading(marks) if contenders else {}


def example_fields(prompts: Sequence[Prompt | None], kept: Sequence[int]) -> dict[str, Any]:
    """Those of a `Score` that its examples give. `prompts` has every seed's, and `kept` the seeds that were scored."""
    sets = [prompts[seed] or Prompt() for seed in kept]
    return {
        "topped_up": [one.topped_up for one in sets],
        "examples": [list(one.fixed) for one in sets],
        "left_out": [seed for seed in range(len(prompts)) if seed not in kept],
    }
