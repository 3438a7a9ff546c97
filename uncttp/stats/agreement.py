"""How many rows a head gets wrong, from a sample in which each row is drawn by itself, at one `rate`.

Go through the head's wrong rows in any order that was fixed without the sample. The number that the sample misses
before it finds its (k + 1)th is negative binomial, exactly, however many rows there are. So it is safe to keep the
head's labels from the surest text on, up to the one that is the sample's (k + 1)th disagreement.

A text with several rows is in the sample if any of them is drawn. It counts once, as asking about it settles all.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

RISKS = (0.08, 0.02)  # of the first sample, and of a second if that one is given up. They add up to 10%.


def allowance(rows: int, agreement: float) -> int:
    """The most rows that may disagree."""
    return math.floor(rows * (1 - agreement) + 1e-9)


def chance_drawn(rate: float, rows: NDArray[np.integer]) -> NDArray[np.float64]:
    """Of texts with so many rows."""
    return np.asarray(1 - (1 - rate) ** rows.astype(np.float64))


def rate_for(found: int, missed: int, risk: float) -> float:
    """The lowest at which a sample with so many disagreements `found` shows that it has `missed` no more."""
    return min(1.0, float(special.betainccinv(found + 1, missed + 1, risk)) * (1 + 1e-9))


def most_missed(found: int, rate: float, risk: float) -> float:
    """The bound on the wrong rows outside the sample. It is infinite if there is no sample."""
    if rate <= 0:
        return math.inf
    low, high = 0, math.ceil((2 * found + 20) / rate)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if _holds(found, middle, rate, risk) else (middle + 1, high)
    return low


def most_found(missed: int, rate: float, risk: float) -> int:
    """The most disagreements with which a sample still shows that it has `missed` no more. It may be -1."""
    low, high = -1, math.ceil((missed + 1) * rate / max(1 - rate, 1e-9))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if _holds(middle, missed, rate, risk) else (low, middle - 1)
    return low


def _holds(found: int, missed: int, rate: float, risk: float) -> bool:
    return bool(special.betaincc(found + 1, missed + 1, rate) <= risk)
