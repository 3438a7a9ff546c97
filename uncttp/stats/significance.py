"""Is a difference in accuracy real? Two things are left to chance: the test texts and the example sets."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.stats import clusters
from uncttp.stats.clusters import Groups
from uncttp.stats.results import LEVEL, SMALLEST_GAIN, Difference, Estimate

K = TypeVar("K")
Correct = NDArray[np.float64]  # sets by texts: 1 right, 0 wrong, NaN if no reply came

_POWER = 0.8


def compare(
    a: Correct, b: Correct, groups: Groups = None, *, a_is_fixed: bool = False, b_is_fixed: bool = False
) -> Difference | None:
    """A paired t-test in a two-way random-effects model: texts are crossed with sets, sets nested in methods.

    The variance of the difference is that of the per-text differences, which holds the texts' part and
    the residual, plus each method's variance between sets beyond the residual. The degrees of freedom are
    Satterthwaite's. A side is fixed if it draws no examples, as zero-shot does not.
    """
    from scipy import special  # slow to import, and a probe never needs it

    answered = ~(np.isnan(a).any(axis=0) | np.isnan(b).any(axis=0))
    a, b, groups = a[:, answered], b[:, answered], clusters.of_some(groups, answered)
    texts = int(answered.sum())
    if not (texts and len(a) and len(b)):
        return None
    paired = a.mean(axis=0) - b.mean(axis=0)
    diff = float(paired.mean())
    drawn = [scores for scores, fixed in ((a, a_is_fixed), (b, b_is_fixed)) if not fixed]
    sets = min(map(len, drawn), default=2)
    if texts < 2 or sets < 2:
        return Difference(diff)
    # Even where every text agrees, one more might not.
    from_texts = max(clusters.variance_of_mean(paired, groups), (clusters.usual_size(groups) / texts) ** 2)
    parts = [(*_between_sets(scores), len(scores) - 1) for scores in drawn]
    from_sets = max(0.0, sum(between - residual for between, residual, _ in parts))
    variance = from_texts + from_sets
    of_texts = clusters.freedom(texts, groups)
    freedom = variance**2 / (from_texts**2 / of_texts + sum(between**2 / free for between, _, free in parts))
    freedom = max(freedom, sets - 1)
    error = math.sqrt(variance)
    reach = float(special.stdtrit(freedom, 1 - LEVEL / 2)) * error
    # Half of the variance that would do goes to each source.
    allowed = (max(abs(diff), SMALLEST_GAIN) / float(special.ndtri(1 - LEVEL / 2) + special.ndtri(_POWER))) ** 2 / 2
    return Difference(
        diff=diff,
        low=max(diff - reach, -1.0),
        high=min(diff + reach, 1.0),
        p=2 * float(special.stdtr(freedom, -abs(diff) / error)),
        texts_needed=max(texts, math.ceil(texts * from_texts / allowed)),
        seeds_needed=max(sets + 2, math.ceil(sets * from_sets / allowed)),
    )


def _between_sets(scores: Correct) -> tuple[float, float]:
    """The mean squares of sets and of the residual, each as a variance of the overall mean."""
    sets, texts = scores.shape
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    residual = float((residuals**2).sum()) / ((sets - 1) * (texts - 1))
    return float(scores.mean(axis=1).var(ddof=1)) / sets, residual / (sets * texts)


def auroc(signal: NDArray[np.float64], right: NDArray[np.bool_]) -> Estimate:
    """The chance that a right answer has a higher signal than a wrong one, with DeLong's interval."""
    from scipy import special

    def outranked(some: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
        ranked = np.sort(others)
        return (np.searchsorted(ranked, some, "left") + np.searchsorted(ranked, some, "right")) / (2 * len(ranked))

    shares = outranked(signal[right], signal[~right]), outranked(signal[~right], signal[right])
    # Even where every pair agrees, one more answer might not.
    variance = sum(one.var(ddof=1) / len(one) for one in shares) + (0.5 / min(map(len, shares))) ** 2
    value, reach = float(shares[0].mean()), float(special.ndtri(1 - LEVEL / 2)) * math.sqrt(variance)
    return Estimate(value, max(value - reach, 0.0), min(value + reach, 1.0))


def corrected(family: Mapping[K, Difference]) -> dict[K, Difference]:
    """With Holm's correction."""
    tested = {key: difference.p for key, difference in family.items() if difference.p is not None}
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
    return {key: replace(difference, p_adjusted=adjusted.get(key)) for key, difference in family.items()}


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]
