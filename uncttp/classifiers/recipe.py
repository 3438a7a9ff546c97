"""A classifier as plain data."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray
from scipy import special

from uncttp.classifiers.prompt import Prompt
from uncttp.classifiers.words import Words
from uncttp.errors import InputError
from uncttp.evaluation.metrics import Codes
from uncttp.messages import option
from uncttp.selectors.encoder import SAMPLE_TEXT, Encoder

Input = Literal["tfidf", "embedding", "hidden", "answer"]  # what a head reads
Scores = NDArray[np.float32]  # texts by labels
Shares = NDArray[np.float64]  # one for each text

DEPTHS = (50, 75, 100)  # percent of the layers: which of them tells most differs by task, and is seldom the last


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


class Embedder(Struct, frozen=True, omit_defaults=True, dict=True):
    model: str
    sample: np.ndarray  # its vector for one sentence, by which the model is known again
    prefix: str = ""  # that goes before every text

    @classmethod
    def of(cls, model: str, cache: Path) -> "Embedder":
        encoder = Encoder(model)
        return cls(model, encoder.embed([SAMPLE_TEXT], cache)[0], encoder.prefix)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.model, self.prefix)

    def check(self) -> None:
        found = self.encoder.encode([SAMPLE_TEXT])[0]
        if found.shape != self.sample.shape or found @ self.sample < 0.99:
            raise InputError(
                f"{self.model} is not the embedding model that this classifier was fitted on. Name that one with "
                f"{option('embedding_model')}, or fit again."
            )


class Gauge(Struct, frozen=True):
    """The chance that an answer of the model's is right: a logistic regression on what is known about it."""

    for_odds: float  # the weight of the answer's own log-odds
    for_holding: float
    by_label: list[float]
    hint: Literal["paper", "gentle"] | None = None  # the wording of a contrary hint, if each answer is to meet one

    def confidence(self, said: Codes, probability: Shares, held: NDArray[np.bool_]) -> Shares:
        logits = self.for_odds * log_odds(probability) + self.for_holding * held + np.array(self.by_label)[said.clip(0)]
        return np.asarray(special.expit(logits))


def log_odds(probability: Shares) -> Shares:
    return np.asarray(special.logit(np.nan_to_num(probability, nan=0.5).clip(1e-6, 1 - 1e-6)))


class Gate(Struct, frozen=True):
    """A cascade's first stage. It makes no call, and settles each text that it is at least so `sure` of."""

    first: "Recipe"
    sure: float


class Recipe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A label's logit is its `bias` plus its score from each head. With no bias, the model's own answer stands."""

    heads: dict[Input, Linear] = field(default_factory=dict)
    bias: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    rule: Rule = Rule()
    words: Words | None = None
    embedder: Embedder | None = None
    depths: tuple[int, ...] = ()  # of the hidden state that its head reads: the first few of DEPTHS, or the last alone
    prompt: Prompt | None = None
    gauge: Gauge | None = None
    gate: Gate | None = None
    # By their `text_key`, the texts that many rows hold under different labels, with each label's share of those rows.
    disputed: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def asks(self) -> bool:
        return bool(self.prompt or self.depths)

    @property
    def is_learnt(self) -> bool:
        return bool(len(self.bias))

    @property
    def is_constant(self) -> bool:
        """Whether it gives every text the same label, unread."""
        return self.is_learnt and not self.heads

    @property
    def is_calibrated(self) -> bool:
        return self.is_learnt or bool(self.gauge)
