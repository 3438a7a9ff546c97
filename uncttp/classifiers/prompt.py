"""The prompt of a classifier that asks the model: with no examples, with fixed ones, or with a text's neighbours."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from uncttp.data.overlap import text_key
from uncttp.data.task import FEW_LABELS, Instance
from uncttp.engine.request import Request
from uncttp.probing.prompts import Prompter
from uncttp.selectors.encoder import Encoder
from uncttp.selectors.pool import Candidate, Pool, Selection
from uncttp.selectors.retrieval import Retrieval, at_random, best_of_each_label, shuffled, top, worth_indexing
from uncttp.selectors.similarity import stored_similarities

LIKELY_LABELS = 5
_SEARCHED = 200  # neighbours, for those labels
_CHUNK = 128  # texts whose similarities are held at once


class Prompt(Struct, frozen=True, omit_defaults=True):
    examples: Sequence[Candidate] = ()  # the fixed ones, or all that a `retrieval` chooses from
    retrieval: Retrieval | None = None
    probabilities: Literal["choice", "logprobs"] | None = None  # how they are got, if the run's answers have none


class Case(Struct, frozen=True, gc=False):
    """A text with what was retrieved for it. Retrieval is slow, and so is kept off the event loop."""

    text: Instance
    found: tuple[int, ...] = ()  # its examples, and then candidates that only add a likely label
    settled: tuple[float, ...] = ()  # each label's probability, if a cascade's first stage is sure of the text


class Asker:
    def __init__(
        self,
        prompt: Prompt,
        prompter: Prompter,
        cache: Path,
        fixed: Selection | None = None,
        *,
        rough: bool = False,
        groups: Mapping[int, Hashable] | None = None,
    ) -> None:
        """With `fixed`, the selection that the examples come from, no text is shown as its own example.

        A `rough` one, for a dry run, retrieves at random unless its prompts may be cached. `groups` has those of the
        training texts by their ids, so that a text is not shown its own near copies while the prompt is validated.
        """
        self._groups = groups or {}
        self.prompt, self.prompter, self._cache, self._rough = prompt, prompter, cache, rough
        self._fairly = fixed and fixed.asking(prompter)
        self._shown = prompter.examples(() if prompt.retrieval else (one.instance for one in prompt.examples))
        self._prefix = str(self._shown)

    def cases(self, texts: Sequence[Instance]) -> list[Case]:
        if not self.prompt.retrieval:
            return list(map(Case, texts))
        return [
            Case(text, self._retrieved(self.prompt.retrieval, text, scores))
            for start in range(0, len(texts), _CHUNK)
            for some in [texts[start : start + _CHUNK]]
            for text, scores in zip(some, self._relevance([one.text for one in some]), strict=True)
        ]

    def request(self, case: Case) -> Request:
        prompter, retrieval = self.prompter, self.prompt.retrieval
        if retrieval:
            found = [self.prompt.examples[at] for at in case.found]
            if retrieval.method != "nearest":
                found = shuffled(found, retrieval.salt, case.text.text)
            else:
                likely = {one.label for one in found}
                prompter = (
                    prompter.offering(likely) if len(likely) > 1 and len(prompter.labels) > FEW_LABELS else prompter
                )
                found = found[: retrieval.count][::-1]  # the nearest stands next to the text
            request = prompter.plain(case.text, prompter.examples(one.instance for one in found))
        elif self._fairly:
            request = self._fairly(case.text)["answer"]
        else:
            request = prompter.plain(case.text, self._shown, self._prefix)
        if self.prompt.probabilities == "choice":
            return replace(request, decoding=replace(request.decoding, choices=tuple(sorted(prompter.labels))))
        if self.prompt.probabilities == "logprobs":
            return replace(request, decoding=replace(request.decoding, logprobs=True))
        return request

    def _retrieved(self, retrieval: Retrieval, text: Instance, scores: Any) -> tuple[int, ...]:
        if retrieval.method != "nearest":
            return tuple(best_of_each_label(self._pool, scores, text.text, retrieval.count))
        own, labels, found = self._places.get(text_key(text.text)), set[str](), list[int]()
        if text.group is not None and self._members:
            scores = np.array(scores)
            scores[self._members.get(text.group, [])] = -np.inf
        for at in top(scores, retrieval.count + _SEARCHED):
            label = self.prompt.examples[at].label
            if at != own and (len(found) < retrieval.count or (label not in labels and len(labels) < LIKELY_LABELS)):
                found.append(at)
                labels.add(label)
        return tuple(found)

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {text_key(one.text): at for at, one in enumerate(self.prompt.examples)}

    @cached_property
    def _members(self) -> dict[Hashable, list[int]]:
        """The places of each group's examples."""
        found = defaultdict(list)
        for at, one in enumerate(self.prompt.examples):
            if one.id in self._groups:
                found[self._groups[one.id]].append(at)
        return found

    @cached_property
    def _pool(self) -> Pool:
        return Pool.grouped(self.prompt.examples, self.prompter.labels)

    @cached_property
    def _relevance(self) -> Callable[[Sequence[str]], Any]:
        """From texts to a row of scores for each, with one for every candidate."""
        assert self.prompt.retrieval
        candidates, model = [one.text for one in self.prompt.examples], self.prompt.retrieval.embedding_model

        def stand_in(texts: Sequence[str]) -> Any:
            return [at_random(text, len(candidates)) for text in texts]

        if model:
            encoder = Encoder(model, self.prompt.retrieval.prefix)
            if self._rough:
                return stored_similarities(candidates, encoder, self._cache) or stand_in
            vectors = encoder.embed(candidates, self._cache)
            return lambda texts: [vectors @ one for one in encoder.embed(texts, self._cache)]
        if not worth_indexing(candidates, self._cache, rough=self._rough):
            return stand_in
        if self.prompt.retrieval.method == "bm25":
            from uncttp.selectors.bm25 import bm25_scores

            scores = bm25_scores(candidates)
            return lambda texts: list(map(scores, texts))
        from uncttp.classifiers.words import Words

        words, matrix = Words.learn(candidates, labels=1)
        by_column = matrix.T.tocsr()
        return lambda texts: np.asarray((words.of(texts) @ by_column).toarray())
