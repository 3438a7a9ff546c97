"""A linear head on the model's label probabilities, with no examples or with random ones."""

import dataclasses
from typing import Any

import numpy as np

from uncttp.classify.features import Features
from uncttp.classify.scorers import Head
from uncttp.data.task import FEW_LABELS
from uncttp.fitting.heads import Training, linear
from uncttp.fitting.learner import Learner, plain, random_sets
from uncttp.fitting.training_set import Asked
from uncttp.fitting.trials import Trial
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Input


def learn(features: Any, gold: Codes, labels: int) -> Head:
    from sklearn.linear_model import LogisticRegression

    if labels > FEW_LABELS:  # a weight for each pair of labels would be too many to learn
        return Head(Input.ANSWER, np.eye(labels, dtype=np.float32), np.zeros(labels, np.float32))
    return linear(Input.ANSWER, LogisticRegression(max_iter=200), features, gold, labels, standardise=True)


def head(asked: Asked) -> dict[str, Training]:
    source = Features(prompt=asked.answering.prompt, embedder=asked.answering.embedder)
    return {Input.ANSWER.value: asked.training(Input.ANSWER, learn, asked.features(Input.ANSWER), source)}


def _trial(asked: Asked) -> Trial:
    return dataclasses.replace(asked.data.blended(f"calibrated {asked.question.name}", asked.shared(head)), fuss=1)


METHOD = Learner(
    name="calibrated",
    description="It is a linear head on the model's answer.",
    needs=("model",),
    uses=("probabilities",),
    tied_to_model=True,
    questions=lambda data: [*plain(data), *random_sets(data)],
    learn=_trial,
)
