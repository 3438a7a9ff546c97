"""From texts, and the model's replies about them, to the features that scorers read."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from uncttp.classify.checks import check_array, insist
from uncttp.classify.context import Context
from uncttp.classify.embedding.encoder import SAMPLE_TEXT, Encoder
from uncttp.classify.embedding.models import BUILT_IN
from uncttp.classify.embedding.passages import Passages, split
from uncttp.classify.prompt import Case, Prompt
from uncttp.classify.words import Words
from uncttp.classify.words.hashing import BUCKETS
from uncttp.data.task import Task
from uncttp.engine.engine import Replies
from uncttp.engine.request import Reply
from uncttp.errors import InputError
from uncttp.messages import option
from uncttp.probing.probabilities import Chances
from uncttp.probing.prompts import Prompter
from uncttp.stats.results import Input

Scores = NDArray[np.float32]  # texts by labels
Shares = NDArray[np.float64]  # one for each text

DEPTHS = (50, 75, 100)  # percent of the layers: which of them tells most differs by task, and is seldom the last
REQUESTS = {Input.ANSWER: "answer", Input.STATE: "state"}  # the names of those that the inputs come from


class Embedder(Struct, frozen=True, omit_defaults=True, dict=True):
    model: str
    sample: np.ndarray  # its vector for one sentence, by which the model is known again
    prefix: str = ""  # that goes before every text
    whole: bool = False  # whether a long text is read by its passages, and not only as far as the model reads

    @classmethod
    def of(cls, model: str, cache: Path) -> "Embedder":
        encoder = Encoder(model)
        return cls(model, encoder.embed([SAMPLE_TEXT], cache)[0], encoder.prefix, whole=True)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.model, self.prefix)

    def passages(self, texts: Sequence[str], cache: Path | None, *, quietly: bool = False) -> Passages:
        embed = partial(self.encoder.embed, cache_folder=cache, quietly=quietly) if cache else self.encoder.encode
        return Passages.of([split(text) if self.whole else [text] for text in texts], embed)

    def vectors(self, texts: Sequence[str], cache: Path | None, *, quietly: bool = False) -> Scores:
        return self.passages(texts, cache, quietly=quietly).pooled()

    def check(self) -> None:
        found = self.encoder.encode([SAMPLE_TEXT])[0]
        if found.shape != self.sample.shape or found @ self.sample < 0.99:
            raise InputError(
                f"{self.model} is not the embedding model that this classifier was fitted on. Name that one with "
                f"{option('embedding_model')}, or fit again."
            )


class Features(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where each input comes from."""

    words: Words | None = None
    embedder: Embedder | None = None
    second: Embedder | None = None
    depths: tuple[int, ...] = ()  # of the hidden state: the first few of DEPTHS, or the last alone
    prompt: Prompt | None = None

    @property
    def asks(self) -> bool:
        return bool(self.prompt or self.depths)

    @property
    def embedders(self) -> list[Embedder]:
        return [one for one in (self.embedder, self.second) if one]

    def read(self, kind: Input, context: Context, cases: Sequence[Case], replies: Sequence[Replies]) -> Any:
        """A row for each case. A state may have more depths than were asked for."""
        written = [case.text.text for case in cases]
        if kind is Input.WORDS and self.words:
            return self.words.of(written)
        if kind in (Input.EMBEDDING, Input.PASSAGES) and self.embedder:
            passages = self.embedder.passages(written, None if context.serving else context.cache)
            return passages.pooled() if kind is Input.EMBEDDING else passages
        if kind is Input.SECOND and self.second:
            return self.second.vectors(written, None if context.serving else context.cache)
        own = [one[REQUESTS[kind]][0] for one in replies]
        return _states(own) if kind is Input.STATE else answer_features(own, context.prompter)

    def widths(self, task: Task) -> dict[Input, int | None]:
        """Of each input that there is, once it is checked. That of a state is known only when the model gives one."""
        widths: dict[Input, int | None] = {}
        if words := self.words:
            check_array("the columns of the words", words.columns, None, kind="i")
            in_order = (np.diff(words.columns, prepend=-1, append=2 * BUCKETS) > 0).all()
            insist(in_order, "the columns of the words are out of order")
            check_array("the weights of the words", words.idf, len(words.columns))
            widths[Input.WORDS] = len(words.columns)
        if self.embedder:
            check_array("the embedding model's sample", self.embedder.sample, None)
            widths[Input.EMBEDDING] = widths[Input.PASSAGES] = len(self.embedder.sample)
        if self.second:
            insist(self.second.model in BUILT_IN, "its second embedding model is none of the defaults")
            check_array("the second embedding model's sample", self.second.sample, None)
            widths[Input.SECOND] = len(self.second.sample)
        if self.depths:
            insist(self.depths in (DEPTHS[: len(self.depths)], DEPTHS[-1:]), "its depths are not those of any fit")
            widths[Input.STATE] = None
        if self.prompt:
            self.prompt.check(task)
            widths[Input.ANSWER] = len(task.labels)
        return widths


def _states(replies: Sequence[Reply]) -> Scores:
    """A text with no state gets that of another, and its label is not used. With none at all, there is no column."""
    stand_in = next((reply.state for reply in replies if reply.state), b"")
    return np.array([np.frombuffer(reply.state or stand_in, "<f2") for reply in replies], np.float32)


def answer_features(replies: Sequence[Reply], prompter: Prompter) -> Scores:
    """Each label's log-probability, less their mean. A bare answer counts as fairly sure, and no answer as even."""
    chances = Chances(prompter.labels, 1.0, held=bool(prompter.greedy.choices))
    rows = []
    for reply in replies:
        known = reply.probabilities or chances.of(reply)
        shares, floor = (known, 1e-6) if known else ({prompter.answer(reply) or "": 1.0}, 0.05)
        rows.append([shares.get(label, 0.0) + floor for label in prompter.labels])
    logs = np.log(np.array(rows, np.float32))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True), np.float32)
