"""Racing: score the contenders on growing slices of the same texts, and drop those that cannot win by much."""

from collections.abc import Iterator, Mapping

import numpy as np

from uncttp.stats.significance import Correct

_CONFIDENCE = 1.8  # standard errors
NEGLIGIBLE = 0.01  # a lead that is not worth more calls


def slices(texts: int, first: int = 40, growth: float = 1.5, least_growth: float = 1.0) -> Iterator[int]:
    """How many of the texts have been scored after each round. The last round grows by more than `least_growth`."""
    while first < texts / least_growth:
        yield first
        first = round(first * growth)
    yield texts


def best_case(lead: float, error: float) -> float:
    """The lead that a contender may yet prove to have."""
    return lead + _CONFIDENCE * error


def accuracy(correct: Correct) -> float:
    """The mean over sets, each over the texts that it got a reply for."""
    return float(np.mean(np.nansum(correct, axis=1) / np.maximum((~np.isnan(correct)).sum(axis=1), 1)))


def best(scores: Mapping[str, Correct]) -> str:
    """Ties go to the first."""
    return max(scores, key=lambda name: accuracy(scores[name]))


def survivors(scores: Mapping[str, Correct]) -> list[str]:
    """The leader, and those that may yet prove better by more than a negligible lead.

    The sets are fixed, since the winner's own sets go on to the test. Only the texts are left to chance.
    """
    leader = best(scores)
    kept = []
    for name, correct in scores.items():
        paired = correct.mean(axis=0) - scores[leader].mean(axis=0)
        paired = paired[~np.isnan(paired)]
        if name == leader or len(paired) < 2:
            kept.append(name)
            continue
        error = np.sqrt(paired.var(ddof=1) / len(paired) + 1 / len(paired) ** 2)
        if best_case(paired.mean(), error) > NEGLIGIBLE:
            kept.append(name)
    return kept
