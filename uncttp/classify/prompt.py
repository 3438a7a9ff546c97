"""The prompt that a pipeline asks the model with: with no examples, with fixed ones, or with a text's own."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from uncttp.classify.checks import insist
from uncttp.classify.retrieval import Retrieval
from uncttp.data.overlap import text_key
from uncttp.data.task import FEW_LABELS, Instance, Task
from uncttp.engine.request import Request
from uncttp.probing.candidate import Candidate
from uncttp.probing.prompts import Prompter

Probabilities = Literal["choice", "logprobs"] | None  # how they are got, if the run's answers have none

_key_of_example = lru_cache(maxsize=4096)(text_key)  # the same candidates are in many sets


class Prompt(Struct, frozen=True, omit_defaults=True):
    examples: Sequence[Candidate] = ()  # the fixed ones, or all that a `retrieval` chooses from
    retrieval: Retrieval | None = None
    probabilities: Probabilities = None
    # These two matter only while a set of examples is scored, and are not saved with it.
    spares: dict[str, Candidate] | None = None  # by label: each stands in for an example that is the text itself
    topped_up: int = 0  # how many of the examples are random, for lack of the wanted kind

    @property
    def fixed(self) -> Sequence[Candidate]:
        return () if self.retrieval else self.examples

    def check(self, task: Task) -> None:
        labels, fields = set(task.labels), set(task.fields)
        for example in self.examples:
            insist(example.label in labels, f"example {example.id} has a label that the task does not have")
            insist(set(example.fields or ()) == fields, f"example {example.id} does not have the task's columns")
        insist(self.examples or not self.retrieval, "it has no examples to retrieve")


class Case(Struct, frozen=True, gc=False):
    """A text with what was found out before it is asked about. That is slow, and so is kept off the event loop."""

    text: Instance
    found: tuple[int, ...] = ()  # the places of the examples that were retrieved for it
    settled: tuple[float, ...] = ()  # each label's probability, if a gate is sure of the text
    novelty: float | None = None  # as a gate found it
    kept: int | None = None  # characters, if the model is not to be shown them all

    @property
    def shown(self) -> Instance:
        text = self.text
        if self.kept is None:
            return text
        fields = text.fields and {name: part[: self.kept] for name, part in text.fields.items()}
        return replace(text, text=text.text[: self.kept], fields=fields)


class PromptWriter:
    def __init__(self, prompt: Prompt, prompter: Prompter) -> None:
        self._prompt, self._prompter = prompt, prompter
        self._shown = prompter.examples(one.instance for one in prompt.fixed)
        self._prefix = str(self._shown)
        self._keys = [] if prompt.spares is None else [_key_of_example(one.text) for one in prompt.fixed]

    def request(self, case: Case) -> Request:
        prompt = self._prompt
        request = self._retrieving(case, prompt.retrieval) if prompt.retrieval else self._fixed(case)
        if prompt.probabilities == "choice":
            return replace(request, decoding=replace(request.decoding, choices=tuple(sorted(self._prompter.labels))))
        if prompt.probabilities == "logprobs":
            return replace(request, decoding=replace(request.decoding, logprobs=True))
        return request

    def _fixed(self, case: Case) -> Request:
        shown, prompt = self._shown, self._prompt
        if self._keys and (own := text_key(case.text.text)) in self._keys:
            spares, keyed = prompt.spares or {}, zip(prompt.fixed, self._keys, strict=True)
            examples = [spares.get(one.label) if key == own else one for one, key in keyed]
            shown = self._prompter.examples(one.instance for one in examples if one)
        return self._prompter.plain(case.shown, shown, self._prefix)

    def _retrieving(self, case: Case, retrieval: Retrieval) -> Request:
        prompter, found = self._prompter, [self._prompt.examples[at] for at in case.found]
        if retrieval.per_label:
            found = random.Random(f"{retrieval.salt}{case.text.text}").sample(found, len(found))
        else:
            likely = {one.label for one in found}
            if len(likely) > 1 and len(prompter.labels) > FEW_LABELS:
                prompter = prompter.offering(likely)
            found = found[: retrieval.count][::-1]  # the nearest stands next to the text
        return prompter.plain(case.shown, prompter.examples(one.instance for one in found))
