"""Simulated example sets and texts, put through the real statistics and search. bench/ uses them too."""

from types import SimpleNamespace

import anyio
import numpy as np
from scipy.special import expit, logit

from uncttp.evaluation.search import validate
from uncttp.stats import race
from uncttp.stats.marks import Marks
from uncttp.stats.results import LEVEL
from uncttp.stats.significance import compare

BASE = 0.65
_DIFFICULTY = 2.0  # the spread of texts, in logits
_FLATTENING = np.sqrt(1 + 0.346 * _DIFFICULTY**2)  # how much that spread pulls accuracy toward a half


def answers(chance, accuracies, difficulty):
    """Whether each set, of about the given accuracy, answers each text rightly."""
    strength = _FLATTENING * logit(np.clip(accuracies, 0.02, 0.98))
    return (chance.random((*strength.shape, len(difficulty))) < expit(strength[..., None] - difficulty)).astype(float)


def finds_a_difference(chance, *, gain=0.0, spread=0.0, seeds=3, texts=200, groups=1):
    """One trial. Each side sends the best of its groups on validation to the test. Sets differ by `spread`."""
    sets = BASE + np.array([gain, 0])[:, None, None] + chance.normal(0, spread, (2, groups, seeds))
    chosen = answers(chance, sets, chance.normal(0, _DIFFICULTY, 300)).mean(axis=(2, 3)).argmax(axis=1)
    return compare(*answers(chance, sets[[0, 1], chosen], chance.normal(0, _DIFFICULTY, texts))).p < LEVEL


class Replay:
    """A scorer that reads its marks from a table, and counts them as calls."""

    engine = SimpleNamespace(rough=False)

    def __init__(self, correct):
        self.correct, self.calls = correct, 0

    async def mark(self, title, contenders, texts, among=0):
        found = {name: self.correct[name][:, texts].astype(np.int16) for name in contenders}
        self.calls += sum(marks.size for marks in found.values())
        return {
            name: Marks(marks, np.ones(len(texts), np.int16), np.arange(len(marks))) for name, marks in found.items()
        }


def raced(correct, order):
    """The race's winner, the full search's, and the race's share of the calls."""
    scorer = Replay(correct)
    _, winners = anyio.run(validate, scorer, correct, {"contest": list(correct)}, list(order), "race", "")
    return winners["contest"], race.best(correct), scorer.calls / sum(marks.size for marks in correct.values())


def race_trial(chance, gap, texts=1500):
    """Six categories, one ahead by `gap`. The share of the calls, and the true accuracy lost against a full search."""
    truth = chance.permutation([BASE + gap, *[BASE] * 5])
    correct = answers(chance, np.repeat(truth[:, None], 3, axis=1), chance.normal(0, _DIFFICULTY, texts))
    ours, fulls, share = raced(dict(enumerate(correct)), range(texts))
    return share, truth[fulls] - truth[ours]
