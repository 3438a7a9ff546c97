"""A linear head on a text's words."""

import logging
from typing import Any

from uncttp.classify.features import Features
from uncttp.classify.scorers import Head
from uncttp.classify.words import Words
from uncttp.fitting.heads import Training, linear
from uncttp.fitting.learner import Learner
from uncttp.fitting.training_set import TrainingSet
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Input

log = logging.getLogger(__name__)

_WORTH_SAYING = 5000  # texts
_LARGE = 10_000_000  # values of a sparse matrix, of which liblinear would make a copy three times the size


def learn(features: Any, gold: Codes, labels: int) -> Head:
    from sklearn.linear_model import SGDClassifier
    from sklearn.svm import LinearSVC

    if features.nnz > _LARGE:
        estimator = SGDClassifier("modified_huber", alpha=0.5 / len(gold), max_iter=15, tol=None, random_state=0)
    else:
        estimator = LinearSVC(dual=True, tol=0.05, random_state=0)
    return linear(Input.WORDS, estimator, features, gold, labels)


def head(data: TrainingSet) -> dict[str, Training]:
    if len(data.texts) > _WORTH_SAYING:
        log.info("Learning from the words of %s distinct texts.", f"{len(data.texts):,}")
    words, features = Words.learn([row.text for row in data.rows], len(data.labels))
    return {METHOD.name: data.training(Input.WORDS, learn, features, Features(words=words))}


METHOD: Learner = Learner(
    name="tfidf",
    description="It is a linear head on the text's words.",
    without_calls=lambda data: data.blended(METHOD.name, data.shared(head)),
)
