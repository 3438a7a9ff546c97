"""How much rows tell when those of one group are alike. `None` in place of groups means that each row stands alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncttp.data.groups import numbered
from uncttp.data.task import Instance

Groups = NDArray[np.int_] | None  # for each row, its group's number


def groups_of(rows: Sequence[Instance]) -> Groups:
    numbers = np.array(numbered(rows), np.int_)
    return None if not len(rows) or numbers.max() + 1 == len(rows) else numbers


def of_some(groups: Groups, rows: Any) -> Groups:
    """`rows` is anything that indexes an array."""
    return None if groups is None else groups[rows]


def usual_size(groups: Groups) -> float:
    """That of the group which a row is in, on average."""
    return 1.0 if groups is None or not len(groups) else float((np.bincount(groups) ** 2).sum() / len(groups))


def freedom(rows: int, groups: Groups) -> float:
    return max(rows / usual_size(groups) - 1, 1)


def variance_of_mean(values: NDArray[np.float64], groups: Groups) -> float:
    """The cluster-robust estimate."""
    apart, units = values - values.mean(), len(values) / usual_size(groups)
    sums = apart if groups is None else np.bincount(groups, apart)
    return float((sums**2).sum()) / len(values) ** 2 * units / freedom(len(values), groups)


def worth(hits: NDArray[np.bool_], groups: Groups, level: float) -> float:
    """How many independent rows would tell as much about the share of `hits`, for a bound with this one-sided risk.

    This is Korn and Graubard's effective sample size. With few errors, the groups' likeness is hardly seen. So one
    error that takes a whole group is added to the evidence.
    """
    from scipy import special  # slow to import, and a probe never needs it

    rows = len(hits)
    if groups is None or rows < 2:
        return rows
    apart = hits - hits.mean()
    design = ((np.bincount(groups, apart) ** 2).sum() + usual_size(groups)) / ((apart**2).sum() + 1)
    widening = (special.stdtrit(freedom(rows, groups), level) / special.stdtrit(rows - 1, level)) ** 2
    return float(rows / max(design, 1) / widening)
