"""What a classifier is judged by, and how much of a score is the luck of the texts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncttp.stats import clusters
from uncttp.stats.clusters import Groups
from uncttp.stats.codebook import Codebook, Codes
from uncttp.stats.marks import ERROR, FAILED, REJECTED, Marks
from uncttp.stats.results import LEVEL, Confusion, Difference, Estimate, LabelScore

__all__ = ["Codes", "Metric", "label_fields", "score_fields", "wilson"]

_RESAMPLES = 1000


@dataclass(frozen=True)
class Metric:
    name: str  # accuracy, macro-f1, micro-f1 or f1:LABEL
    labels: Sequence[str]
    groups: Groups = field(default=None, compare=False)  # of the texts; any first few of them may be scored
    sets: Codebook | None = field(default=None, compare=False)  # if a text may have several labels

    @property
    def label(self) -> int | None:
        """The one whose F1 counts."""
        return self.labels.index(self.name[3:]) if self.name.startswith("f1:") else None

    def of(self, gold: Codes, predicted: Codes) -> float:
        """These are scikit-learn's figures. For sets, accuracy is the share that are right as a whole."""
        return self._scorer(gold, predicted)(np.ones(len(gold), np.int_))

    def _scorer(self, gold: Codes, predicted: Codes) -> Callable[[NDArray[np.int_]], float]:
        """From how many times each text counts to the score, at the speed that resampling needs."""
        if self.name == "accuracy":
            return lambda times: float(times @ (gold == predicted) / times.sum())
        size, (held, given, hit) = len(self.labels), self._pairs(gold, predicted)

        def score(times: NDArray[np.int_]) -> float:
            holders, answers, hits = (np.bincount(labels, times[texts], size) for texts, labels in (held, given, hit))
            if self.name == "micro-f1":
                return float(2 * hits.sum() / max(holders.sum() + answers.sum(), 1))
            f1 = 2 * hits / np.maximum(holders + answers, 1)
            return float(f1[holders > 0].sum() / max((holders > 0).sum(), 1) if self.label is None else f1[self.label])

        return score

    def _pairs(self, gold: Codes, predicted: Codes) -> list[tuple[Any, ...]]:
        """The texts and the labels that are held, that are given, and that are both."""
        if self.sets:
            held, given = self.sets.members(gold), self.sets.members(predicted)
            return [np.nonzero(one) for one in (held, given, held & given)]
        answered, right = np.flatnonzero(predicted >= 0), np.flatnonzero(gold == predicted)
        return [(np.arange(len(gold)), gold), (answered, predicted[answered]), (right, gold[right])]

    def estimate(self, gold: Codes, predicted: Codes) -> Estimate:
        """Wilson's interval for accuracy, and the bootstrap's for an F1."""
        value = self.of(gold, predicted)
        if self.name == "accuracy":
            return wilson(value, clusters.worth(gold == predicted, self._groups(gold), LEVEL / 2))
        low, high = np.quantile([one for (one,) in self._resampled(gold, predicted)], [LEVEL / 2, 1 - LEVEL / 2])
        low, high = min(low, value - 3 * self.step(gold)), max(high, value + 3 * self.step(gold))
        return Estimate(value, max(float(low), 0.0), min(float(high), 1.0))

    def lead(self, gold: Codes, a: Codes, b: Codes) -> tuple[float, float]:
        """That of `a` over `b` on the first texts, which both have labelled, and its standard error."""
        texts = min(len(a), len(b))
        gold, a, b = gold[:texts], a[:texts], b[:texts]
        if self.name == "accuracy":
            variance = clusters.variance_of_mean((a == gold).astype(float) - (b == gold), self._groups(gold))
        else:
            variance = float(np.var([first - second for first, second in self._resampled(gold, a, b)]))
        return self.of(gold, a) - self.of(gold, b), math.sqrt(variance + self.step(gold) ** 2)

    def compare(self, gold: Codes, a: Codes, b: Codes) -> Difference:
        from scipy import special  # slow to import, and a dry run never needs it

        lead, error = self.lead(gold, a, b)
        freedom = clusters.freedom(len(gold), self._groups(gold))
        reach = float(special.stdtrit(freedom, 1 - LEVEL / 2)) * error
        p = 2 * float(special.stdtr(freedom, -abs(lead) / error))
        return Difference(lead, max(lead - reach, -1.0), min(lead + reach, 1.0), p, p)

    def beats_chance(self, gold: Codes, predicted: Codes) -> bool:
        """Against the same answers in any order. Guessing has a better F1 than always giving one label has."""
        chance, gold = np.random.default_rng(0), gold[: len(predicted)]
        if (groups := self._groups(gold)) is not None:  # only whole groups could be put in another order
            one_of_each = np.unique(groups, return_index=True)[1]
            gold, predicted = gold[one_of_each], predicted[one_of_each]
        score = self.of(gold, predicted)
        as_good = sum(self.of(gold, chance.permutation(predicted)) >= score for _ in range(_RESAMPLES // 5))
        return as_good < LEVEL / 2 * (_RESAMPLES // 5)

    def step(self, gold: Codes) -> float:
        """About what one text, with its group, can change. Even where every text agrees, one more might not."""
        held = self.sets.members(gold).sum(axis=0) if self.sets else np.bincount(gold, minlength=len(self.labels))
        size = clusters.usual_size(self._groups(gold))
        if self.label is not None:
            return size / max(2 * int(held[self.label]), 1)
        if self.name != "macro-f1" or not held.any():
            return size / len(gold)
        return size / min(len(gold), 2 * int(held[held > 0].min()) * int(np.count_nonzero(held)))

    def _groups(self, gold: Codes) -> Groups:
        return clusters.of_some(self.groups, slice(len(gold)))

    def _resampled(self, gold: Codes, *answers: Codes) -> Iterator[list[float]]:
        """Groups are drawn whole. Rows that stand alone and are alike are drawn as one kind, which is quicker."""
        groups = self._groups(gold)
        shared = np.full(len(gold), -1) if groups is None else np.where(np.bincount(groups)[groups] > 1, groups, -1)
        (group, kinds, *predicted), rows = np.unique(np.stack([shared, gold, *answers]), axis=1, return_counts=True)
        alone = group < 0
        unit = np.unique(np.where(alone, np.arange(len(group)) - len(group), group), return_inverse=True)[1]
        units = np.ones(unit.max() + 1, np.int_)
        units[unit[alone]] = rows[alone]
        chance, scorers = np.random.default_rng(0), [self._scorer(kinds, some) for some in predicted]
        for _ in range(_RESAMPLES):
            times = chance.multinomial(units.sum(), units / units.sum())[unit] * np.where(alone, 1, rows)
            yield [score(times) for score in scorers]


def wilson(share: float, texts: float) -> Estimate:
    from scipy import special

    spread = float(special.ndtri(LEVEL / 2)) ** 2 / texts
    reach = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + side * reach) / (1 + spread) for side in (-1, 1))
    return Estimate(share, max(low, 0.0), min(high, 1.0))


def score_fields(marks: Marks, labels: Sequence[str], sets: Codebook | None = None) -> dict[str, Any]:
    """Those of a `Score` that the answers give."""
    accuracy, macro_f1 = marks.accuracy, Metric("macro-f1", labels, sets=sets)
    f1_by_set = [
        macro_f1.of(marks.gold[answered], predicted[answered]) if answered.any() else 0.0
        for predicted, answered in zip(marks.predicted, marks.predicted >= FAILED, strict=True)
    ]
    return {
        "accuracy": accuracy,
        "mean": float(np.mean(accuracy)),
        "std": float(np.std(accuracy, ddof=1)) if len(accuracy) > 1 else 0.0,
        "macro_f1": float(np.mean(f1_by_set)),
        "micro_f1": Metric("micro-f1", labels, sets=sets).of(marks.gold, marks.predicted[0]) if sets else None,
        "texts": len(marks.gold),
        "answered": marks.answered.tolist(),
        "failed": marks.count(FAILED),
        "rejected": marks.count(REJECTED),
        "errors": marks.count(ERROR),
    }


def label_fields(marks: Marks, labels: Sequence[str], sets: Codebook | None = None) -> dict[str, Any]:
    """A result's `per_label` and `confusions`, over the answers of all its example sets."""
    from sklearn.metrics import precision_recall_fscore_support

    answered = marks.predicted >= FAILED
    gold, predicted = np.broadcast_to(marks.gold, answered.shape)[answered], marks.predicted[answered]
    if not len(gold):
        return {}
    held, given = (sets.members(one) if sets else one for one in (gold, predicted))
    precision, recall, *_ = precision_recall_fscore_support(held, given, labels=range(len(labels)), zero_division=0)
    texts = sets.members(marks.gold).sum(axis=0) if sets else np.bincount(marks.gold, minlength=len(labels))
    pairs, counts = np.unique(np.stack([gold, predicted])[:, gold != predicted], axis=1, return_counts=True)
    names = sets.names if sets else labels
    return {
        "per_label": {
            label: LabelScore(float(precision[at]), float(recall[at]), int(texts[at]))
            for at, label in enumerate(labels)
        },
        "confusions": [
            Confusion(names[pairs[0, at]], names[pairs[1, at]] if pairs[1, at] >= 0 else None, int(counts[at]))
            for at in np.argsort(-counts, kind="stable")
        ],
    }
