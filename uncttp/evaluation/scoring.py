"""Putting texts to the model with example sets, and marking the answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.request import Reply, Request
from uncttp.evaluation.statistics import Correct, macro_f1
from uncttp.probing.probe import Prober
from uncttp.selectors.pool import Selection

FAILED, REJECTED, ERROR = -1, -2, -3


@dataclass(frozen=True)
class Marks:
    """Sets by texts: the index of the label that was answered, or one of the three codes."""

    predicted: NDArray[np.int16]
    gold: NDArray[np.int16]

    @property
    def correct(self) -> Correct:
        return np.where(self.predicted < FAILED, np.nan, self.predicted == self.gold)

    def followed_by(self, more: "Marks") -> "Marks":
        return Marks(np.hstack([self.predicted, more.predicted]), np.hstack([self.gold, more.gold]))

    def score(self, sets: Sequence[Selection], shots: int) -> dict[str, Any]:
        """The fields of a `Score`."""
        answered = self.predicted >= FAILED
        accuracy = (self.predicted == self.gold).sum(axis=1) / np.maximum(answered.sum(axis=1), 1)
        f1 = [macro_f1(row[kept], self.gold[kept]) for row, kept in zip(self.predicted, answered, strict=True)]
        return {
            "shots": shots,
            "accuracy": accuracy.tolist(),
            "mean": float(accuracy.mean()),
            "std": float(accuracy.std(ddof=1)) if len(accuracy) > 1 else 0.0,
            "macro_f1": float(np.mean(f1)),
            "texts": len(self.gold),
            "answered": answered.sum(axis=1).tolist(),
            "failed": int((self.predicted == FAILED).sum()),
            "rejected": int((self.predicted == REJECTED).sum()),
            "errors": int((self.predicted == ERROR).sum()),
            "topped_up": [selection.topped_up for selection in sets],
            "examples": [list(selection.fixed) for selection in sets],
        }


class Scorer:
    def __init__(self, engine: Engine, prober: Prober) -> None:
        self._engine = engine
        self._prober = prober
        self._index = {label: index for index, label in enumerate(prober.task.labels)}

    async def mark(
        self, stage: str, groups: Mapping[str, Sequence[Selection]], texts: Sequence[Instance]
    ) -> dict[str, Marks]:
        """One pass, set after set, so that a local worker decodes each set's examples once."""

        def requests() -> Iterator[Request]:
            for sets in groups.values():
                for selection in sets:
                    yield from self._requests(selection, texts)

        await self._engine.fill(stage, requests, len(texts) * sum(map(len, groups.values())))
        gold = np.array([self._index[text.label or ""] for text in texts], np.int16)
        return {
            name: Marks(np.array([self._read(s, texts) for s in sets], np.int16), gold) for name, sets in groups.items()
        }

    def _requests(self, selection: Selection, texts: Sequence[Instance]) -> Iterator[Request]:
        prompts = self._prober.prompts
        fixed = prompts.examples(example.instance for example in selection.fixed)
        for text in texts:
            examples = selection.examples_for(text)
            shown = fixed if examples is selection.fixed else prompts.examples(e.instance for e in examples)
            yield Request(prompts.plain(prompts.input(text), shown), self._prober.greedy, prefix=fixed)

    def _read(self, selection: Selection, texts: Sequence[Instance]) -> list[int]:
        replies = self._engine.read(self._requests(selection, texts), lambda request: [request])
        return [self._code(reply) for _, (reply,) in replies]

    def _code(self, reply: Reply) -> int:
        if not reply.answered:
            return REJECTED if reply.rejected else ERROR
        return self._index.get(self._prober.read(reply.text) or "", FAILED)
