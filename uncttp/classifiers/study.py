"""The training texts of a contest, and the entries that can be made from what is known about them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from uncttp.classifiers import cascade, stacking
from uncttp.classifiers.entries import Entry, Judge
from uncttp.classifiers.heads import Training
from uncttp.classifiers.labeller import Labeller, probability_of, troubles
from uncttp.classifiers.methods import READ_THE_MODEL, STACKS
from uncttp.classifiers.prompt import Asker, Case, Prompt
from uncttp.classifiers.recipe import DEPTHS, Embedder, Gate, Input, Linear, Recipe, Scores
from uncttp.classifiers.words import Words
from uncttp.data.groups import FEWEST_OF_A_STOCK_TEXT
from uncttp.data.overlap import text_key
from uncttp.data.sampling import Repeats, few_of, in_sample_order, without_floods
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine, Replies
from uncttp.engine.prices import Price
from uncttp.evaluation.clusters import groups_of
from uncttp.evaluation.cost import Cost
from uncttp.evaluation.marks import indices
from uncttp.evaluation.metrics import Metric
from uncttp.probing.prompts import Prompter
from uncttp.selectors.pool import Candidate, Selection

_MOST_CANDIDATES = 20_000  # that examples are drawn or retrieved from


@dataclass(eq=False)
class Question:
    """One way to put texts to the model, and the methods that are made from its replies."""

    name: str
    labeller: Labeller  # with nothing learnt
    methods: Sequence[str]
    selection: Selection = field(default_factory=Selection)
    shots: int = 0
    category: str | None = None
    cases: list[Case] = field(default_factory=list)  # the first of the training texts, as far as it has come


class Study:
    def __init__(
        self,
        rows: Sequence[Instance],
        prompter: Prompter,
        metric: str,
        seed: int,
        cache: Path,
        price: Price | None,
        *,
        every_text: bool = False,
    ) -> None:
        """The `rows` have been `grouped`. Without `every_text`, only a few copies of a stock text are kept."""
        repeats = in_sample_order(rows, seed)
        self.disputed = disputed_in(repeats)
        self.repeats = repeats = repeats if every_text else without_floods(repeats)  # the rows that hold each text
        self.texts = [some[0] for some in repeats]  # distinct, so that any first few are a fair sample
        self.groups = groups_of(self.texts)
        further = [(at, row) for at, some in enumerate(repeats) for row in few_of(some)[1:]]
        self._rows = self.texts + [row for _, row in further]
        self._repeated = np.array([at for at, _ in further], np.int_)
        self._gold = indices(self._rows, prompter.labels)
        self.candidates = candidates_of(repeats)
        self.prompter, self.cache, self.price = prompter, cache, price
        self.judge = Judge(Metric(metric, prompter.labels, self.groups), self._gold[: len(self.texts)])
        self.plain = Asker(Prompt(), prompter, cache)
        self.free: dict[Input, Training] = {}  # the heads that need no call
        self._readers = Recipe()

    def _head_on(self, kind: Input, features: Any, words: Words | None = None) -> Training:
        """`features` are those of all the rows."""
        return Training(kind, features, self._gold, len(self.prompter.labels), self._repeated, self.groups, words)

    def read_words(self) -> None:
        words, features = Words.learn([row.text for row in self._rows], len(self.prompter.labels))
        self._readers = replace(self._readers, words=words)
        self.free["tfidf"] = self._head_on("tfidf", features, words)

    def read_embeddings(self, model: str) -> None:
        embedder = Embedder.of(model, self.cache)
        features = embedder.encoder.embed([row.text for row in self._rows], self.cache)
        self._readers = replace(self._readers, embedder=embedder)
        self.free["embedding"] = self._head_on("embedding", features)

    def majority(self) -> Entry:
        counts = np.bincount(self._gold, minlength=len(self.prompter.labels))
        recipe = Recipe(bias=np.log(counts.clip(1) / counts.sum()).astype(np.float32))
        said = np.full(len(self.texts), recipe.bias.argmax(), np.int16)
        rate = np.full(len(said), counts.max() / counts.sum())
        return Entry("majority", "majority", (), said, rate, Cost(self.price), self.plain, lambda: recipe)

    def without_calls(self, method: str, kinds: Sequence[Input]) -> Entry:
        return self._learnt(method, "+".join(kinds), {kind: self.free[kind] for kind in kinds})[0]

    @cached_property
    def all_without_calls(self) -> Entry:
        return self.without_calls("stacked", list(self.free))

    def entries_of(self, question: Question, engine: Engine) -> list[Entry]:
        """One for each of its methods, on the texts that it has been asked about."""
        cases = question.cases
        replies = [found for _, found in engine.read(cases, question.labeller.requests, self.prompter.answer)]
        gold, labels = self._gold[: len(cases)], len(self.prompter.labels)
        has_state = bool(question.labeller.recipe.depths)

        @cache
        def training(kind: Input) -> tuple[Training, tuple[int, ...]]:
            """With the depths that it reads."""
            features = question.labeller.features(kind, cases, replies)
            if kind == "hidden" and features.shape[1]:
                return self._shallowest(features, engine.state_width())
            features = features if features.shape[1] else np.zeros((len(cases), 1))
            return Training(kind, features, gold, labels, groups=self.groups), DEPTHS if kind == "hidden" else ()

        def entry(method: str) -> Entry:
            kind: Input = "hidden" if has_state and method in ("hidden", *STACKS) else "answer"
            request = "state" if kind == "hidden" else "answer"
            own: list[Replies] = [{request: one[request]} for one in replies]
            asked = replace(question.labeller.recipe, **{"prompt": None} if kind == "hidden" else {"depths": ()})
            if method not in READ_THE_MODEL:
                said, odds = Labeller(asked, question.labeller.asker).own_answers(own)
                stated = probability_of(said, odds)
                made = Entry(method, question.name, (kind,), said, stated, Cost(self.price), self.plain, lambda: asked)
            else:
                own_head, depths = training(kind)
                heads = (self.free if method in STACKS else {}) | {kind: own_head}
                last = "hidden" if kind == "hidden" else question.name
                name = f"calibrated {last}" if method == "calibrated" else "+".join([*list(heads)[:-1], last])
                made, probabilities = self._learnt(method, name, heads, replace(asked, depths=depths))
                own = self._gated(made, probabilities, own) if method == "cascade" else own
            made.said = np.where(missing := troubles(own, self.prompter.answer), missing, made.said)
            for some in own:
                made.cost.count(some)
            made.asker, made.selection = question.labeller.asker, question.selection
            made.shots, made.category = question.shots, question.category
            return made

        return list(map(entry, question.methods))

    def _shallowest(self, states: Scores, width: int) -> tuple[Training, tuple[int, ...]]:
        """The head on the fewest depths that is about as good as one on all. The layers above them need not run."""
        gold, metric = self._gold[: len(states)], self.judge.metric
        if states.shape[1] < width * len(DEPTHS):  # some depth is not shown, and only the last is sure to be
            return Training("hidden", states[:, -width:], gold, len(metric.labels)), DEPTHS[-1:]

        @cache
        def tried(count: int) -> tuple[Training, float]:
            head = Training(
                "hidden",
                states[:, : states.shape[1] * count // len(DEPTHS)],
                gold,
                len(metric.labels),
                groups=self.groups,
            )
            return head, metric.of(gold, stacking.cross_validated([head.out_of_fold], gold, metric)[0])

        enough = tried(len(DEPTHS))[1] - cascade.TOLERANCE
        count = next(count for count in range(1, len(DEPTHS) + 1) if tried(count)[1] >= enough)
        return tried(count)[0], DEPTHS[:count]

    def _gated(self, stack: Entry, probabilities: Scores, replies: Sequence[Replies]) -> list[Replies]:
        """Put the heads that need no call before the `stack`. Returns the replies that it would still pay for."""
        first, recipe = self.all_without_calls, stack.recipe
        said, probability = first.said[: len(replies)], first.probability[: len(replies)]
        step = self.judge.metric.step(self._gold[: len(replies)])
        sure = cascade.sure_enough(said, probability, stack.said, probabilities, step)
        settled = probability >= sure
        stack.said = np.where(settled, said, stack.said)
        stack.probability = np.where(settled, probability, stack.probability)
        stack.allowance = cascade.TOLERANCE if settled.any() else 0.0
        stack.contender = f"{first.contender}, then {stack.contender.rpartition('+')[2]}"
        stack.recipe = lambda: replace(recipe(), gate=Gate(first.recipe(), sure))
        return [{} if is_settled else one for is_settled, one in zip(settled, replies, strict=True)]

    def _learnt(
        self, method: str, name: str, heads: Mapping[Input, Training], asked: Recipe | None = None
    ) -> tuple[Entry, Scores]:
        """With its held-out probabilities."""
        texts = min(len(head.out_of_fold) for head in heads.values())
        scores, gold = [head.out_of_fold[:texts] for head in heads.values()], self._gold[:texts]

        @cache
        def recipe() -> Recipe:
            blend = stacking.blend(scores, gold, self.judge.metric)
            weights = {kind: np.float32(weight) for kind, weight in zip(heads, blend.weights, strict=True)}
            scaled = {
                kind: Linear(weight * heads[kind].head.weights, weight * heads[kind].head.bias)
                for kind, weight in weights.items()
                if weight or kind not in self.free
            }
            words = self._readers.words if "tfidf" in scaled else None
            base = asked or Recipe()
            embedder = self._readers.embedder if "embedding" in scaled else base.embedder
            return replace(base, heads=scaled, bias=blend.bias, rule=blend.rule, words=words, embedder=embedder)

        said, probabilities = stacking.cross_validated(scores, gold, self.judge.metric)
        stated = probability_of(said, probabilities)
        return Entry(method, name, tuple(heads), said, stated, Cost(self.price), self.plain, recipe), probabilities


def candidates_of(texts: Sequence[Repeats]) -> list[Candidate]:
    """Those that examples come from: the first of the texts, and further rows only to give every label one."""
    kept, seen = [], set()
    for place, rows in enumerate(texts):
        for row in rows:
            if (place < _MOST_CANDIDATES and row is rows[0]) or row.label not in seen:
                seen.add(row.label)
                kept.append(Candidate(row.id, row.text, row.label or "", None, fields=row.fields))
    return kept


def disputed_in(texts: Sequence[Repeats]) -> dict[str, dict[str, float]]:
    """For `Recipe.disputed`."""
    found = {}
    for rows in texts:
        if len(rows) >= FEWEST_OF_A_STOCK_TEXT and len(counts := Counter(row.label or "" for row in rows)) > 1:
            found[text_key(rows[0].text).hex()] = {label: n / len(rows) for label, n in counts.items()}
    return found
