"""How often each label occurs, where most labels are guesses: prediction-powered inference.

The guesses are counted, and a random sample says how many rows should move from each label to each other. Such
mistakes are few, so a normal interval would be too narrow, and have no width at all for a label that shows none.
The rows that a label gains and those that it loses each get Jeffreys' interval for a count, and the two are joined
by recovering their variances (MOVER).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from uncttp.stats.metrics import Codes, wilson
from uncttp.stats.results import LEVEL, Estimate

Rows = NDArray[np.float64]  # by label


class Mistakes(NamedTuple):
    """Those in a sample. A code below 0 is no label."""

    guessed: Codes
    right: Codes
    stands_for: NDArray[np.float64]  # rows outside the sample
    rate: float  # at which rows were drawn


def tally(labels: Codes, rows: NDArray[np.number], count: int) -> Rows:
    return np.bincount(labels[labels >= 0], rows[labels >= 0], count).astype(np.float64)


def corrected(known: Rows, guessed: Rows, unknown: int, total: int, sample: Mistakes) -> list[Estimate]:
    """Of `total` rows, some are `known` for certain. The `unknown` others have the `guessed` labels, or none."""
    value, low, high = known + guessed, known, known + unknown
    if 0 < sample.rate < 1 and unknown:
        gained, lost = (tally(side, sample.stands_for, len(known)) for side in (sample.right, sample.guessed))
        (fewer_gained, more_gained), (fewer_lost, more_lost) = (_reach(side, sample.rate) for side in (gained, lost))
        moved = gained - lost
        centre, value = value + moved, (value + _trust(moved, gained + lost, sample.rate) * moved).clip(low, high)
        value *= min(1.0, total / max(value.sum(), 1.0))
        high = np.maximum((centre + np.hypot(more_gained, fewer_lost)).clip(max=high), value)
        low = np.minimum((centre - np.hypot(fewer_gained, more_lost)).clip(min=low), value)
    return [Estimate(*rows) for rows in (np.column_stack([value, low, high]) / total).tolist()]


def extrapolated(known: Rows, unknown: int, total: int, drawn: Codes) -> list[Estimate]:
    """The same with no guesses, from the labels of some texts that were `drawn` at random."""
    if not len(drawn):
        return [Estimate(*rows) for rows in (np.column_stack([known, known, known + unknown]) / total).tolist()]
    found = [wilson(count / len(drawn), len(drawn)) for count in tally(drawn, np.ones(len(drawn)), len(known)).tolist()]
    parts = np.array([[one.value, one.low, one.high] for one in found])
    return [Estimate(*rows) for rows in ((known[:, None] + unknown * parts) / total).tolist()]


def _reach(rows: Rows, rate: float) -> tuple[Rows, Rows]:
    """How many fewer and more rows there may be. The number that a sample misses is about gamma-distributed."""
    shape = rows * rate + (1 - rate) / 2
    low, high = (special.gammaincinv(shape, side) / rate for side in (LEVEL / 2, 1 - LEVEL / 2))
    return (rows - low).clip(0), high - rows


def _trust(moved: Rows, either_way: Rows, rate: float) -> float:
    """The part of the correction that is more than noise, as James and Stein shrink it. Stray mistakes move nothing."""
    return max(0.0, 1 - float(either_way.sum()) / rate / max(float(moved @ moved), 1e-9))
