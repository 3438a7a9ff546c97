"""How sure a head must be of a text for the language model not to be asked about it."""

import numpy as np

from uncttp.classifiers.recipe import Scores, Shares
from uncttp.evaluation.metrics import Codes

TOLERANCE = 0.005  # of the metric: what a cascade may be expected to lose against asking about every text
_WORTH_SETTLING = 0.1  # of the texts; to save fewer calls, nothing is given up
NEVER = 2.0


def sure_enough(first: Codes, confidence: Shares, second: Codes, probabilities: Scores, step: float) -> float:
    """`first` are the head's labels, and `second` those with the model. One text is worth `step` of the metric.

    What settling a text loses is taken from the second stage's `probabilities`. Counting the texts that it mends
    would be far noisier, and would flatter the threshold that the count chose.
    """
    rows = np.arange(len(first))
    losses = step * np.abs(probabilities[rows, second] - probabilities[rows, first])
    levels, level_of = np.unique(-confidence, return_inverse=True)
    affordable = np.cumsum(np.bincount(level_of, losses)) <= TOLERANCE
    return float(-levels[affordable][-1]) if affordable[level_of].mean() >= _WORTH_SETTLING else NEVER
