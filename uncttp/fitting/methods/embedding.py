"""A linear head on a sentence embedding."""

from typing import Any

from uncttp.classify.features import Features
from uncttp.classify.scorers import Head
from uncttp.fitting.heads import Training, linear
from uncttp.fitting.learner import Learner
from uncttp.fitting.training_set import TrainingSet
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Input


def _learn(features: Any, gold: Codes, labels: int) -> Head:
    from sklearn.linear_model import LogisticRegression

    return linear(Input.EMBEDDING, LogisticRegression(C=10, max_iter=200), features, gold, labels)


def head(data: TrainingSet) -> dict[str, Training]:
    """Empty if there is no embedding model."""
    if not data.embedder:
        return {}
    features = data.embedder.encoder.embed([row.text for row in data.rows], data.context.cache)
    return {METHOD.name: data.training(Input.EMBEDDING, _learn, features, Features(embedder=data.embedder))}


METHOD: Learner = Learner(
    name="embedding",
    description="It is a linear head on the text's embedding.",
    needs=("embeddings",),
    without_calls=lambda data: data.blended(METHOD.name, data.shared(head)),
)
