"""A linear head on a local model's hidden state."""

import dataclasses
from typing import Any

import numpy as np

from uncttp.classify.features import DEPTHS, Features, Scores
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.scorers import Head
from uncttp.fitting.heads import Training, linear
from uncttp.fitting.learner import Learner
from uncttp.fitting.training_set import Asked, TrainingSet
from uncttp.fitting.trials import Question, Trial
from uncttp.stats.metrics import Codes
from uncttp.stats.results import ZERO_SHOT, Input

_FROM_MORE_TEXTS = 0.05  # what it may yet gain by learning from the rest of the sample
_TOLERANCE = 0.005  # of the metric: what it may lose by reading fewer depths


def learn(features: Any, gold: Codes, labels: int) -> Head:
    from sklearn.linear_model import RidgeClassifier

    return linear(Input.STATE, RidgeClassifier(alpha=features.shape[1] / 2), features, gold, labels, standardise=True)


def questions(data: TrainingSet) -> list[Question]:
    """A local model gives the state and zero-shot's answer in one pass."""
    return [Question(ZERO_SHOT, Pipeline(depths=DEPTHS))]


def head(asked: Asked) -> dict[str, Training]:
    """If time counts, on the fewest depths that are about as good as all. The layers above need not run."""
    states, width = asked.features(Input.STATE), asked.engine.state_width()

    def on(features: Scores, depths: tuple[int, ...]) -> dict[str, Training]:
        return {METHOD.name: asked.training(Input.STATE, learn, features, Features(depths=depths))}

    def score(heads: dict[str, Training]) -> float:
        return asked.data.judge.metric.of(asked.gold, asked.data.held_out(heads.values()).predicted)

    if not states.shape[1]:  # the model rejected every text
        return on(np.zeros((len(states), 1), np.float32), DEPTHS)
    if states.shape[1] < width * len(DEPTHS):  # some depth is not shown, and only the last is sure to be
        return on(states[:, -width:], DEPTHS[-1:])
    if not asked.data.judge.thrifty:
        return on(states, DEPTHS)
    enough = score(deepest := on(states, DEPTHS)) - _TOLERANCE
    shallower = (on(states[:, : states.shape[1] * n // len(DEPTHS)], DEPTHS[:n]) for n in range(1, len(DEPTHS)))
    return next((heads for heads in shallower if score(heads) >= enough), deepest)


def _trial(asked: Asked) -> Trial:
    return dataclasses.replace(asked.data.blended(METHOD.name, asked.shared(head)), growth=_FROM_MORE_TEXTS)


METHOD: Learner = Learner(
    name="hidden",
    description="It is a linear head on the model's hidden state.",
    needs=("states",),
    tied_to_model=True,
    questions=questions,
    learn=_trial,
)
