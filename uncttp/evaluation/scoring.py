"""Putting texts to the model with example sets, and marking the answers."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from uncttp.data.task import FEW_LABELS, Instance
from uncttp.engine.engine import Engine, trouble
from uncttp.engine.request import Request
from uncttp.engine.strata import SAMPLE
from uncttp.evaluation.clusters import groups_of
from uncttp.evaluation.cost import Cost
from uncttp.evaluation.dealing import Asking, Deal, large_sample, small_sample
from uncttp.evaluation.marks import ERROR, FAILED, REJECTED, Marks, indices
from uncttp.evaluation.metrics import label_fields
from uncttp.evaluation.statistics import macro_f1
from uncttp.probing.prompts import Prompter
from uncttp.selectors.pool import Selection

_CHUNK = 1000  # texts labelled at once


class Scorer:
    def __init__(self, engine: Engine, prompter: Prompter) -> None:
        self._engine = engine
        self.rough = engine.rough
        self._prompter = prompter
        self._index = {label: index for index, label in enumerate(prompter.labels)}
        self._askers: dict[int, tuple[Selection, Asking]] = {}  # the set is kept, so that no other gets its id

    async def mark(
        self,
        title: str,
        contenders: Mapping[str, Sequence[Selection]],
        texts: Sequence[Instance],
        decisive: bool = True,
        among: int = 0,
    ) -> dict[str, Marks]:
        """One pass, set after set, so that a local worker decodes each set's examples once.

        A rough engine gives marks for a large pass only if they are `decisive` for later calls, and seem to be cached.
        A slice of a race may be sampled too, if it is `among` enough texts.
        """
        every = [selection for sets in contenders.values() for selection in sets]

        def requests() -> Iterator[Request]:
            for selection in every:
                for named in map(self._asking(selection), texts):
                    yield from named.values()

        def codes(selection: Selection) -> Any:
            known = not sample or (decisive and self._is_cached(selection, texts))
            return list(self._read(selection, texts)) if known else np.full(len(texts), ERROR)

        def marks() -> dict[str, Marks]:
            gold, groups = indices(texts, self._prompter.labels), groups_of(texts)
            return {
                name: Marks(np.array(list(map(codes, sets)), np.int16), gold, np.arange(len(sets)), groups)
                for name, sets in contenders.items()
            }

        if not contenders:
            return {}
        sample: list[Deal] = []
        if self.rough:
            sample, may_be_cached = await self._engine.reading(lambda: self._sample(every, texts, among), writes=False)
            decisive = decisive and may_be_cached
        for deal in sample:
            with self._engine.meter.scaled(deal.each, deal.stratum.distinct, deal.stratum.rows):
                await self._engine.fill(title, deal.requests.copy, deal.each * len(every))
        if not sample:
            await self._engine.fill(title, requests, len(every) * len(texts), self._prompter.answer)
        return await self._engine.reading(marks)

    def _sample(self, sets: Sequence[Selection], texts: Sequence[Instance], among: int) -> tuple[list[Deal], bool]:
        """No deals for a pass that is counted in full. With them, whether some of the pass may be cached."""
        asking = list(map(self._asking, sets))
        if len(sets) * max(len(texts), among) > SAMPLE and self._is_regular(sets):
            small = small_sample(sets, asking, texts)
            if small and not self._engine.holds_any(small.requests):
                return [small], False
        return large_sample(sets, asking, texts) if len(sets) * len(texts) > SAMPLE else [], True

    def _is_regular(self, sets: Sequence[Selection]) -> bool:
        """Whether each different set makes one call for every text, so that a few texts tell the number of calls.

        With few labels, seeds may put retrieved examples in the same order. A method of `fit` may skip texts.
        """
        return len(self._prompter.labels) > FEW_LABELS and all(type(one) is Selection for one in sets)

    def _asking(self, selection: Selection) -> Asking:
        """A set's examples are written out once, however many passes it is in."""
        if id(selection) not in self._askers:
            self._askers[id(selection)] = selection, selection.asking(self._prompter)
        return self._askers[id(selection)][1]

    def _is_cached(self, selection: Selection, texts: Sequence[Instance]) -> bool:
        """A set that is cached only in part cannot be ranked yet, and its last text is the last to be asked."""
        return ERROR not in self._read(selection, texts[-1:])

    def _read(self, selection: Selection, texts: Sequence[Instance]) -> Iterator[int]:
        read = self._engine.read(texts, self._asking(selection), self._prompter.answer)
        while some := list(islice(read, _CHUNK)):
            troubles = [trouble(replies) for _, replies in some]
            answered = [pair for pair, found in zip(some, troubles, strict=True) if not any(found)]
            labels = iter(selection.labels(self._prompter, answered) if answered else ())
            for rejected, error in troubles:
                yield REJECTED if rejected else ERROR if error else self._index.get(next(labels) or "", FAILED)

    async def details(self, marks: Marks, sets: Sequence[Selection], texts: Sequence[Instance]) -> dict[str, Any]:
        """A result's figures for each label, and its cost: that of the first of its sets that is not left out."""

        def fields() -> dict[str, Any]:
            cost, replied = Cost(self._engine.price), False
            for _, replies in self._engine.read(texts, self._asking(sets[marks.seeds[0]])):
                cost.count(replies)
                replied = replied or not any(trouble(replies))
            return label_fields(marks, self._prompter.labels) | (cost.fields if replied else {})

        return {} if self._engine.dry else await self._engine.reading(fields)


def score_fields(marks: Marks, sets: Sequence[Selection]) -> dict[str, Any]:
    """Those of a `Score` that the marks give. `sets` has every seed's set, also those that are left out."""
    accuracy, kept = marks.accuracy, marks.seeds.tolist()
    return {
        "accuracy": accuracy,
        "mean": float(np.mean(accuracy)),
        "std": float(np.std(accuracy, ddof=1)) if len(accuracy) > 1 else 0.0,
        "macro_f1": float(np.mean([macro_f1(r[r >= FAILED], marks.gold[r >= FAILED]) for r in marks.predicted])),
        "texts": len(marks.gold),
        "answered": marks.answered.tolist(),
        "failed": marks.count(FAILED),
        "rejected": marks.count(REJECTED),
        "errors": marks.count(ERROR),
        "topped_up": [sets[seed].topped_up for seed in kept],
        "examples": [list(sets[seed].fixed) for seed in kept],
        "left_out": [seed for seed in range(len(sets)) if seed not in kept],
    }
