"""From the classifiers' answers to their scores, the check of a promise, and the verdict."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.data.groups import FEWEST_NEW
from uncttp.data.label_sets import members
from uncttp.data.task import Instance, Task
from uncttp.scoring.summary import LabelErrors, LabelRow, Outcome, PromiseCheck
from uncttp.stats.clusters import groups_of, of_some
from uncttp.stats.codebook import Codebook, Codes, Members
from uncttp.stats.error_rates import error_rate, p_of_more_errors
from uncttp.stats.metrics import Metric
from uncttp.stats.results import LEVEL, Difference, Estimate, Unknown
from uncttp.stats.significance import holm

Mask = NDArray[np.bool_]  # over the rows


@dataclass(frozen=True)
class Answers:
    """Those of one classifier, to every row."""

    predicted: Codes
    review: Mask
    unfamiliar: Mask


class Judge:
    """Invariant: with one classifier, the rows that count and the score are those of a fit's own test."""

    def __init__(self, task: Task, codebook: Codebook, metric: str, rows: Sequence[Instance], said: Sequence[Answers]):
        self._task, self._codebook, self._rows = task, codebook, rows
        self._gold, self._groups = codebook.of(rows), groups_of(rows)
        self._known, self._new = ~codebook.is_unknown(self._gold), np.array([row.stock is None for row in rows])
        self._metric = Metric(metric, task.labels, sets=codebook if codebook.has_sets else None)
        self.scored = self._known if self._stock_texts_count(said) else self._known & self._new
        self.stock = int((self._known & ~self.scored).sum())
        self._metric = dataclasses.replace(self._metric, groups=of_some(self._groups, self.scored))

    def _stock_texts_count(self, said: Sequence[Answers]) -> bool:
        """They may not come again, so they do only if they lower a score, or if little else is there."""
        every, new = self._known, self._known & self._new

        def score(one: Answers, rows: Mask) -> float:
            return self._metric.of(self._gold[rows], one.predicted[rows])

        return bool(new.sum() < FEWEST_NEW) or any(score(one, every) < score(one, new) for one in said)

    def score(self, one: Answers) -> Estimate:
        return self._metric.estimate(self._gold[self.scored], one.predicted[self.scored])

    def difference(self, one: Answers, other: Answers) -> Difference:
        return self._metric.compare(*(codes[self.scored] for codes in (self._gold, one.predicted, other.predicted)))

    def unknown(self, one: Answers) -> Unknown | None:
        rows, task = list(compress(self._rows, ~self._known)), self._task
        counts = Counter(label for row in rows for label in members(row.label or "", task) if label not in task.labels)
        labels = [label for label, _ in counts.most_common()]
        return Unknown(labels, len(rows), int(one.unfamiliar[~self._known].sum())) if rows else None

    def promise(self, one: Answers, max_error: float, certifying: Mask) -> PromiseCheck:
        """As in a fit, a row of an unknown label is an error if it is answered, and stock texts may only add errors."""
        wrong, rows = one.predicted != self._gold, ~certifying
        new, answered = rows & self._new, ~one.review
        if (new & answered).sum() >= FEWEST_NEW and wrong[new & answered].mean() > wrong[rows & answered].mean():
            rows = new
        kept = rows & answered
        check = PromiseCheck(
            verdict="undecided",
            max_error=max_error,
            texts=int(rows.sum()),
            answered=int(kept.sum()),
            wrong=int(wrong[kept].sum()),
            certifying=int(certifying.sum()),
        )
        if not kept.any():
            return check
        error = error_rate(wrong[kept], of_some(self._groups, kept))
        if error.low > max_error:
            return replace(check, error=error, verdict="broken")
        return replace(check, error=error, verdict="kept" if error.high <= max_error else "undecided")

    def labels(self, one: Answers, other: Answers | None) -> list[LabelRow]:
        """Those that a scored row has, the weakest first."""
        held, given = self._members(self._gold), self._members(one.predicted)
        found = list(map(LabelRow, self._task.labels, held.sum(axis=0).tolist(), _errors(held, given)))
        if other:
            before = self._members(other.predicted)
            compared = zip(found, _errors(held, before), self._clearly_worse(held, given, before), strict=True)
            found = [replace(row, against=then, clearly_worse=clear) for row, then, clear in compared]
        return sorted((row for row in found if row.texts), key=lambda row: row.errors.f1)

    def _members(self, codes: Codes) -> Members:
        return self._codebook.members(codes[self.scored])

    def _clearly_worse(self, held: Members, given: Members, before: Members) -> list[bool]:
        """Whether each label is missed more often, or wrongly given more often. Of many, some would be by chance."""
        p_values = [
            p_of_more_errors(rows & (now != has), rows & (then != has), self._metric.groups)
            for has, now, then in zip(held.T, given.T, before.T, strict=True)
            for rows in (has, ~has)
        ]
        return [bool(pair.min() < LEVEL) for pair in np.reshape(holm(p_values), (-1, 2))]


def _errors(held: Members, given: Members) -> list[LabelErrors]:
    counts = ((held & given).sum(axis=0), (held & ~given).sum(axis=0), (given & ~held).sum(axis=0))
    return [
        LabelErrors(2 * hits / max(2 * hits + missed + wrongly, 1), missed, wrongly)
        for hits, missed, wrongly in np.column_stack(counts).tolist()
    ]


def got_worse(labels: Sequence[LabelRow]) -> list[LabelRow]:
    falls = [(row.against.f1 - row.errors.f1, row) for row in labels if row.against]
    return [row for fall, row in sorted(falls, key=lambda pair: (not pair[1].clearly_worse, -pair[0])) if fall > 0]


def outcome_of(difference: Difference | None, max_loss: float | None, promise: PromiseCheck | None) -> Outcome:
    if difference:
        assert difference.low is not None and difference.high is not None
        if difference.high < 0 if max_loss is None else difference.low < -max_loss:
            return "worse"
    if promise and promise.verdict == "unchecked":  # it sends every text to review
        return "uncertified"
    return "broken" if promise and promise.verdict == "broken" else "passed"
