"""Exact tests on counts of errors, for rows that come in groups."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from uncttp.stats.clusters import Groups, worth
from uncttp.stats.results import LEVEL, Estimate


def error_rate(wrong: NDArray[np.bool_], groups: Groups) -> Estimate:
    """With Clopper and Pearson's interval, on as many independent rows as these are worth."""
    rows, share = worth(wrong, groups, LEVEL / 2), float(wrong.mean())
    errors, rest = rows * share, rows * (1 - share)
    low = float(special.betaincinv(errors, rest + 1, LEVEL / 2)) if errors else 0.0
    high = float(special.betaincinv(errors + 1, rest, 1 - LEVEL / 2)) if rest else 1.0
    return Estimate(share, low, high)


def p_of_more_errors(now: NDArray[np.bool_], before: NDArray[np.bool_], groups: Groups) -> float:
    """The one-sided sign test, in which a group counts once. With no groups, it is McNemar's exact test."""
    change = now.astype(np.float64) - before
    by_group = change if groups is None else np.bincount(groups, change)
    worse, better = int((by_group > 0).sum()), int((by_group < 0).sum())
    return float(special.betainc(worse, better + 1, 0.5)) if worse else 1.0
