"""Several labels to a text: a head for each label, a threshold for each, and a confidence in the whole set."""

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.features import Scores, Shares
from uncttp.classify.pipeline import SetRule
from uncttp.classify.scorers import Head
from uncttp.fitting.heads import Learn
from uncttp.stats.codebook import Codebook, Codes, Members
from uncttp.stats.metrics import Metric

_ENOUGH = 50  # texts of a label, from which its best threshold is taken as it was found


def for_each_label(learn: Learn, codebook: Codebook) -> Learn:
    """From a way to learn a linear head for one label to a text."""

    def learn_all(features: object, gold: Codes, labels: int) -> Head:
        weights, bias = [], []
        for held in codebook.members(gold).T:
            head = learn(features, held.astype(np.int16), 2)
            assert isinstance(head, Head)
            weights.append(head.weights[:, 1] - head.weights[:, 0])
            bias.append(head.bias[1] - head.bias[0] if held.any() != held.all() else 2 * (held.mean() - 0.5))
        return Head(head.reads, np.column_stack(weights), np.array(bias, np.float32))

    return learn_all


def rule_for(probabilities: Scores, held: Members, metric: Metric) -> SetRule:
    """From held-out probabilities, and the labels that those texts hold."""
    thresholds = [0.5] * held.shape[1]
    if metric.name == "micro-f1":
        thresholds = [_threshold(probabilities.ravel(), held.ravel())] * held.shape[1]
    elif metric.name != "accuracy":
        thresholds = [_threshold(*column) for column in zip(probabilities.T, held.T, strict=True)]
    at_least_one = bool(held.any(axis=1).all())
    given = SetRule(thresholds, at_least_one, []).decide(probabilities)
    calibration = _calibration(SetRule.evidence(probabilities, given), (given == held).all(axis=1))
    return SetRule(thresholds, at_least_one, calibration)


def _threshold(probability: Scores, held: NDArray[np.bool_]) -> float:
    """For calibrated probabilities, F1 is best from half its own best value up. With few texts, that is steadier."""
    order = np.argsort(-probability, kind="stable")
    f1 = 2 * np.cumsum(held[order]) / (np.arange(1, len(held) + 1) + held.sum())
    if held.sum() < _ENOUGH:
        return max(float(f1.max()) / 2, 0.1) if held.any() else 0.5
    best = int(f1.argmax())
    return float(probability[order[best : best + 2]].mean())


def _calibration(evidence: Shares, right: NDArray[np.bool_]) -> list[float]:
    """Half a right set and half a wrong one are added, so that it is never quite certain."""
    from sklearn.linear_model import LogisticRegression

    evidence = evidence[:, :-1]
    rows = np.vstack([evidence, *[evidence.mean(axis=0)] * 2])
    weights = np.append(np.ones(len(right)), [0.5, 0.5])
    model = LogisticRegression(max_iter=300).fit(rows, np.append(right, [True, False]), weights)
    return [*model.coef_[0].tolist(), float(model.intercept_[0])]
