"""The answers of some example sets to some texts: in memory, and as the lines of answers.jsonl."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from uncttp.data.task import Instance
from uncttp.stats.clusters import Groups, groups_of
from uncttp.stats.codebook import Codebook, Codes
from uncttp.stats.results import Key
from uncttp.stats.significance import Correct

FAILED, REJECTED, ERROR = -1, -2, -3


@dataclass(frozen=True)
class Marks:
    """Sets by texts: the index of the label that was answered, or one of the three codes."""

    predicted: Codes
    gold: Codes
    seeds: NDArray[np.int_]  # of the sets
    groups: Groups = None  # of the texts

    @property
    def correct(self) -> Correct:
        return np.where(self.predicted < FAILED, np.nan, self.predicted == self.gold)

    @property
    def answered(self) -> NDArray[np.int_]:
        return np.count_nonzero(self.predicted >= FAILED, axis=1)  # type: ignore[no-any-return,unused-ignore]

    @property
    def accuracy(self) -> list[float]:
        return [float(share) for share in (self.predicted == self.gold).sum(axis=1) / np.maximum(self.answered, 1)]

    def count(self, code: int) -> int:
        return int((self.predicted == code).sum())

    def only(self, sets: NDArray[np.bool_]) -> "Marks":
        return Marks(self.predicted[sets], self.gold, self.seeds[sets], self.groups)

    def first(self, seeds: int) -> "Marks":
        return self.only(self.seeds < seeds)

    def followed_by(self, more: "Marks") -> "Marks":
        return Marks(np.hstack([self.predicted, more.predicted]), np.hstack([self.gold, more.gold]), self.seeds)


def fitting(marks: Mapping[str, Marks]) -> dict[str, Marks]:
    """Leave out each set that the model rejects for most of the texts that it takes with another.

    One long example can put a whole set past the context. The few texts that still fit say nothing of its worth.
    """
    shares = {name: (some.predicted != REJECTED).mean(axis=1) for name, some in marks.items()}
    best = max((share.max() for share in shares.values()), default=0)
    return {name: marks[name].only(share > best / 2) for name, share in shares.items() if share.max() > best / 2}


def indices(texts: Iterable[Instance], labels: Sequence[str]) -> NDArray[np.int16]:
    index = {label: number for number, label in enumerate(labels)}
    return np.array([index[text.label or ""] for text in texts], np.int16)


class Answer(Struct, frozen=True, omit_defaults=True, gc=False):
    method: str
    shots: int
    seed: int
    id: int  # of the test text
    label: str | None
    answer: str | None
    missing: Literal["rejected", "error"] | None = None
    # Of a fit's chosen method
    confidence: float | None = None
    unfamiliar: bool = False


Trust = tuple[float | None, bool]  # an answer's confidence, and whether its text is unfamiliar


def as_answers(
    marks: Mapping[Key, Marks], texts: Sequence[Instance], labels: Sequence[str], trust: Mapping[Key, Sequence[Trust]]
) -> Iterator[Answer]:
    missing: dict[int, Literal["rejected", "error"]] = {REJECTED: "rejected", ERROR: "error"}
    for key, some in marks.items():
        for seed, codes in zip(some.seeds.tolist(), some.predicted.tolist(), strict=True):
            for text, code, more in zip(texts, codes, trust.get(key) or [(None, False)] * len(texts), strict=True):
                answer = labels[code] if code >= 0 else None
                yield Answer(*key, seed, text.id, text.label, answer, missing.get(code), *more)


def as_marks(answers: Iterable[Answer], texts: Sequence[Instance], codebook: Codebook) -> dict[Key, Marks]:
    missing = {"rejected": REJECTED, "error": ERROR, None: FAILED}
    sets: dict[Key, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for one in answers:
        code = missing[one.missing] if one.answer is None else codebook.code(one.answer)
        sets[one.method, one.shots][one.seed].append(code)
    gold, groups = codebook.of(texts), groups_of(texts)
    return {
        key: Marks(np.array(list(by_seed.values()), np.int32), gold, np.array(list(by_seed)), groups)
        for key, by_seed in sets.items()
        if all(len(row) == len(gold) for row in by_seed.values())
    }
