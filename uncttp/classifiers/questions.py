"""The prompts that a contest tries. Methods that can use the same replies share a question, and so its calls."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from uncttp.classifiers.labeller import Labeller
from uncttp.classifiers.methods import STACKS
from uncttp.classifiers.prompt import Asker, Prompt
from uncttp.classifiers.recipe import DEPTHS, Embedder, Recipe
from uncttp.classifiers.study import Question, Study
from uncttp.data.task import FEW_LABELS
from uncttp.evaluation.options import EvaluationOptions
from uncttp.selectors.baselines import at_random
from uncttp.selectors.embedding_models import own_prefix
from uncttp.selectors.method import Contender
from uncttp.selectors.pool import Pool, Selection
from uncttp.selectors.retrieval import Retrieval


@dataclass(frozen=True)
class Questions:
    study: Study
    methods: Collection[str]
    options: EvaluationOptions
    seed: int
    can: Collection[str]  # of the provider
    logprobs: bool  # whether an API may be asked for them
    has_model: bool = True
    rough: bool = False  # for a dry run

    def plain(self) -> list[Question]:
        """The prompt with no examples, which is also the probe's first."""
        methods = self._wanted("zero-shot", "calibrated", "hidden", *STACKS) if self.has_model else []
        for_state = {"hidden", *STACKS}.intersection(methods) if "states" in self.can else set()
        prompt = Prompt(probabilities=self._probabilities) if set(methods) - for_state else None
        return [self._question("zero-shot", methods, prompt, DEPTHS if for_state else ())] if methods else []

    def at_random(self) -> list[Question]:
        return self.random_sets(self._wanted("random", "calibrated"))

    def random_sets(self, methods: Sequence[str]) -> list[Question]:
        pool = Pool.grouped(self.study.candidates, self.study.prompter.labels)
        return self.fixed([Contender("random", at_random)], pool, methods)

    def fixed(self, contenders: Sequence[Contender], pool: Pool, methods: Sequence[str]) -> list[Question]:
        questions = []
        for contender in (one for one in contenders if one.selector and methods):
            for shots in dict.fromkeys(self.options.shots):
                sets = contender.sets(pool, shots, self.seed, self.options.seeds, steady=True)
                for number, selection in enumerate(sets, 1):
                    prompt = Prompt(list(selection.fixed), probabilities=self._probabilities)
                    question = self._question(f"{contender.name}/{number}", methods, prompt, selection=selection)
                    question.shots, question.category = shots, contender.category
                    questions.append(question)
        return questions

    def nearest(self, embedding_model: str | None) -> list[Question]:
        """Where a stack has no hidden state to read, the answer with neighbours may serve it best."""
        if "nearest" not in self.methods:
            return []
        methods = self._wanted("nearest") if "states" in self.can else self._wanted("nearest", *STACKS)
        # A saved recipe knows its embedding model again by this, even if no head reads the embeddings.
        embedder = Embedder.of(embedding_model, self.study.cache) if embedding_model and not self.rough else None
        prefix = own_prefix(embedding_model) if embedding_model else ""
        retrieval = Retrieval("nearest", self.options.neighbours, embedding_model, prefix=prefix)
        return [self._question("nearest", methods, Prompt(self.study.candidates, retrieval), embedder=embedder)]

    @property
    def _probabilities(self) -> Literal["choice", "logprobs"] | None:
        prompter = self.study.prompter
        if prompter.greedy.choices:
            return None
        if "logprobs" in self.can:
            return "logprobs" if self.logprobs else None
        alone = {*self.methods} <= {"calibrated"}  # other methods keep the answers that the user asked for
        return "choice" if alone and "choice" in self.can and len(prompter.labels) <= FEW_LABELS else None

    def _wanted(self, *methods: str) -> list[str]:
        return [method for method in methods if method in self.methods]

    def _question(
        self,
        name: str,
        methods: Sequence[str],
        prompt: Prompt | None,
        depths: tuple[int, ...] = (),
        selection: Selection | None = None,
        embedder: Embedder | None = None,
    ) -> Question:
        study = self.study
        retrieves = prompt and prompt.retrieval
        groups = {one.id: one.group for one in study.texts if one.group is not None} if retrieves else {}
        asker = Asker(prompt or Prompt(), study.prompter, study.cache, selection, rough=self.rough, groups=groups)
        recipe = Recipe(prompt=prompt, depths=depths, embedder=embedder)
        return Question(name, Labeller(recipe, asker), methods, selection or Selection())
