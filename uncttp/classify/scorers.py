"""The parts of a pipeline that give each label a score."""

from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from uncttp.classify.checks import check_array, insist
from uncttp.classify.embedding.passages import Passages
from uncttp.classify.features import Scores
from uncttp.stats.results import Input


class Scorer(Protocol):
    """A struct of plain values and arrays, so that it can be stored."""

    @property
    def reads(self) -> Input: ...
    @property
    def width(self) -> int: ...  # of the features that it reads

    def scores(self, features: Any) -> Scores:
        """A text's scores must not depend on the other texts."""

    def times(self, weight: float) -> "Scorer":
        """With every score multiplied by its weight in a blend."""

    def check(self, width: int | None, labels: int) -> None:
        """Raise `Unsound` unless it can score features of that width, or with None, of its own."""


class Scorers(dict[str, Scorer]):
    """By name. One that is named for an input is a `Head`. Any other that is not in `KINDS` is its method's own."""


class Head(Struct, frozen=True):
    reads: Input
    weights: np.ndarray  # features by labels
    bias: np.ndarray

    @property
    def width(self) -> int:
        return len(self.weights)

    def scores(self, features: Any) -> Scores:
        return np.asarray(features @ self.weights + self.bias, np.float32)

    def times(self, weight: float) -> "Head":
        return Head(self.reads, np.float32(weight) * self.weights, np.float32(weight) * self.bias)

    def check(self, width: int | None, labels: int) -> None:
        insist(self.reads is not Input.PASSAGES, "a plain head cannot read passages")
        check_array(f"the weights of the {self.reads} head", self.weights, width, labels)
        check_array(f"the bias of the {self.reads} head", self.bias, labels)


class Kernel(Struct, frozen=True):
    """A head on how like a text is to each of those that were learnt from."""

    reads: Input
    centre: np.ndarray  # that is taken off every vector
    anchors: np.ndarray  # the learnt texts' vectors, centred
    weights: np.ndarray  # anchors by labels

    @property
    def width(self) -> int:
        return len(self.centre)

    def scores(self, features: Any) -> Scores:
        return np.asarray(likeness(centred(features, self.centre), self.anchors) @ self.weights, np.float32)

    def times(self, weight: float) -> "Kernel":
        return Kernel(self.reads, self.centre, self.anchors, np.float32(weight) * self.weights)

    def check(self, width: int | None, labels: int) -> None:
        check_array("the kernel's centre", self.centre, width)
        check_array("the kernel's anchors", self.anchors, None, len(self.centre))
        insist(self.reads is Input.EMBEDDING, "its kernel reads no embedding")
        insist(np.square(self.anchors).sum(axis=1).max() <= 1.001, "its anchors are not of length 1")
        check_array("the kernel's weights", self.weights, len(self.anchors), labels)


class PassageHead(Struct, frozen=True):
    """A linear head on each passage of a text. A label's score follows that of the passage which shows it most."""

    reads: Input
    weights: np.ndarray  # features by labels
    bias: np.ndarray
    scale: float = 1.0

    @property
    def width(self) -> int:
        return len(self.weights)

    def scores(self, features: Passages) -> Scores:
        return np.asarray(self.scale * (features.peaks(features.vectors @ self.weights)[0] + self.bias), np.float32)

    def times(self, weight: float) -> "PassageHead":
        return PassageHead(self.reads, self.weights, self.bias, weight * self.scale)

    def check(self, width: int | None, labels: int) -> None:
        insist(self.reads is Input.PASSAGES, "its head for passages reads none")
        check_array("the weights of the passages", self.weights, width, labels)
        check_array("the bias of the passages", np.append(self.bias, self.scale), labels + 1)


KERNEL = "kernel"
KINDS: dict[str, type[Scorer]] = {KERNEL: Kernel, Input.PASSAGES: PassageHead}  # by their names in a pipeline


def centred(vectors: Scores, centre: Scores) -> Scores:
    moved = vectors - centre
    return np.asarray(moved / np.linalg.norm(moved, axis=1, keepdims=True).clip(1e-6), np.float32)


def likeness(some: Scores, others: Scores) -> Scores:
    """Gaussian, for vectors of length 1. Stored classifiers rest on its width, so that may never change."""
    found = some @ others.T
    found -= 1
    found *= 2
    return np.asarray(np.exp(found, out=found))
