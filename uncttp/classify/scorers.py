"""The parts of a pipeline that give each label a score."""

from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from uncttp.classify.checks import check_array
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
    """By name. One that is named for an input is a `Head`, and any other is of its method's own."""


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
        check_array(f"the weights of the {self.reads} head", self.weights, width, labels)
        check_array(f"the bias of the {self.reads} head", self.bias, labels)
