"""The threshold above which answers are seldom wrong, by Learn-then-Test (Angelopoulos et al., 2021).

Thresholds are tested from high to low with the exact binomial test, and the first failure ends it. So the chance of a
false promise is that of one test. The list, and where in it to start, come from other texts than those of the tests.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import stats

from uncttp.classifiers.recipe import Shares
from uncttp.data.sampling import held_out, in_sample_order
from uncttp.data.task import Instance
from uncttp.evaluation.calibration import answered
from uncttp.evaluation.results import PROMISED, Answered, Promise

_RISK = 1 - PROMISED
_THRESHOLDS = 200
_POWER = 0.8  # the chance of success that advice on more labels aims at
_ERRORS = 10  # so many are allowed among the held-out texts of a small set, if a third of it has room for them


class Answers(NamedTuple):
    confidence: Shares  # NaN where there is no label
    right: NDArray[np.bool_]


def set_aside(rows: list[Instance], max_error: float | None, seed: int) -> tuple[list[Instance], list[Instance]]:
    """The rows to learn from, and distinct texts that fit nothing. None is taken if too few could be."""
    if max_error is None or (count := _held_out(len(rows), max_error)) < _fewest(max_error):
        return rows, []
    ids = held_out(rows, seed, count)
    aside = in_sample_order((row for row in rows if row.id in ids), seed)
    return [row for row in rows if row.id not in ids], [repeats[0] for repeats in aside]


def certified(plan: Answers, fresh: Answers, max_error: float) -> Promise:
    """`plan` are held-out answers to the training texts, and `fresh` the classifier's own to texts set aside."""
    promise = Promise(max_error=max_error, threshold=None, held_out=Answered(len(fresh.right)))
    thresholds, counts = _candidates(plan)
    # The errors that were seen are few, so they are averaged with those that the confidence itself expects.
    expected = [float((1 - plan.confidence[plan.confidence >= threshold]).sum()) for threshold in thresholds]
    errors = np.array(
        [(one.wrong + 0.5 + more) / (2 * one.answered + 1) for one, more in zip(counts, expected, strict=True)]
    )
    for threshold in thresholds[int(_power(counts, errors, len(fresh.right), max_error).argmax()) :]:
        found = answered(*fresh, threshold)
        if stats.binom.cdf(found.wrong, found.answered, max_error) > _RISK:
            break
        promise = replace(promise, threshold=threshold, held_out=found)
    return promise


def with_advice(promise: Promise, answers: Answers, rows: int) -> Promise:
    """For one that failed: about how many rows in place of these would do, if the classifier stays as it is."""
    max_error, counts = promise.max_error, _candidates(answers)[1]
    counts = [one for one in counts if one.answered >= max(one.texts / 10, min(20, counts[-1].answered), 1)]
    errors, needed = np.array([one.wrong / one.answered for one in counts]), 1.25 * rows
    while counts and needed < 1000 / max_error:
        if _power(counts, errors, _held_out(round(needed / 1.1), max_error), max_error).max() >= _POWER:
            return replace(promise, rows_needed=round(needed))
        needed *= 1.05
    return replace(promise, rows_needed=round(3.3 * _fewest(max_error)), least_error=float(min(errors, default=1)))


def rounded_up(rows: float) -> int:
    unit = 10 ** max(len(str(int(rows))) - 2, 1)
    return int(math.ceil(rows / unit) * unit)


def _fewest(max_error: float) -> int:
    """The answers that it takes if none of them is wrong."""
    return math.ceil(math.log(_RISK) / math.log1p(-max_error))


def _held_out(rows: int, max_error: float) -> int:
    return int(min(rows / 3, max(rows / 5, _ERRORS / max_error), max(10 * _ERRORS / max_error, 2000)))


def _candidates(answers: Answers) -> tuple[list[float], list[Answered]]:
    known = answers.confidence[~np.isnan(answers.confidence)]
    levels = np.quantile(known, np.linspace(0, 1, _THRESHOLDS), method="lower").round(4) if len(known) else known
    thresholds = sorted({0.0, *levels.tolist()[1:]}, reverse=True)
    return thresholds, [answered(*answers, threshold) for threshold in thresholds]


def _power(counts: Sequence[Answered], errors: Shares, texts: int, max_error: float) -> Shares:
    """For each threshold, the chance that it passes on so many texts."""
    above = np.array([texts * one.answered // max(one.texts, 1) for one in counts])
    allowed = stats.binom.ppf(_RISK, above, max_error)
    too_many = np.asarray(stats.binom.cdf(allowed, above, max_error) > _RISK, np.float64)
    return np.asarray(stats.binom.cdf(allowed - too_many, above, errors))
