"""A way to label texts, as plain data. An example set is one, and so is all that `fit` learns."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.classify.checks import check_array, insist
from uncttp.classify.features import Embedder, Features, Scores, Shares
from uncttp.classify.novelty import Novelty
from uncttp.classify.scorers import Scorers
from uncttp.data.task import Task
from uncttp.stats.codebook import Codes, Members
from uncttp.stats.results import Input

Hint = Literal["paper", "gentle"] | None  # the wording of a contrary hint, if each answer is to meet one


class Rule(Struct, frozen=True, omit_defaults=True):
    """From probabilities to a label: the likeliest, unless the metric is better served otherwise."""

    label: int | None = None  # it is given from the `threshold` up, and never below
    threshold: float | None = None
    boosts: list[float] | None = None  # each label's probability is multiplied by its own first

    def decide(self, probabilities: Scores) -> Codes:
        merits = probabilities * np.array(self.boosts or 1.0)
        if self.label is not None:
            merits[:, self.label] = np.where(probabilities[:, self.label] >= (self.threshold or 0), np.inf, -1)
        return np.asarray(merits.argmax(axis=1), np.int32)

    def check(self, labels: int) -> None:
        insist(self.label in (None, *range(labels)), "its rule is for a label that it does not have")
        insist(0 <= (self.threshold or 0) <= 1, "its rule's threshold is not a probability")
        if self.boosts is not None:
            check_array("the rule's boosts", np.array(self.boosts), labels)
            insist(min(self.boosts) > 0, "its rule's boosts are not all above 0")


class SetRule(Struct, frozen=True):
    """From each label's own probability to a set of labels, and the chance that the set is right as a whole."""

    thresholds: list[float]
    at_least_one: bool  # as every training text has
    # The weights of a logistic regression on `evidence`
    calibration: list[float]

    def decide(self, probabilities: Scores) -> Members:
        given = probabilities >= np.array(self.thresholds)
        if self.at_least_one:
            empty = np.flatnonzero(~given.any(axis=1))
            given[empty, probabilities[empty].argmax(axis=1)] = True
        return given

    def confidence(self, probabilities: Scores, given: Members) -> Shares:
        """No set is likelier than its least likely part, even if no held-out set was ever wrong."""
        learnt = sigmoid(self.evidence(probabilities, given) @ np.array(self.calibration))
        weakest = np.where(given, probabilities, 1 - probabilities).min(axis=1)
        return np.asarray(np.minimum(learnt, weakest), np.float64).round(4)

    @staticmethod
    def evidence(probabilities: Scores, given: Members) -> Shares:
        """The set's log-odds if the labels were independent, its members, and a constant."""
        whole = np.where(given, probabilities, 1 - probabilities).prod(axis=1, dtype=np.float64)
        return np.column_stack([log_odds(whole), given, np.ones(len(given))])

    def check(self, labels: int) -> None:
        check_array("the thresholds", np.array(self.thresholds), labels)
        insist(0 <= min(self.thresholds) <= max(self.thresholds) <= 1, "a label's threshold is not a probability")
        check_array("the calibration of sets", np.array(self.calibration), labels + 2)


class Calibrator(Struct, frozen=True):
    """The chance that an answer of the model's is right: a logistic regression on what is known about it."""

    for_odds: float  # the weight of the answer's own log-odds
    for_holding: float
    by_label: list[float]
    hint: Hint = None

    def confidence(self, predicted: Codes, probability: Shares, held: NDArray[np.bool_]) -> Shares:
        from scipy import special  # slow to import, and an example set needs none

        by_label = np.array(self.by_label)[predicted.clip(0)]
        return np.asarray(special.expit(self.for_odds * log_odds(probability) + self.for_holding * held + by_label))


def log_odds(probability: Shares) -> Shares:
    probability = np.nan_to_num(probability, nan=0.5).clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(probability / (1 - probability)))


def softmax(logits: NDArray[np.floating]) -> Scores:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True), np.float32)


def sigmoid(logits: NDArray[np.floating]) -> Scores:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)), np.float32)


class Gate(Struct, frozen=True):
    """A first stage that makes no call, and settles each text that it is at least so `sure` of."""

    first: "Pipeline"
    sure: float


