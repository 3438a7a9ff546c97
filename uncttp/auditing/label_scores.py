"""How likely each label is for texts that have one already, by heads that have not seen those texts."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.features import Scores, Shares
from uncttp.fitting import blending
from uncttp.fitting.heads import Training
from uncttp.fitting.methods import calibrated, hidden, stacked
from uncttp.fitting.training_set import TrainingSet
from uncttp.stats.clusters import of_some
from uncttp.stats.metrics import Codes, Metric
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
    metric = Metric("accuracy", labels, sets=data.judge.metric.sets)
    scores = [_steady(head) for head in stacked.free_heads(data).values()]
    probabilities = blending.blend(scores, gold, metric).probabilities(scores)
    if len(read := evidence.of) >= FEWEST:
        scores = [one[read] for one in scores]
        scores += [
            _steady(Training(kind, _LEARN[kind], one, gold[read], len(labels), groups=of_some(data.groups, read)))
            for kind, one in evidence.features.items()
        ]
        probabilities[read] = blending.blend(scores, gold[read], metric).probabilities(scores)
    return probabilities


def judged(data: TrainingSet, probabilities: Scores, gold: Codes) -> tuple[Shares, Codes]:
    """For each row, the chance that its label is wrong, and the likeliest label.

    A head gives a rare label little, whatever the text. But whoever gave it had a reason, and slips seldom land on it.
    So a commoner rival counts only as if the two were equally common.
    """
    held, rates = data.codebook.members(gold), data.codebook.members(data.judge.gold).mean(axis=0).clip(1e-9)
    if data.codebook.has_sets:
        against = np.where(held, (1 - probabilities) * np.minimum(rates / rates.mean(), 1), probabilities)
        wrong = against / (against + np.where(held, probabilities, 1 - probabilities)).clip(1e-12)
        return wrong.max(axis=1).astype(np.float64), data.codebook.of_members(_suggested(held, wrong))
    chances = probabilities * np.minimum(rates[gold, None] / rates, 1)
    return 1 - chances[held] / chances.sum(axis=1).clip(1e-30), chances.argmax(axis=1)


def _suggested(held: NDArray[np.bool_], wrong: Scores) -> NDArray[np.bool_]:
    """Each label is judged by itself. If every text has one, a text that would be left with none keeps the best."""
    found = held ^ (wrong > 0.5)
    if held.any(axis=1).all():
        empty = np.flatnonzero(~found.any(axis=1))
        found[empty, np.where(held, 1 - wrong, wrong)[empty].argmax(axis=1)] = True
    return found


def _steady(head: Training) -> Scores:
    """With few texts, a score depends on which others share its fold. So the folds are dealt several times."""
    deals = min(_MOST_DEALS, max(1, _TEXTS_IN_ALL_DEALS // len(head.gold)))
    return np.asarray(sum(map(head.held_out, range(deals))) / deals, np.float32)


def is_too_weak(data: TrainingSet, probabilities: Scores) -> bool:
    """A weak classifier's suspects are its own mistakes. Each label counts alike, however rare it is."""
    gold = data.judge.gold
    if sets := data.judge.metric.sets:
        held = sets.members(gold)
        given, counts = probabilities > held.mean(axis=0), held.sum(axis=0)
        skill = (given & held).sum(axis=0) / counts.clip(1) - (given & ~held).sum(axis=0) / (len(held) - counts).clip(1)
        is_no_chance = Metric("micro-f1", data.labels, data.groups, sets).beats_chance(gold, sets.of_members(given))
        return not (skill[counts > 0].mean() >= _LEAST_SKILL and is_no_chance)
    counts = np.bincount(gold, minlength=probabilities.shape[1])
    predicted = np.where(counts > 0, probabilities / counts.clip(1), 0).argmax(axis=1).astype(np.int16)
    present = int(np.count_nonzero(counts))
    recall = float(((predicted == gold) / counts[gold]).sum()) / present
    skilled = present > 1 and (recall - 1 / present) / (1 - 1 / present) >= _LEAST_SKILL
    return not (skilled and Metric("macro-f1", data.labels, data.groups).beats_chance(gold, predicted))
