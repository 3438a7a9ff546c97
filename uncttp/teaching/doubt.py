"""From a head's scores to the chance that the model would give another label."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import optimize, special

from uncttp.classify.features import Scores
from uncttp.stats.metrics import Codes

_FLOORS = np.array([0, 0.005, 0.015, 0.03])


class Tried(NamedTuple):
    """Texts that the head scored without having learnt them, and the model's answers."""

    scores: Scores
    answers: Codes
    at_random: NDArray[np.bool_]  # which were drawn so, and not picked for their doubt

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return np.asarray(self.scores.argmax(axis=1) != self.answers)


def margins_of(scores: Scores) -> Scores:
    """By how much the best label leads. That ranks mistakes better than a softmax does, where labels are many."""
    best = np.partition(scores, -2, axis=1)
    return np.asarray(best[:, -1] - best[:, -2], np.float32)


class Doubt(Struct, frozen=True):
    """A logistic curve over the margin, above a floor."""

    at_a_tie: float  # in log-odds
    slope: float
    floor: float  # for a model's slips, which no head foresees

    @classmethod
    def fit(cls, margins: Scores, wrong: NDArray[np.bool_], labels: int) -> "Doubt":
        # Half a made-up mistake keeps a head that has made none from being sure.
        targets, weights = wrong + 0.5 / len(wrong), 1 + 0.5 / len(wrong)

        def loss(guess: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            odds = guess[0] - guess[1] * margins
            errors = weights * special.expit(odds) - targets
            value = (weights * np.logaddexp(0, odds) - targets * odds).sum()
            return float(value), np.array([errors.sum(), -errors @ margins])

        bounds = [(0.0, float(np.log(labels - 1))), (0.1, 100.0)]
        at_a_tie, slope = optimize.minimize(loss, np.array([0.0, 5.0]), jac=True, bounds=bounds).x.tolist()
        # Few texts are sure ones, so the floor is the mean of some usual ones, each weighed by how well it fits.
        chances = (_FLOORS + (1 - _FLOORS) * special.expit(at_a_tie - slope * margins)[:, None]).clip(1e-12, 1 - 1e-12)
        fits = np.log(np.where(wrong[:, None], chances, 1 - chances)).sum(axis=0)
        return cls(at_a_tie, slope, float(special.softmax(fits) @ _FLOORS))

    def of(self, margins: Scores) -> Scores:
        return np.asarray(
            self.floor + (1 - self.floor) * special.expit(self.at_a_tie - self.slope * margins), np.float32
        )


def sharpness(scores: Scores, answers: Codes) -> float:
    """The factor that makes scores into logits, whose softmax is then a confidence."""
    behind = (scores - scores.max(axis=1, keepdims=True)).astype(np.float64)
    wrong = scores.argmax(axis=1) != answers

    def loss(log_factor: float) -> float:
        sure = (1 / np.exp(np.exp(log_factor) * behind).sum(axis=1)).clip(max=1 - 1e-9)
        return float(-np.log(np.where(wrong, 1 - sure, sure)).sum() - np.log(1 - sure).mean() / 2)

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-3, 4.5)).x))
