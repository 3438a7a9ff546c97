"""Does --max-error keep its promise, and how much does it still answer?

A classifier's answers to texts that it never saw are taken as the whole population, so the true error above any
threshold is known. Each resampling draws texts from them, and certifies a threshold on those.
"""

import numpy as np

import uncttp
from bench.common import TASKS, parser, read, show
from bench.fits import NO_CALLS, OUT, on_its_test
from uncttp.fitting.promise import Answers, certified

LIMITS = {"banking": (0.02, 0.05), **dict.fromkeys(TASKS, (0.05, 0.1))}


def population(task):
    on_its_test(given.data, f"{task}-no-calls", task, **NO_CALLS)
    files = [given.data / task / f"{split}.csv" for split in ("validation", "test")]
    texts, gold = zip(*(row for path in files if path.exists() for row in read(path)), strict=True)
    with uncttp.Classifier.load(OUT / f"{task}-no-calls") as classifier:
        said = classifier.assess(texts)
    return Answers(np.array([one["confidence"] for one in said]), np.array([one["label"] for one in said]) == gold)


def untested(answers, limit):
    """The lowest threshold at which the error that was seen is within the limit."""
    order = np.argsort(-answers.confidence)
    within = np.flatnonzero(np.cumsum(~answers.right[order]) <= limit * np.arange(1, len(order) + 1))
    return answers.confidence[order][within[-1]] if len(within) else None


def resampled(every, limit, held_out):
    """For each resampling, what our threshold and the untested one come to in the population."""
    for seed in range(given.resamplings):
        drawn = np.random.default_rng(seed).integers(len(every.right), size=3 * held_out)
        plan, fresh = (Answers(every.confidence[at], every.right[at]) for at in np.split(drawn, [2 * held_out]))
        yield [
            every.counted(2.0 if one is None else one)
            for one in (certified(plan, fresh, limit).threshold, untested(fresh, limit))
        ]


def kept():
    rows = []
    for task, limits in LIMITS.items():
        every = population(task)
        for limit, held_out in ((limit, held_out) for limit in limits for held_out in (200, 2000)):
            ours, plain = zip(*resampled(every, limit, held_out), strict=True)
            broken = [np.mean([one.wrong > limit * one.answered for one in some]) for some in (ours, plain)]
            shares = np.array([one.answered / one.texts for one in ours])
            figures = [*broken, np.mean(shares > 0), shares.mean()]
            rows.append([task, limit, held_out, *(f"{figure:.1%}" for figure in figures)])
    show(["data", "limit", "held out", "broken", "broken if untested", "certified", "answered"], rows)


def banking():
    results = on_its_test(given.data, "banking-promise", "banking", max_error=0.05, **NO_CALLS)
    promise = results.promise
    rows = [
        [name, one.texts, f"{one.answered / one.texts:.1%}", f"{one.wrong / max(one.answered, 1):.1%}"]
        for name, one in (("held out", promise.held_out), ("test", promise.test))
    ]
    show([f"{results.chosen}, from {promise.threshold}", "texts", "answered", "wrong among those"], rows)


options = parser(__doc__)
options.add_argument("--resamplings", type=int, default=1000)
given = options.parse_args()
banking()
kept()
