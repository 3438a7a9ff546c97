"""The heads that need no call label the texts that they are sure of, and the rest go to a stack with the model."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from uncttp.classify.features import Scores, Shares
from uncttp.classify.pipeline import Gate
from uncttp.fitting.methods import stacked
from uncttp.fitting.training_set import Asked, TrainingSet
from uncttp.fitting.trials import Trial
from uncttp.stats.metrics import Codes

TOLERANCE = 0.005  # of the metric: what it may be expected to lose against asking about every text
_WORTH_SETTLING = 0.1  # of the texts; to save fewer calls, nothing is given up
_NEIGHBOURS = 1 / 3  # of the texts; set on resamplings of the paper's training and validation files
_NEVER = 2.0


def sure_enough(first: Codes, confidence: Shares, second: Codes, probabilities: Scores, step: float) -> float:
    """`first` are the head's labels, and `second` those with the model. One text is worth `step` of the metric.

    What settling a text loses is taken from the second stage's `probabilities`. Counting the texts that it mends
    would be far noisier. Few texts lose anything even so, and a threshold would stop just short of the first few. So
    each loss is shared among the texts of about the same confidence.
    """
    from scipy.ndimage import uniform_filter1d

    rows = np.arange(len(first))
    losses = step * np.abs(probabilities[rows, second] - probabilities[rows, first])
    order = np.argsort(confidence, kind="stable")
    losses[order] = uniform_filter1d(losses[order], max(1, round(_NEIGHBOURS * len(order))))
    levels, level_of = np.unique(-confidence, return_inverse=True)
    affordable = np.cumsum(np.bincount(level_of, losses)) <= TOLERANCE
    return float(-levels[affordable][-1]) if affordable[level_of].mean() >= _WORTH_SETTLING else _NEVER


def _trial(asked: Asked) -> Trial:
    data, texts = asked.data, len(asked.gold)
    first, second = data.shared(stacked.free_stack), asked.shared(stacked.stack)
    predicted, probability = first.predicted[:texts], first.probability[:texts]
    probabilities = data.held_out(stacked.heads_with_the_model(asked).values()).probabilities
    sure = sure_enough(predicted, probability, second.predicted, probabilities, data.judge.metric.step(asked.gold))
    settled = probability >= sure
    return Trial(
        contender=f"{first.contender}, then {second.contender.rpartition('+')[2]}",
        inputs=second.inputs,
        predicted=np.where(settled, predicted, second.predicted),
        probability=np.where(settled, probability, second.probability),
        pipeline=lambda: replace(second.pipeline(), gate=Gate(first.pipeline(), sure)),
        settled=settled,
        first=first,
        allowance=TOLERANCE if settled.any() else 0.0,
    )


def _least_asked(data: TrainingSet) -> float:
    """To mend the errors of its heads, it has to ask about at least twice as many texts."""
    return 2 * float(np.mean(data.shared(stacked.free_stack).predicted != data.judge.gold))


METHOD = dataclasses.replace(
    stacked.METHOD,
    name="cascade",
    description="A head that makes no call answers what it is sure of, and the model is asked about the rest: "
    "{asked} of the test texts.",
    needs=("model",),
    learn=_trial,
    least_asked=_least_asked,
)
