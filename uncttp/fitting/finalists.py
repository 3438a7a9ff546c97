"""Scoring the contest's outcome on the test texts, once. The winner is settled before any of them is read."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.classify.pipeline import Pipeline
from uncttp.classify.scorers import KERNEL
from uncttp.classify.scoring import Scored, example_fields
from uncttp.data.groups import FEWEST_NEW
from uncttp.data.label_sets import members
from uncttp.data.task import Instance
from uncttp.errors import InputError
from uncttp.fitting.contest import Contest
from uncttp.fitting.methods import majority
from uncttp.fitting.trials import Question, Trial
from uncttp.stats.clusters import groups_of, of_some
from uncttp.stats.cost import Cost
from uncttp.stats.findings import Findings
from uncttp.stats.marks import Marks
from uncttp.stats.metrics import Codes, Metric, label_fields, score_fields
from uncttp.stats.reliability import answered, reliability
from uncttp.stats.results import (
    MAJORITY,
    UNFAMILIAR,
    ZERO_SHOT,
    MethodResult,
    Reliability,
    Results,
    Unknown,
    ValidationResult,
)
from uncttp.stats.significance import corrected
from uncttp.threads import in_thread


class Finalists:
    """The trials that go on to the test, by the name that their results have."""

    def __init__(self, contest: Contest) -> None:
        self._contest, self._judge = contest, contest.data.judge
        self._methods, judge = {one.name: one for one in (majority.METHOD, *contest.methods)}, self._judge
        names = [one.name for one in contest.methods]
        eligible = [trial for trial in contest.trials if trial.method in names]
        if not eligible:
            raise InputError(" ".join(["None of these methods could be tried.", *contest.notes]))
        self.chosen = judge.winner(eligible)
        self.best = {name: judge.strongest(contest.of(name)) for name in self._methods if contest.of(name)}
        self.best[self.chosen.method] = self.chosen
        free = judge.winner([one for one in contest.trials if not one.asks]) if self.chosen.asks else self.chosen
        self.no_model = next((name for name, trial in self.best.items() if trial is free), free.contender)
        self.best[self.no_model] = free
        # What zero-shot's calls also serve is scored for nothing.
        plain = self.best[ZERO_SHOT].question if ZERO_SHOT in self.best else None
        self.tested = {
            name: one for name, one in self.best.items() if contest.named or not one.dropped or one.question is plain
        }

    async def on(self, texts: Sequence[Instance]) -> dict[str, Scored]:
        pipelines = await in_thread(lambda: [trial.pipeline() for trial in self.tested.values()])
        return dict(zip(self.tested, await self._contest.scoring.score("test", pipelines, texts), strict=True))

    def findings(
        self, found: Mapping[str, Scored], texts: Sequence[Instance], checking: Sequence[Instance], blank: Results
    ) -> Findings:
        """A promise in `blank` is put to the test too, on the `checking` ones among the texts."""
        data, own, pipeline = self._contest.data, found[self.chosen.method], self.chosen.pipeline()
        gold, predicted = data.codebook.of(texts), own.predicted
        right, checks = predicted == gold, np.isin([one.id for one in texts], [one.id for one in checking])
        promise = blank.promise
        if promise:
            promise = replace(promise, test=answered(own.vouched[checks], right[checks], promise.threshold))
        scored, marked = ~data.codebook.is_unknown(gold), own.novelty > UNFAMILIAR
        unknown = self._unknown(list(compress(texts, ~scored)), int(marked[~scored].sum()))
        scored[scored.copy()], notes = self._scored(list(compress(texts, scored)), gold[scored], predicted[scored])
        metric = dataclasses.replace(self._judge.metric, groups=of_some(groups_of(texts), scored))
        marks = {name: _one_set(one.predicted[scored], gold[scored], metric) for name, one in found.items()}
        methods = {name: self._result(name, marks[name], found[name].cost, metric) for name in found}
        results = replace(
            blank,
            chosen=self.chosen.method,
            metric=metric.name,
            threshold=pipeline.rule.threshold,
            no_model=self.no_model,
            beats_chance=metric.beats_chance(gold[scored], predicted[scored]),
            methods=self._compared(methods, marks, metric),
            validation=list(map(self._validation_result, self._contest.trials)),
            reliability=_reliability(own, right, scored, metric),
            promise=promise,
            unscored=[*blank.unscored, *(one.id for one in compress(texts, ~scored))],
            unknown=unknown,
            unfamiliar=None if blank.folds else float(marked[scored].mean()),
            cut=int(own.cut.sum()),
            unlabelled=len(data.unlabelled) if KERNEL in pipeline.scorers else 0,
            embedding_models=[one.model for one in pipeline.embedders],
            notes=[*blank.notes, *notes, *self._contest.notes],
        )
        sure = (None if math.isnan(one) else one for one in own.confidence[scored].tolist())
        trust = {methods[self.chosen.method].key: list(zip(sure, marked[scored].tolist(), strict=True))}
        return Findings(results, {methods[name].key: one for name, one in marks.items()}, data.codebook.names, trust)

    def _unknown(self, texts: Sequence[Instance], marked: int) -> Unknown | None:
        task = self._contest.data.context.prompter.task
        counts = Counter(label for one in texts for label in members(one.label or "", task) if label not in task.labels)
        return Unknown([label for label, _ in counts.most_common()], len(texts), marked) if texts else None

    def _scored(self, texts: Sequence[Instance], gold: Codes, predicted: Codes) -> tuple[NDArray[np.bool_], list[str]]:
        """Which texts count, and a note. Stock texts do only if they lower the score, as they may not come again."""
        new, metric = np.array([one.stock is None for one in texts]), self._judge.metric
        if new.all():
            return new, []
        example = Counter(one.text for one in compress(texts, ~new)).most_common(1)[0][0]
        rows = f"{(~new).sum():,} of the {len(texts):,} test rows hold stock texts, such as '{example[:60]}'."
        if new.sum() < FEWEST_NEW:
            return np.ones_like(new), [f"{rows} So the score, and any promise, are only for texts of those wordings."]
        with_them, without = metric.of(gold, predicted), metric.of(gold[new], predicted[new])
        if with_them < without:
            return np.ones_like(new), [f"{rows} They lower the score, which would be {without:.1%} without them."]
        return new, [f"{rows} They are left out of the score, which would be {with_them:.1%} with them."]

    def _result(self, name: str, marks: Marks, cost: Cost, metric: Metric) -> MethodResult:
        trial = self.tested[name]
        method = self._methods.get(trial.method)  # a stack may be scored only because a cascade is
        return MethodResult(
            method=name,
            description=method.description if method else "",
            retrieves=bool(method and method.retrieves),
            inputs=trial.inputs,
            **_fields(trial, marks, metric) | cost.fields,
            **label_fields(marks, metric.labels, metric.sets),
        )

    def _compared(
        self, methods: dict[str, MethodResult], marks: Mapping[str, Marks], metric: Metric
    ) -> list[MethodResult]:
        """Each with the yardsticks. The chosen method's comparisons were planned, and the others' are corrected."""
        chosen = self.chosen.method
        for field, other in {"vs_majority": MAJORITY, "vs_zero_shot": ZERO_SHOT, "vs_no_model": self.no_model}.items():
            rivals = {name: one for name, one in marks.items() if other in marks and name != other}
            gains = {n: metric.compare(m.gold, m.predicted[0], marks[other].predicted[0]) for n, m in rivals.items()}
            planned = {chosen: gains.pop(chosen)} if chosen in gains else {}
            for name, gain in (corrected(gains) | planned).items():
                methods[name] = replace(methods[name], **{field: gain})
        return list(methods.values())

    def _validation_result(self, trial: Trial) -> ValidationResult:
        """`vs_chosen` tells a model that adds nothing from one whose gain there were too few texts to show."""
        metric, gold = self._judge.metric, self._judge.gold[: len(trial.predicted)]
        is_a_rival = trial.asks and not self.chosen.asks
        return ValidationResult(
            method=next((name for name, best in self.best.items() if best is trial), trial.method),
            chosen=trial in self.best.values(),
            dropped=trial.dropped,
            vs_chosen=metric.compare(gold, trial.predicted, self.chosen.predicted) if is_a_rival else None,
            **_fields(trial, _one_set(trial.predicted, gold, metric), metric),
        )


def _reliability(
    own: Scored, right: NDArray[np.bool_], scored: NDArray[np.bool_], metric: Metric
) -> Reliability | None:
    """Unfamiliar texts have a confidence like any other, but no threshold answers them."""
    found, vouched = (reliability(one[scored], right[scored], metric.groups) for one in (own.confidence, own.vouched))
    return found and replace(found, cuts=vouched.cuts if vouched else [])


def _one_set(predicted: Codes, gold: Codes, metric: Metric) -> Marks:
    return Marks(predicted[None], gold, np.arange(1), metric.groups)


def _fields(trial: Trial, marks: Marks, metric: Metric) -> dict[str, Any]:
    question = trial.question or Question("", Pipeline())
    return {
        "shots": question.shots,
        "contender": trial.contender,
        "category": question.category,
        "score": metric.estimate(marks.gold, marks.predicted[0]),
        **trial.cost.fields,
        **score_fields(marks, metric.labels, metric.sets),
        **example_fields([question.pipeline.prompt], [0]),
    }
