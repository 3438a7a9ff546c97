"""How sure a head must be of a text for the language model not to be asked about it."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from uncttp.classifiers.recipe import Scores, Shares
from uncttp.evaluation.metrics import Codes

TOLERANCE = 0.005  # of the metric: what a cascade may be expected to lose against asking about every text
_WORTH_SETTLING = 0.1  # of the texts; to save fewer calls, nothing is given up
_NEIGHBOURS = 1 / 3  # of the texts; set on resamplings of the paper's training and validation files
NEVER = 2.0


def sure_enough(first: Codes, confidence: Shares, second: Codes, probabilities: Scores, step: float) -> float:
    """`first` are the head's labels, and `second` those with the model. One text is worth `step` of the metric.

    What settling a text loses is taken from the second stage's `probabilities`. Counting the texts that it mends
    would be far noisier. Few texts lose anything even so, and a threshold would stop just short of the first few. So
    each loss is shared among the texts of about the same confidence.
    """
    rows = np.arange(len(first))
    losses = step * np.abs(probabilities[rows, second] - probabilities[rows, first])
    order = np.argsort(confidence, kind="stable")
    losses[order] = uniform_filter1d(losses[order], max(1, round(_NEIGHBOURS * len(order))))
    levels, level_of = np.unique(-confidence, return_inverse=True)
    affordable = np.cumsum(np.bincount(level_of, losses)) <= TOLERANCE
    return float(-levels[affordable][-1]) if affordable[level_of].mean() >= _WORTH_SETTLING else NEVER
