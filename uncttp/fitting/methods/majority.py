"""The commonest label, or set of labels, for every text. Every fit scores it, as a yardstick."""

import numpy as np

from uncttp.classify.pipeline import Pipeline, SetRule, log_odds
from uncttp.fitting.learner import Learner
from uncttp.fitting.training_set import TrainingSet
from uncttp.fitting.trials import Trial
from uncttp.stats.results import MAJORITY


def _trial(data: TrainingSet) -> Trial:
    gold = data.gold[[row.id >= 0 for row in data.rows]]
    counts = np.bincount(gold, minlength=len(data.labels))
    commonest, share = int(counts.argmax()), counts.max() / counts.sum()
    pipeline = Pipeline(bias=np.log(counts.clip(1) / counts.sum()).astype(np.float32))
    if data.codebook.has_sets:
        given, rates = data.codebook.members(np.array([commonest]))[0], data.codebook.members(gold).mean(axis=0)
        calibration = [0.0] * (len(given) + 1) + log_odds(np.array([share])).tolist()
        rule = SetRule(np.where(given, 0.0, 1.0).tolist(), False, calibration)
        pipeline = Pipeline(bias=log_odds(rates).astype(np.float32), sets=rule)
    predicted = np.full(len(data.texts), commonest, np.int32)
    return Trial(MAJORITY, (), predicted, np.full(len(predicted), share), lambda: pipeline)


METHOD = Learner(name=MAJORITY, description="It gives every text the commonest label.", without_calls=_trial)
