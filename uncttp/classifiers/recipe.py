"""A classifier as plain data, and the labelling of texts with it. Testing and predicting take this one path."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray
from scipy import special

from uncttp.classifiers.prompt import Asker, Case, Prompt
from uncttp.classifiers.words import Words
from uncttp.data.task import Instance
from uncttp.engine.engine import Replies, Requests, trouble
from uncttp.engine.request import Decoding, Reply, Request
from uncttp.errors import InputError
from uncttp.evaluation.marks import ERROR, FAILED, REJECTED
from uncttp.evaluation.metrics import Codes
from uncttp.probing.probabilities import Chances
from uncttp.probing.prompts import Prompter
from uncttp.selectors.similarity import embed, encode

Input = Literal["tfidf", "embedding", "hidden", "answer"]  # what a head reads
Scores = NDArray[np.float32]  # texts by labels

_SAMPLE_TEXT = "The same model gives this sentence the same vector."


class Linear(Struct, frozen=True):
    weights: np.ndarray  # features by labels
    bias: np.ndarray

    def scores(self, features: Any) -> Scores:
        if features.shape[1] != len(self.weights):
            raise InputError("This model's features are not those that the classifier was fitted on. Fit it again.")
        return np.asarray(features @ self.weights + self.bias, np.float32)


class Rule(Struct, frozen=True, omit_defaults=True):
    """From probabilities to a label: the likeliest, unless the metric is better served otherwise."""

    label: int | None = None  # it is given from the `threshold` up, and never below
    threshold: float | None = None
    boosts: list[float] | None = None  # each label's probability is multiplied by its own first

    def decide(self, probabilities: Scores) -> Codes:
        merits = probabilities * np.array(self.boosts or 1.0)
        if self.label is not None:
            merits[:, self.label] = np.where(probabilities[:, self.label] >= (self.threshold or 0), np.inf, -1)
        return np.asarray(merits.argmax(axis=1), np.int16)


class Embedder(Struct, frozen=True):
    model: str
    sample: np.ndarray  # its vector for one sentence, by which the model is known again

    @classmethod
    def of(cls, model: str, cache: Path) -> "Embedder":
        return cls(model, embed([_SAMPLE_TEXT], model, cache)[0])

    def check(self) -> None:
        found = encode([_SAMPLE_TEXT], self.model)[0]
        if found.shape != self.sample.shape or found @ self.sample < 0.99:
            raise InputError(f"{self.model} is no longer the embedding model that this classifier was fitted on.")


class Recipe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A label's logit is its `bias` plus its score from each head. With no bias, the model's own answer stands."""

    heads: dict[Input, Linear] = field(default_factory=dict)
    bias: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    rule: Rule = Rule()
    words: Words | None = None
    embedder: Embedder | None = None
    depths: tuple[int, ...] = ()  # of the hidden state, in percent of the model's layers
    prompt: Prompt | None = None

    @property
    def asks(self) -> bool:
        return bool(self.prompt or self.depths)

    @property
    def is_learnt(self) -> bool:
        return bool(len(self.bias))


class Labelled(NamedTuple):
    said: Codes  # with the codes of `Marks` where there is no label
    probabilities: Scores  # NaN there


class Labeller:
    def __init__(self, recipe: Recipe, asker: Asker, embeddings: Path | None = None) -> None:
        """`asker` has the recipe's prompt, or the plain one. `embeddings` is a cache folder to keep them in."""
        self.recipe, self.asker, self._embeddings = recipe, asker, embeddings
        self._state = Decoding(max_tokens=1, depths=recipe.depths)

    def requests(self, case: Case) -> Requests:
        """Side by side, a local model takes both from one pass."""
        requests = {"answer": self.asker.request(case)} if self.recipe.prompt else {}
        if self.recipe.depths:
            requests["state"] = Request(self.asker.prompter.plain(case.text).messages, self._state)
        return requests

    def label(self, texts: Sequence[Instance], replies: Sequence[Replies]) -> Labelled:
        recipe, prompter = self.recipe, self.asker.prompter
        missing = troubles(replies)
        if recipe.is_learnt and not missing.all():
            logits = np.tile(recipe.bias, (len(texts), 1))
            for kind, head in recipe.heads.items():
                logits += head.scores(self.features(kind, texts, replies))
            probabilities = np.asarray(special.softmax(logits, axis=1), np.float32)
            said = recipe.rule.decide(probabilities)
        else:
            index = {label: at for at, label in enumerate(prompter.labels)}
            answers = (prompter.answer(one["answer"][0]) if "answer" in one else None for one in replies)
            said = np.array([index.get(answer or "", FAILED) for answer in answers], np.int16)
            probabilities = (said[:, None] == np.arange(len(index))).astype(np.float32)
        said = np.where(missing, missing, said)
        probabilities[said < 0] = np.nan
        return Labelled(said, probabilities)

    def features(self, kind: Input, texts: Sequence[Instance], replies: Sequence[Replies]) -> Any:
        recipe, written = self.recipe, [one.text for one in texts]
        if kind == "tfidf" and recipe.words:
            return recipe.words.of(written)
        if kind == "embedding" and recipe.embedder:
            model = recipe.embedder.model
            return embed(written, model, self._embeddings) if self._embeddings else encode(written, model)
        if kind == "hidden":
            return _states([one["state"][0] for one in replies])
        return _answers([one["answer"][0] for one in replies], self.asker.prompter)


def troubles(replies: Sequence[Replies]) -> Codes:
    """For each text, REJECTED, ERROR or 0."""
    return np.array([REJECTED if why else ERROR if error else 0 for why, error in map(trouble, replies)], np.int16)


def _states(replies: Sequence[Reply]) -> Scores:
    """A text with no state gets that of another, and its label is not used. With none at all, there is no column."""
    stand_in = next((reply.state for reply in replies if reply.state), b"")
    return np.array([np.frombuffer(reply.state or stand_in, "<f2") for reply in replies], np.float32)


def _answers(replies: Sequence[Reply], prompter: Prompter) -> Scores:
    """Each label's log-probability, less their mean. A bare answer counts as fairly sure, and no answer as even."""
    chances = Chances(prompter.labels, 1.0, held=bool(prompter.greedy.choices))
    rows = []
    for reply in replies:
        known = reply.probabilities or chances.of(reply)
        shares, floor = (known, 1e-6) if known else ({prompter.answer(reply) or "": 1.0}, 0.05)
        rows.append([shares.get(label, 0.0) + floor for label in prompter.labels])
    logs = np.log(np.array(rows, np.float32))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True), np.float32)
