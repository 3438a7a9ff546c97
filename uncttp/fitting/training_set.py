"""The training texts of a contest, the model's replies about them, and the trials that can be made of the two."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Self, TypeVar

import numpy as np
from msgspec.structs import asdict

from uncttp.classify.features import Embedder, Features, Scores
from uncttp.classify.labeller import Labeller, probability_of
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Probabilities
from uncttp.classify.scorers import Scorers
from uncttp.data.groups import FEWEST_OF_A_STOCK_TEXT
from uncttp.data.overlap import text_key
from uncttp.data.sampling import Repeats, few_of, in_sample_order, without_floods
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.fitting import blending
from uncttp.fitting.heads import Learn, Training
from uncttp.fitting.trials import Judge, Question, Trial
from uncttp.probing.candidate import Candidate
from uncttp.selectors.method import Materials
from uncttp.stats.clusters import groups_of
from uncttp.stats.marks import indices
from uncttp.stats.metrics import Codes, Metric
from uncttp.stats.results import Input

T = TypeVar("T")

_MOST_CANDIDATES = 20_000  # that examples are drawn or retrieved from


class _Sharing:
    def __init__(self) -> None:
        self._made: dict[object, Any] = {}

    def shared(self, make: Callable[[Self], T]) -> T:
        """What several methods need, such as a head, is made once."""
        if make not in self._made:
            self._made[make] = make(self)
        made: T = self._made[make]
        return made


class TrainingSet(_Sharing):
    def __init__(
        self,
        rows: Sequence[Instance],
        given: Materials,
        metric: str,
        embedding_model: str | None,
        probabilities: Probabilities,
        *,
        every_text: bool = False,
    ) -> None:
        """The `rows` have been `grouped`. Without `every_text`, only a few copies of a stock text are kept."""
        super().__init__()
        self.given, self.labels = given, given.context.prompter.labels
        self.embedding_model, self.probabilities = embedding_model, probabilities
        repeats = in_sample_order(rows, given.probing.seed)
        self.disputed = _disputed_in(repeats)
        self.repeats = repeats = repeats if every_text else without_floods(repeats)  # the rows that hold each text
        self.texts = [some[0] for some in repeats]  # distinct, so that any first few are a fair sample
        further = [(at, row) for at, some in enumerate(repeats) for row in few_of(some)[1:]]
        self.rows = self.texts + [row for _, row in further]
        self._repeated = np.array([at for at, _ in further], np.int_)
        self.gold, self.groups = indices(self.rows, self.labels), groups_of(self.texts)
        self.judge = Judge(Metric(metric, self.labels, self.groups), self.gold[: len(self.texts)])
        self.candidates = _candidates_of(repeats)
        groups = {one.id: one.group for one in self.texts[:_MOST_CANDIDATES] if one.group is not None}
        self.context = dataclasses.replace(given.context, groups=groups)

    @cached_property
    def embedder(self) -> Embedder | None:
        return Embedder.of(self.embedding_model, self.context.cache) if self.embedding_model else None

    def training(self, reads: Input, learn: Learn, features: Any, source: Features) -> Training:
        """`features` are those of all the `rows`."""
        return Training(reads, learn, features, self.gold, len(self.labels), self.groups, self._repeated, source)

    def held_out(self, trainings: Collection[Training]) -> tuple[Codes, Scores]:
        """The labels and probabilities of a blend, for the texts that all its scorers have."""
        return blending.cross_validated(*self._out_of_fold(trainings), self.judge.metric)

    def blended(self, contender: str, trainings: Mapping[str, Training]) -> Trial:
        """Of scorers, by their names. One that needs no call, and gets no weight, is left out of the pipeline."""

        @cache
        def pipeline() -> Pipeline:
            blend = blending.blend(*self._out_of_fold(trainings.values()), self.judge.metric)
            scorers, sources = Scorers(), dict[str, Any]()
            for (name, one), weight in zip(trainings.items(), blend.weights, strict=True):
                if np.float32(weight) or one.source.asks:
                    scorers[name] = one.scorer.times(weight)
                    sources |= {part: value for part, value in asdict(one.source).items() if value}
            return Pipeline(scorers=scorers, bias=blend.bias, rule=blend.rule, **sources)

        predicted, probabilities = self.held_out(trainings.values())
        inputs = tuple(one.reads for one in trainings.values())
        return Trial(contender, inputs, predicted, probability_of(predicted, probabilities), pipeline)

    def _out_of_fold(self, trainings: Collection[Training]) -> tuple[list[Scores], Codes]:
        texts = min(len(one.out_of_fold) for one in trainings)
        return [one.out_of_fold[:texts] for one in trainings], self.gold[:texts]


class Asked(_Sharing):
    """The replies to one question, about the first of the training texts. It reads the cache."""

    def __init__(self, data: TrainingSet, question: Question, texts: int, engine: Engine) -> None:
        super().__init__()
        self.data, self.question, self.engine = data, question, engine
        self._labeller = labeller = Labeller(question.pipeline, data.context)
        self._cases, self.gold = labeller.cases(data.texts[:texts]), data.gold[:texts]
        self.replies = [found for _, found in engine.read(self._cases, labeller.requests, labeller.prompter.answer)]

    def features(self, kind: Input) -> Scores:
        found: Scores = self.question.pipeline.read(kind, self.data.context, self._cases, self.replies)
        return found

    def training(self, reads: Input, learn: Learn, features: Any, source: Features) -> Training:
        return Training(reads, learn, features, self.gold, len(self.data.labels), self.data.groups, source=source)

    @property
    def answering(self) -> Pipeline:
        """The one that gives the model's answer. If it retrieves by embeddings, it knows their model again."""
        prompt = self.question.pipeline.prompt
        embeds = prompt and prompt.retrieval and prompt.retrieval.embedding_model
        return Pipeline(prompt=prompt, embedder=self.data.embedder if embeds else None)

    def own_answers(self) -> Trial:
        """With nothing learnt."""
        predicted, odds = self._labeller.own_answers(self.replies)
        pipeline = self.answering
        return Trial(self.question.name, (Input.ANSWER,), predicted, probability_of(predicted, odds), lambda: pipeline)


def _candidates_of(texts: Sequence[Repeats]) -> list[Candidate]:
    """Those that examples come from: the first of the texts, and further rows only to give every label one."""
    kept, seen = [], set()
    for place, rows in enumerate(texts):
        for row in rows:
            if (place < _MOST_CANDIDATES and row is rows[0]) or row.label not in seen:
                seen.add(row.label)
                kept.append(Candidate.uncategorised(row))
    return kept


def _disputed_in(texts: Sequence[Repeats]) -> dict[str, dict[str, float]]:
    """For `Pipeline.disputed`."""
    found = {}
    for rows in texts:
        if len(rows) >= FEWEST_OF_A_STOCK_TEXT and len(counts := Counter(row.label or "" for row in rows)) > 1:
            found[text_key(rows[0].text).hex()] = {label: n / len(rows) for label, n in counts.items()}
    return found
