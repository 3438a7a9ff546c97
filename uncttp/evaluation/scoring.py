"""Putting texts to the model with example sets, and marking the answers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from uncttp.data.task import Instance
from uncttp.engine.engine import Engine, trouble
from uncttp.engine.request import Request
from uncttp.engine.strata import SAMPLE, strata
from uncttp.evaluation.clusters import groups_of
from uncttp.evaluation.cost import Cost
from uncttp.evaluation.marks import ERROR, FAILED, REJECTED, Marks, indices
from uncttp.evaluation.metrics import label_fields
from uncttp.evaluation.statistics import macro_f1
from uncttp.probing.prompts import Prompter
from uncttp.selectors.pool import Selection
from uncttp.threads import in_thread

_CHUNK = 1000  # texts labelled at once


class Scorer:
    def __init__(self, engine: Engine, prompter: Prompter) -> None:
        self._engine = engine
        self.rough = engine.rough
        self._prompter = prompter
        self._index = {label: index for index, label in enumerate(prompter.labels)}

    async def mark(
        self,
        title: str,
        contenders: Mapping[str, Sequence[Selection]],
        texts: Sequence[Instance],
        decisive: bool = True,
    ) -> dict[str, Marks]:
        """One pass, set after set, so that a local worker decodes each set's examples once.

        A rough engine gives marks for a large pass only if they are `decisive` for later calls, and seem to be cached.
        """
        every = [selection for sets in contenders.values() for selection in sets]

        def requests() -> Iterator[Request]:
            for selection in every:
                for named in map(selection.asking(self._prompter), texts):
                    yield from named.values()

        def codes(selection: Selection) -> Any:
            known = not sampled or (decisive and self._is_cached(selection, texts))
            return list(self._read(selection, texts)) if known else np.full(len(texts), ERROR)

        def marks() -> dict[str, Marks]:
            gold, groups = indices(texts, self._prompter.labels), groups_of(texts)
            return {
                name: Marks(np.array(list(map(codes, sets)), np.int16), gold, np.arange(len(sets)), groups)
                for name, sets in contenders.items()
            }

        if not contenders:
            return {}
        if sampled := self.rough and len(every) * len(texts) > SAMPLE:
            await self._count_a_sample(title, every, texts)
        else:
            await self._engine.fill(title, requests, len(every) * len(texts), self._prompter.answer)
        return await self._engine.reading(marks)

    async def _count_a_sample(self, title: str, sets: Sequence[Selection], texts: Sequence[Instance]) -> None:
        """The sample is dealt out among the sets. Those with the same examples get the same texts, and share calls."""
        turns: dict[tuple[int, ...], int] = {}
        hands = [turns.setdefault(tuple(one.id for one in some.fixed), len(turns)) for some in sets]
        asking = [selection.asking(self._prompter) for selection in sets]
        for part in await in_thread(strata, texts, max(1, min(SAMPLE, len(texts) - 1))):
            each = min(len(part.items), math.ceil(SAMPLE * part.rows / len(texts) / len(turns)))
            dealt = [
                requests_of(part.items[(hand * each + at) % len(part.items)])
                for hand, requests_of in zip(hands, asking, strict=True)
                for at in range(each)
            ]
            with self._engine.meter.scaled(each, part.distinct, part.rows):
                await self._engine.fill(title, [one for named in dealt for one in named.values()].copy, len(dealt))

    def _is_cached(self, selection: Selection, texts: Sequence[Instance]) -> bool:
        """A set that is cached only in part cannot be ranked yet, and its last text is the last to be asked."""
        return ERROR not in self._read(selection, texts[-1:])

    def _read(self, selection: Selection, texts: Sequence[Instance]) -> Iterator[int]:
        read = self._engine.read(texts, selection.asking(self._prompter), self._prompter.answer)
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
            for _, replies in self._engine.read(texts, sets[marks.seeds[0]].asking(self._prompter)):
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