class Pipeline(Features, frozen=True, kw_only=True, omit_defaults=True):
    """A label's logit is its `bias` plus its score from each scorer. With no bias, the model's own answer stands."""

    scorers: Scorers = field(default_factory=Scorers, name="heads")
    bias: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    rule: Rule = Rule()
    calibrator: Calibrator | None = field(default=None, name="gauge")
    gate: Gate | None = None
    sets: SetRule | None = None  # in place of the `rule`, if a text may have several labels
    novelty: Novelty | None = None  # with a gate, it is the first stage that has one
    # By their `text_key`, the texts that many rows hold under different labels, with each label's share of those rows.
    disputed: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def is_learnt(self) -> bool:
        return bool(len(self.bias))

    @property
    def is_constant(self) -> bool:
        """Whether it gives every text the same label, unread."""
        return self.is_learnt and not self.scorers

    @property
    def is_calibrated(self) -> bool:
        return self.is_learnt or bool(self.calibrator)

    @property
    def first_stage(self) -> "Pipeline":
        """The pipeline that every text goes through: with no gate, this one."""
        return self.gate.first if self.gate else self

    @property
    def every_embedder(self) -> list[Embedder]:
        return [*self.embedders, *(self.gate.first.embedders if self.gate else ())]

    @property
    def embedding_models(self) -> list[str]:
        """The name of each, as often as it is named."""
        retrieval = self.prompt and self.prompt.retrieval
        searched = [retrieval.embedding_model] if retrieval and retrieval.embedding_model else []
        return [*(one.model for one in self.every_embedder), *searched]

    def with_embedding_models(self, instead: Callable[[str, bool], str]) -> "Pipeline":
        """`instead` is given the name of each, and whether it is the second model."""
        first, second, prompt, gate = self.embedder, self.second, self.prompt, self.gate
        if prompt and (retrieval := prompt.retrieval) and retrieval.embedding_model:
            retrieval = replace(retrieval, embedding_model=instead(retrieval.embedding_model, False))
            prompt = replace(prompt, retrieval=retrieval)
        return replace(
            self,
            embedder=first and replace(first, model=instead(first.model, False)),
            second=second and replace(second, model=instead(second.model, True)),
            prompt=prompt,
            gate=gate and replace(gate, first=gate.first.with_embedding_models(instead)),
        )

    def check(self, task: Task) -> None:
        """Raise `Unsound` unless its parts fit each other and the task."""
        labels, widths = len(task.labels), self.widths(task)
        gives_the_answer = self.prompt and not self.scorers and self.bias.shape == (0,)
        check_array("the bias", self.bias, 0 if gives_the_answer else labels)
        reads_a_state = any(scorer.reads is Input.STATE for scorer in self.scorers.values())
        insist(bool(self.depths) == reads_a_state, "its depths do not go with its heads")
        for name, scorer in self.scorers.items():
            insist(scorer.reads in widths, f"its {name} head has nothing to read")
            scorer.check(widths[scorer.reads], labels)
        self.rule.check(labels)
        insist(bool(self.sets) == bool(task.separator), "it does not give a text as many labels as its task does")
        if self.sets:
            insist(not (self.prompt or self.gate or self.disputed), "it has parts that are for one label")
            self.sets.check(labels)
        if self.novelty:
            self.novelty.check(widths)
        if calibrator := self.calibrator:
            insist(self.prompt, "it has a gauge, but no prompt")
            check_array("the gauge's weights", np.array([calibrator.for_odds, calibrator.for_holding]), 2)
            check_array("the gauge's labels", np.array(calibrator.by_label), labels)
        for shares in self.disputed.values():
            known = shares.keys() <= set(task.labels) and all(share > 0 for share in shares.values())
            insist(known and abs(sum(shares.values()) - 1) < 1e-6, "the labels of a disputed text do not add up")
        if gate := self.gate:
            insist(not (gate.first.asks or gate.first.gate), "its first stage asks a model, or has a stage of its own")
            insist(gate.sure >= 0, "its first stage is sure below a confidence of 0")
            gate.first.check(task)
