"""From heads' out-of-fold scores to probabilities, and from those to the label that serves the metric best."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from uncttp.classify.features import Scores
from uncttp.classify.pipeline import Rule, softmax
from uncttp.fitting.heads import folds_of
from uncttp.stats.metrics import Codes, Metric

_WEIGHT_PENALTY, _BIAS_PENALTY = 0.1, 0.5  # against the summed log loss, so they matter only with few texts


class Blend(Struct, frozen=True):
    """One weight for each head and one bias for each label. So few can be learnt from few texts."""

    weights: list[float]
    bias: Scores
    rule: Rule

    def probabilities(self, scores: Sequence[Scores]) -> Scores:
        return _probabilities(self.weights, self.bias, scores)


def blend(scores: Sequence[Scores], gold: Codes, metric: Metric) -> Blend:
    """No weight is below 0, so a head that does not help drops out."""
    from scipy import optimize

    heads, rows = len(scores), np.arange(len(gold))
    spreads = np.array([max(float(one.std(axis=1).mean()), 1e-6) for one in scores])

    def loss(guess: Any) -> tuple[float, Any]:
        weights, bias = guess[:heads], guess[heads:]
        errors = _probabilities((weights / spreads).tolist(), bias, scores)
        value = -np.log(errors[rows, gold].clip(1e-30)).sum(dtype=np.float64)
        errors[rows, gold] -= 1
        slopes = np.array([(errors * one).sum(dtype=np.float64) for one in scores]) / spreads
        penalty = np.hstack([_WEIGHT_PENALTY * weights, _BIAS_PENALTY * bias])
        gradient = np.hstack([slopes, errors.sum(axis=0, dtype=np.float64)]) + penalty
        return float(value + penalty @ guess / 2) / len(gold), gradient / len(gold)

    start = np.hstack([np.ones(heads) / heads, np.zeros(len(metric.labels))])
    bounds = optimize.Bounds(np.where(np.arange(len(start)) < heads, 0, -np.inf), np.inf)
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    weights, bias = (best[:heads] / spreads).tolist(), best[heads:].astype(np.float32)
    return Blend(weights, bias, _tuned(_probabilities(weights, bias, scores), gold, metric))


def cross_validated(scores: Sequence[Scores], gold: Codes, metric: Metric) -> tuple[Codes, Scores]:
    """Each text's label and probabilities, from a blend and a rule that have not seen it."""
    folds, predicted, probabilities = folds_of(gold, metric.groups), np.zeros_like(gold), np.zeros_like(scores[0])
    for held in (folds == fold for fold in np.unique(folds)):
        found = blend([one[~held] for one in scores], gold[~held], metric)
        probabilities[held] = found.probabilities([one[held] for one in scores])
        predicted[held] = found.rule.decide(probabilities[held])
    return predicted, probabilities


def _probabilities(weights: Sequence[float], bias: Scores, scores: Sequence[Scores]) -> Scores:
    logits = sum((weight * one for weight, one in zip(weights, scores, strict=True)), bias.astype(np.float32))
    return softmax(logits)


def _tuned(probabilities: Scores, gold: Codes, metric: Metric) -> Rule:
    if metric.label is not None and (gold == metric.label).any():
        from sklearn.metrics import precision_recall_curve

        precision, recall, cuts = precision_recall_curve(gold == metric.label, probabilities[:, metric.label])
        best = int(np.argmax((precision * recall / (precision + recall).clip(1e-9))[:-1]))
        return Rule(label=metric.label, threshold=float(cuts[best] + (cuts[best - 1] if best else 0)) / 2)
    if metric.name == "macro-f1":
        rates = np.bincount(gold, minlength=len(metric.labels)).clip(1) / len(gold)
        rules = [Rule(), *(Rule(boosts=(rates**-power).tolist()) for power in (0.25, 0.5, 0.75, 1))]
        return max(rules, key=lambda rule: metric.of(gold, rule.decide(probabilities)))
    return Rule()
