"""The threshold above which answers are seldom wrong, by Learn-then-Test (Angelopoulos et al., 2021).

Thresholds are tested from high to low with the exact binomial test, and the first failure ends it. So the chance of a
false promise is that of one test. The list, and where in it to start, come from other texts than those of the tests.

The promise is about rows. Those of one group count for as much as they tell, and it must hold both with the stock
texts and without them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.classify.features import Shares
from uncttp.data.groups import FEWEST_NEW
from uncttp.data.sampling import drawable, held_out, ordinary
from uncttp.data.task import Instance
from uncttp.stats.clusters import Groups, of_some, usual_size, worth
from uncttp.stats.reliability import answered
from uncttp.stats.results import PROMISED, UNFAMILIAR, Answered, Promise

_RISK = 1 - PROMISED
_THRESHOLDS = 200
_POWER = 0.8  # the chance of success that advice on more labels aims at
_LIKELY = 2 / 3  # that of a forecast; over a half, as a fit with a promise has fewer rows to learn from
_ERRORS = 10  # so many are allowed among the held-out texts of a small set, if a third of it has room for them


class Answers(NamedTuple):
    confidence: Shares  # NaN where there is no label
    right: NDArray[np.bool_]
    groups: Groups = None

    def only(self, rows: NDArray[np.bool_]) -> "Answers":
        return Answers(self.confidence[rows], self.right[rows], of_some(self.groups, rows))

    def counted(self, threshold: float | None) -> Answered:
        return answered(self.confidence, self.right, threshold)


@dataclass(frozen=True)
class Division:
    """What each row is for."""

    learnt: list[Instance]
    certifying: list[Instance]  # they fit nothing
    checking: list[Instance]  # the test texts that chose no threshold
    of_test: bool = False  # whether the certifying ones are of the user's own test file


def divided(
    train: list[Instance], test: list[Instance], max_error: float | None, seed: int, *, own_test: bool
) -> Division:
    """A test file of the user's own says what `predict` will meet, where the training rows may have been chosen.

    So half of it certifies the promise, unless it is too small and the training rows can serve.
    """
    if max_error is None:
        return Division(train, [], test)
    if own_test and takes_the_test(train, test, max_error):
        ids = half_of(test, seed)
        return Division(train, [r for r in test if r.id in ids], [r for r in test if r.id not in ids], of_test=True)
    groups = drawable(train)
    rows = sum(map(len, counted := ordinary(groups)))
    if (count := _held_out(len(counted), max_error) * rows / max(len(counted), 1)) < _fewest(max_error):
        return Division(train, [], test)
    ids = held_out(groups, count / rows, seed, "promise")
    return Division([r for r in train if r.id not in ids], [r for r in train if r.id in ids], test)


def takes_the_test(train: Sequence[Instance], test: Sequence[Instance], max_error: float) -> bool:
    """Whether a test file of the user's own would certify the promise."""
    return len(test) >= 4 * _fewest(max_error) or any(row.picked for row in train)


def half_of(test: Sequence[Instance], seed: int) -> set[int]:
    return held_out(drawable(test), 0.5, seed, "promise")


def certified(plan: Answers, fresh: Answers, max_error: float, new: NDArray[np.bool_] | None = None) -> Promise:
    """`plan` are held-out answers to the training texts, and `fresh` the classifier's own to rows set aside.

    `new` marks those of the rows that are not stock.
    """
    promise = Promise(max_error=max_error, threshold=None, held_out=Answered(len(fresh.right)))
    parts = [fresh] if new is None or new.all() or new.sum() < FEWEST_NEW else [fresh, fresh.only(new)]
    thresholds, counts = _candidates(plan)
    # The errors that were seen are few, so they are averaged with those that the confidence itself expects.
    expected = [float((1 - plan.confidence[plan.confidence >= threshold]).sum()) for threshold in thresholds]
    errors = np.array(
        [(one.wrong + 0.5 + more) / (2 * one.answered + 1) for one, more in zip(counts, expected, strict=True)]
    )
    texts = round(len(parts[-1].right) / usual_size(parts[-1].groups))
    for threshold in thresholds[int(_power(counts, errors, texts, max_error).argmax()) :]:
        if not all(_passes(part.only(part.confidence >= threshold), max_error) for part in parts):
            break
        promise = replace(promise, threshold=threshold, held_out=fresh.counted(threshold))
    return promise


def likely_threshold(plan: Answers, groups: int, max_error: float) -> float | None:
    """The lowest that is likely to be certified, on what a promise sets aside of so many `groups`."""
    thresholds, counts = _candidates(plan)
    errors = np.array([(one.wrong + 0.5) / (one.answered + 1) for one in counts])
    chances = _power(counts, errors, int(UNFAMILIAR * _held_out(groups, max_error)), max_error)
    return min(compress(thresholds, chances >= _LIKELY), default=None)


def _passes(kept: Answers, max_error: float) -> bool:
    """The binomial test, in the form that takes a number of rows which is not whole."""
    from scipy import special  # slow to import, and the experiment's dry run needs none

    if not len(kept.right):
        return False
    rows = worth(~kept.right, kept.groups, _RISK)
    wrong = rows * float((~kept.right).mean())
    return wrong < rows and float(special.betaincc(wrong + 1, rows - wrong, max_error)) <= _RISK


def with_advice(promise: Promise, answers: Answers, groups: int) -> Promise:
    """For one that failed: about how many groups in place of these would do, if the classifier stays as it is."""
    max_error, counts = promise.max_error, _candidates(answers)[1]
    counts = [one for one in counts if one.answered >= max(one.texts / 10, min(20, counts[-1].answered), 1)]
    errors, needed = np.array([one.wrong / one.answered for one in counts]), 1.25 * groups
    while counts and needed < 1000 / max_error:
        certifying = round(needed / 2.2) if promise.of_test else _held_out(round(needed / 1.1), max_error)
        if _power(counts, errors, int(UNFAMILIAR * certifying), max_error).max() >= _POWER:
            return replace(promise, rows_needed=round(needed))
        needed *= 1.05
    return replace(promise, rows_needed=round(3.5 * _fewest(max_error)), least_error=float(min(errors, default=1)))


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
    return thresholds, list(map(answers.counted, thresholds))


def _power(counts: Sequence[Answered], errors: Shares, texts: int, max_error: float) -> Shares:
    """For each threshold, the chance that it passes on so many texts."""
    from scipy import stats

    above = np.array([texts * one.answered // max(one.texts, 1) for one in counts])
    allowed = stats.binom.ppf(_RISK, above, max_error)
    too_many = np.asarray(stats.binom.cdf(allowed, above, max_error) > _RISK, np.float64)
    return np.asarray(stats.binom.cdf(allowed - too_many, above, errors))
