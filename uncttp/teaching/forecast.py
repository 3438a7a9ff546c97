"""The cheapest way to the promise with a head as it is, going by its own doubts.

A wrong forecast costs calls. It cannot break the promise, which rests on the sample alone.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from uncttp.classify.features import Scores
from uncttp.stats.agreement import most_found, rate_for

_FOUND = np.unique(np.geomspace(1, 3000, 40).astype(int)) - 1  # the numbers of disagreements that a sample may allow
_LUCK = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # quantiles of how far a sample lets the head go
_MISJUDGED = np.array([0.7, 1.0, 1.4])  # how far the doubts may be off


@dataclass(frozen=True)
class Forecast:
    allowed: int  # rows that may be wrong
    rate: float  # at which to draw the sample
    sample: float  # further calls for that
    sweep: float  # and for the texts that it does not clear

    @property
    def calls(self) -> float:
        return self.sample + self.sweep


def surest_first(doubts: Scores, rows: NDArray[np.integer]) -> NDArray[np.int_]:
    """The order in which texts are left to the head. One call settles every row of a text, so repeats come late."""
    return np.argsort(doubts * rows, kind="stable")


def forecast(
    doubts: Scores, rows: NDArray[np.integer], stands_for: Scores, allowed: int, drawn: float, risk: float
) -> Forecast:
    """For the texts that have not been picked. `allowed` of their rows may be wrong, and `drawn` is the rate so far."""
    order = surest_first(doubts, rows)
    doubts, rows, stands_for = doubts[order], rows[order], stands_for[order]
    texts, wrong, every = (_sums(stands_for * each) for each in (1, doubts * rows, rows))
    total = float(texts[-1])
    if allowed < 0:
        return Forecast(allowed, drawn, 0, total)
    certain = float(np.interp(allowed, every, texts))  # so many can be left even if all of them are wrong
    best = Forecast(allowed, drawn, 0, (total - certain) * (1 - drawn))
    for found in {*_FOUND.tolist(), most_found(allowed, drawn, risk)} - {-1}:
        if (rate := max(drawn, rate_for(found, allowed, risk))) > 0.6:
            continue
        reach = np.outer(special.gammaincinv(found + 1, _LUCK) / rate, _MISJUDGED)
        kept = float(np.interp(reach, wrong, texts).clip(certain).mean())
        new = Forecast(allowed, rate, (rate - drawn) * total, (total - kept) * (1 - rate))
        best = min(best, new, key=lambda one: (one.calls, one.rate))
    return best


def _sums(values: Scores) -> NDArray[np.float64]:
    return np.hstack([0, np.cumsum(values, dtype=np.float64)])
