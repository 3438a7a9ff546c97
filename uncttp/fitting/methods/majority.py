"""The commonest label for every text. Every fit scores it, as a yardstick."""

import numpy as np

from uncttp.classify.pipeline import Pipeline
from uncttp.fitting.learner import Learner
from uncttp.fitting.training_set import TrainingSet
from uncttp.fitting.trials import Trial
from uncttp.stats.results import MAJORITY


def _trial(data: TrainingSet) -> Trial:
    counts = np.bincount(data.gold, minlength=len(data.labels))
    pipeline = Pipeline(bias=np.log(counts.clip(1) / counts.sum()).astype(np.float32))
    predicted = np.full(len(data.texts), pipeline.bias.argmax(), np.int16)
    return Trial(MAJORITY, (), predicted, np.full(len(predicted), counts.max() / counts.sum()), lambda: pipeline)


METHOD = Learner(name=MAJORITY, description="It gives every text the commonest label.", without_calls=_trial)
