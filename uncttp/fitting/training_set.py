"""The training texts of a contest, the model's replies about them, and the trials that can be made of the two."""

import copy
import dataclasses
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from msgspec.structs import asdict

from uncttp.classify.embedding.models import SECOND
from uncttp.classify.features import Embedder, Features, Scores
from uncttp.classify.labeller import Labeller, probability_of
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.prompt import Probabilities
from uncttp.classify.scorers import Scorers
from uncttp.data.groups import FEWEST_OF_A_STOCK_TEXT
from uncttp.data.label_sets import members
from uncttp.data.overlap import text_key
from uncttp.data.sampling import Repeats, few_of, in_sample_order, without_floods
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.errors import InputError
from uncttp.fitting import blending, sets
from uncttp.fitting.heads import Learn, Training
from uncttp.fitting.trials import Judge, Question, Trial
from uncttp.probing.candidate import Candidate
from uncttp.probing.prompts import Prompter
from uncttp.selectors.method import Materials
from uncttp.stats.clusters import groups_of
from uncttp.stats.metrics import Codes, Metric
from uncttp.stats.results import Input

if TYPE_CHECKING:
    from uncttp.fitting.unlabelled import Neighbourhood

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOST_CANDIDATES = 20_000  # that examples are drawn or retrieved from
_MEANINGLESS = re.compile(r"(label|class)?[\W\d]*[a-z]?[\W\d]*|true|false|yes|no")  # as a label's name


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
        thrifty: bool = True,
        unlabelled: Sequence[str] = (),
    ) -> None:
        """The `rows` have been `grouped`. Without `every_text`, only a few copies of a stock text are kept."""
        self.given, self.labels = given, given.context.prompter.labels
        self.embedding_model, self.probabilities, self.unlabelled = embedding_model, probabilities, unlabelled
        self._metric, self._thrifty = metric, thrifty
        repeats = in_sample_order(rows, given.probing.seed)
        kept = repeats if every_text else without_floods(repeats)
        self.candidates = _candidates_of(kept)
        groups = {some[0].id: some[0].group for some in kept[:_MOST_CANDIDATES] if some[0].group is not None}
        self.context = dataclasses.replace(given.context, groups=groups)
        self.codebook = self.context.codebook
        self.disputed = {} if self.codebook.has_sets else _disputed_in(repeats)
        self._take(kept)

    def _take(self, repeats: list[Repeats]) -> None:
        super().__init__()
        self.repeats = repeats  # the rows that hold each text
        self.texts = [some[0] for some in repeats]  # distinct, so that any first few are a fair sample
        further = [(at, row) for at, some in enumerate(repeats) for row in few_of(some)[1:]]
        # A label that only held-out rows have stands for those that the file lacks, whose names are not known either.
        task, held = self.context.prompter.task, {row.label or "" for some in repeats for row in some}
        learnt = {label for one in held for label in members(one, task)}
        further += [(-1, row) for row in _names_as_texts(self.context.prompter) if row.label in learnt]
        self.rows = self.texts + [row for _, row in further]
        self._repeated = np.array([at for at, _ in further], np.int_)
        self.gold, self.groups = self.codebook.of(self.rows), groups_of(self.texts)
        metric = Metric(self._metric, self.labels, self.groups, self.codebook if self.codebook.has_sets else None)
        self.judge = Judge(metric, self.gold[: len(self.texts)], self._thrifty)

    def without(self, ids: Container[int]) -> "TrainingSet":
        """With the other texts in the same order, and the same prompts."""
        rest = copy.copy(self)
        rest._take([kept for some in self.repeats if (kept := [row for row in some if row.id not in ids])])
        return rest

    @cached_property
    def embedder(self) -> Embedder | None:
        return Embedder.of(self.embedding_model, self.context.cache) if self.embedding_model else None

    @cached_property
    def second_embedder(self) -> Embedder | None:
        try:
            return Embedder.of(SECOND, self.context.cache) if self.given.second_embedding else None
        except InputError as error:
            log.warning("The second embedding model is left out. %s", error)
            return None

    @cached_property
    def neighbourhood(self) -> "Neighbourhood | None":
        """Of the unlabelled texts."""
        if not (self.embedder and self.unlabelled):
            return None
        from uncttp.fitting.unlabelled import Neighbourhood  # scipy is slow to import

        return Neighbourhood(self.embedder.vectors(self.unlabelled, self.context.cache))

    def training(
        self, reads: Input, learn: Learn, features: Any, source: Features, *, takes_sets: bool = False
    ) -> Training:
        """`features` are those of all the `rows`."""
        learn = learn if takes_sets else self.for_its_labels(learn)
        return Training(reads, learn, features, self.gold, len(self.labels), self.groups, self._repeated, source)

    def for_its_labels(self, learn: Learn) -> Learn:
        return sets.for_each_label(learn, self.codebook) if self.codebook.has_sets else learn

    def held_out(self, trainings: Collection[Training]) -> blending.HeldOut:
        """Of a blend, for the texts that all its scorers have."""
        return blending.cross_validated(*self._out_of_fold(trainings), self.judge.metric)

    def blended(self, contender: str, trainings: Mapping[str, Training]) -> Trial:
        """Of scorers, by their names."""

        @cache
        def pipeline() -> Pipeline:
            blend = blending.blend(*self._out_of_fold(trainings.values()), self.judge.metric)
            scorers, sources = Scorers(), dict[str, Any]()
            for (name, one), weight in zip(trainings.items(), blend.weights, strict=True):
                scorers[name] = one.scorer.times(weight)
                sources |= {part: value for part, value in asdict(one.source).items() if value}
            return Pipeline(scorers=scorers, bias=blend.bias, rule=blend.rule, sets=blend.sets, **sources)

        predicted, _, confidence = self.held_out(trainings.values())
        inputs = tuple(dict.fromkeys(one.reads for one in trainings.values()))
        return Trial(contender, inputs, predicted, confidence, pipeline)

    def _out_of_fold(self, trainings: Collection[Training]) -> tuple[list[Scores], Codes]:
        texts = min(len(one.out_of_fold) for one in trainings)
        return [one.out_of_fold[:texts] for one in trainings], self.gold[:texts]


class Asked(_Sharing):
    """The replies to one question, about the first of the training texts. It reads the cache."""

    def __init__(self, data: TrainingSet, question: Question, texts: int, engine: Engine) -> None:
        super().__init__()
        self.data, self.question, self.engine = data, question, engine
        self._labeller = labeller = Labeller(question.pipeline, data.context)
        self._cases, self.replies = labeller.read(engine, labeller.cases(data.texts[:texts]))
        self.gold = data.gold[:texts]

    def features(self, kind: Input) -> Scores:
        found: Scores = self.question.pipeline.read(kind, self.data.context, self._cases, self.replies)
        return found

    def training(self, reads: Input, learn: Learn, features: Any, source: Features) -> Training:
        learn = self.data.for_its_labels(learn)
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


def _names_as_texts(prompter: Prompter) -> list[Instance]:
    """A label's name and its description count as one text of it each."""
    spelt = {label: re.sub(r"_+|(?<=[a-z])(?=[A-Z])", " ", label).strip() for label in prompter.labels}
    named = [(label, name) for label, name in spelt.items() if not _MEANINGLESS.fullmatch(name.lower())]
    return [Instance(-1, text, label) for label, text in (*named, *prompter.meanings.items()) if text.strip()]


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
