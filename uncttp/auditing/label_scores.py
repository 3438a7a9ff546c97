"""How likely each label is for texts that have one already, by heads that have not seen those texts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.features import Scores
from uncttp.fitting import blending
from uncttp.fitting.heads import Training
from uncttp.fitting.methods import calibrated, hidden, stacked
from uncttp.fitting.training_set import TrainingSet
from uncttp.stats.clusters import of_some
from uncttp.stats.metrics import Metric
from uncttp.stats.results import Input

FEWEST = 20  # texts that a head can be learnt from
_LEAST_SKILL = 0.2  # of the way from guessing to being always right
_LEARN = {Input.ANSWER: calibrated.learn, Input.STATE: hidden.learn}
_MOST_DEALS, _TEXTS_IN_ALL_DEALS = 5, 30_000


class Evidence(NamedTuple):
    """What the language model made of some of the texts."""

    of: NDArray[np.int_]  # their places
    features: Mapping[Input, Scores]


def held_out_probabilities(data: TrainingSet, evidence: Evidence) -> Scores:
    """For each distinct text. One that the model has read gets a blend that weighs that too."""
    gold, labels = data.judge.gold, data.labels
    metric, scores = Metric("accuracy", labels), [_steady(head) for head in stacked.free_heads(data).values()]
    probabilities = blending.blend(scores, gold, metric).probabilities(scores)
    if len(read := evidence.of) >= FEWEST:
        scores = [one[read] for one in scores]
        scores += [
            _steady(Training(kind, _LEARN[kind], one, gold[read], len(labels), groups=of_some(data.groups, read)))
            for kind, one in evidence.features.items()
        ]
        probabilities[read] = blending.blend(scores, gold[read], metric).probabilities(scores)
    return probabilities


def _steady(head: Training) -> Scores:
    """With few texts, a score depends on which others share its fold. So the folds are dealt several times."""
    deals = min(_MOST_DEALS, max(1, _TEXTS_IN_ALL_DEALS // len(head.gold)))
    return np.asarray(sum(map(head.held_out, range(deals))) / deals, np.float32)


def is_too_weak(data: TrainingSet, probabilities: Scores) -> bool:
    """A weak classifier's suspects are its own mistakes. Each label counts alike, however rare it is."""
    gold = data.judge.gold
    counts = np.bincount(gold, minlength=probabilities.shape[1])
    predicted = np.where(counts > 0, probabilities / counts.clip(1), 0).argmax(axis=1).astype(np.int16)
    present = int(np.count_nonzero(counts))
    recall = float(((predicted == gold) / counts[gold]).sum()) / present
    skilled = present > 1 and (recall - 1 / present) / (1 - 1 / present) >= _LEAST_SKILL
    return not (skilled and Metric("macro-f1", data.labels, data.groups).beats_chance(gold, predicted))
