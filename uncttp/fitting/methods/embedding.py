"""A linear head on a sentence embedding. Long texts, unlabelled texts and a second model may each add another."""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from uncttp.classify.embedding.passages import Passages
from uncttp.classify.features import Embedder, Features, Scores
from uncttp.classify.pipeline import sigmoid, softmax
from uncttp.classify.scorers import KERNEL, Head, Kernel, PassageHead
from uncttp.fitting import blending
from uncttp.fitting.heads import Training, linear
from uncttp.fitting.learner import Learner
from uncttp.fitting.training_set import TrainingSet
from uncttp.stats.codebook import Codebook, Codes
from uncttp.stats.results import Input

if TYPE_CHECKING:
    from uncttp.fitting.unlabelled import Neighbourhood

_FREEDOM = 10  # the inverse of the penalty on a head's weights
_LONG = 0.05  # of the texts: if so many have several passages, those get a head
_SHORT = 3  # passages a text, on average, up to which the second model is tried
_TO_TELL, _TRIED_ON, _WORTH_ITS_TIME = 200, 1000, 0.01  # texts, texts, and what it must gain
_MOST_SEEDS = 5000  # labelled texts that labels are spread from


def _learn(features: Any, gold: Codes, labels: int, reads: Input = Input.EMBEDDING) -> Head:
    """Vectors of one subject lie close together, so their spread is first made the same for every task."""
    from sklearn.linear_model import LogisticRegression

    centre = features.mean(axis=0)
    spread = max(float(np.linalg.norm(features - centre, axis=1).mean()), 1e-3)
    estimator = LogisticRegression(C=_FREEDOM, max_iter=200)
    head = linear(reads, estimator, (features - centre) / spread, gold, labels)
    return Head(head.reads, head.weights / spread, head.bias - centre @ head.weights / spread)


def _learn_passages(codebook: Codebook, features: Passages, gold: Codes, labels: int) -> PassageHead:
    """Logistic regression in which a text's label is put down to its passages by their own scores."""
    from scipy import optimize

    held, centre = codebook.members(gold), features.vectors.mean(axis=0)
    vectors = features.vectors - centre

    def loss(guess: Any) -> tuple[float, Any]:
        weights, bias = guess[labels:].reshape(-1, labels).astype(np.float32), guess[:labels]
        peaks, shares = features.peaks(vectors @ weights)
        chances = (sigmoid if codebook.has_sets else softmax)(peaks + bias)
        likely = np.where(held, chances, 1 - chances if codebook.has_sets else 1).clip(1e-30)
        errors = chances - held
        slopes = vectors.T @ (shares * np.repeat(errors, features.counts, axis=0)) + weights / _FREEDOM
        value = -np.log(likely).sum(dtype=np.float64) + (guess @ guess) / (2 * _FREEDOM)
        return float(value), np.append(errors.sum(axis=0) + bias / _FREEDOM, slopes).astype(np.float64)

    start = np.zeros((vectors.shape[1] + 1) * labels)
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x.astype(np.float32)
    weights = best[labels:].reshape(-1, labels)
    return PassageHead(Input.PASSAGES, weights, best[:labels] - centre @ weights)


def _learn_with(unlabelled: "Neighbourhood", features: Scores, gold: Codes, labels: int) -> Kernel:
    guesses = softmax(2 * _learn(features, gold, labels).scores(unlabelled.vectors))
    return unlabelled.head(features[:_MOST_SEEDS], gold[:_MOST_SEEDS], guesses)


def head(data: TrainingSet) -> dict[str, Training]:
    """Empty if there is no embedding model."""
    if not data.embedder:
        return {}
    passages = data.embedder.passages([row.text for row in data.rows], data.context.cache)
    source, vectors = Features(embedder=data.embedder), passages.pooled()
    heads = {METHOD.name: data.training(Input.EMBEDDING, _learn, vectors, source)}
    if (passages.counts > 1).mean() >= _LONG:
        learn = partial(_learn_passages, data.codebook)
        heads[Input.PASSAGES.value] = data.training(Input.PASSAGES, learn, passages, source, takes_sets=True)
    if data.neighbourhood:
        heads[KERNEL] = data.training(Input.EMBEDDING, partial(_learn_with, data.neighbourhood), vectors, source)
    if passages.counts.mean() <= _SHORT and (second := _second(data, vectors)):
        features = second.vectors([row.text for row in data.rows], data.context.cache)
        learn_second = partial(_learn, reads=Input.SECOND)
        added = data.training(Input.SECOND, learn_second, features, Features(second=second))
        if len(data.texts) <= _TRIED_ON or _pays(data, heads[METHOD.name], added):  # it helps less with more texts
            heads[Input.SECOND.value] = added
    return heads


def _second(data: TrainingSet, vectors: Scores) -> Embedder | None:
    """If it pays for its time on the first texts, or if those are too few to tell, as it usually does."""
    if not (second := data.second_embedder) or len(data.texts) < _TO_TELL:
        return second
    gold, learn = data.gold[: min(_TRIED_ON, len(data.texts))], data.for_its_labels(_learn)
    features = vectors[: len(gold)], second.vectors([row.text for row in data.texts[: len(gold)]], data.context.cache)
    both = (Training(Input.EMBEDDING, learn, one, gold, len(data.labels), data.groups) for one in features)
    return second if _pays(data, *both) else None


def _pays(data: TrainingSet, first: Training, second: Training) -> bool:
    scores, own = [first.out_of_fold, second.out_of_fold], data.judge.metric
    gold, metric = data.gold[: len(scores[0])], dataclasses.replace(own, name="micro-f1" if own.sets else "accuracy")
    both, alone = (blending.cross_validated(some, gold, metric).predicted for some in (scores, scores[:1]))
    gain, error = metric.lead(gold, both, alone)
    return gain > max(_WORTH_ITS_TIME, error)


METHOD: Learner = Learner(
    name="embedding",
    description="It is a linear head on {inputs}.",
    needs=("embeddings",),
    without_calls=lambda data: data.blended(METHOD.name, data.shared(head)),
)
