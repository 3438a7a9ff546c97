"""From heads' out-of-fold scores to probabilities, and from those to the label that serves the metric best."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from uncttp.classify.features import Scores, Shares
from uncttp.classify.labeller import probability_of
from uncttp.classify.pipeline import Rule, SetRule, sigmoid, softmax
from uncttp.fitting import sets
from uncttp.fitting.heads import folds_of
from uncttp.stats.metrics import Codes, Metric

# These stand against the summed log loss, so they matter only with few texts. The heads then weigh about the same,
# and never nothing, which would give every text one label.
_WEIGHT_PENALTY, _BIAS_PENALTY, _BIAS_PENALTY_OF_SETS = 0.1, 3.0, 0.1
_PULL_TOGETHER, _PULL_UP = 2.0, 1.0


class HeldOut(NamedTuple):
    predicted: Codes
    probabilities: Scores
    confidence: Shares


class Blend(Struct, frozen=True):
    """One weight for each head and one bias for each label. So few can be learnt from few texts."""

    weights: list[float]
    bias: Scores
    rule: Rule = Rule()
    sets: SetRule | None = None

    def probabilities(self, scores: Sequence[Scores]) -> Scores:
        return (sigmoid if self.sets else softmax)(_logits(self.weights, self.bias, scores))

    def labelled(self, scores: Sequence[Scores], metric: Metric) -> HeldOut:
        probabilities = self.probabilities(scores)
        if self.sets and metric.sets:
            given = self.sets.decide(probabilities)
            return HeldOut(metric.sets.of_members(given), probabilities, self.sets.confidence(probabilities, given))
        predicted = self.rule.decide(probabilities)
        return HeldOut(predicted, probabilities, probability_of(predicted, probabilities))


def blend(scores: Sequence[Scores], gold: Codes, metric: Metric) -> Blend:
    from scipy import optimize

    heads, labels = len(scores), len(metric.labels)
    held = metric.sets.members(gold) if metric.sets else gold[:, None] == np.arange(labels)
    spreads = np.array([max(float(one.std(axis=0 if metric.sets else 1).mean()), 1e-6) for one in scores])
    squash, bias_penalty = (sigmoid, _BIAS_PENALTY_OF_SETS) if metric.sets else (softmax, _BIAS_PENALTY)

    def loss(guess: Any) -> tuple[float, Any]:
        weights, bias = guess[:heads], guess[heads:]
        errors = squash(_logits((weights / spreads).tolist(), bias, scores))
        likely = np.where(held, errors, 1 - errors) if metric.sets else errors[held]
        value = -np.log(likely.clip(1e-30)).sum(dtype=np.float64)
        errors -= held
        slopes = np.array([(errors * one).sum(dtype=np.float64) for one in scores]) / spreads
        on_the_sum = heads * _PULL_TOGETHER - _PULL_UP
        value += on_the_sum * np.log(weights.sum()) - _PULL_TOGETHER * np.log(weights).sum()
        slopes += on_the_sum / weights.sum() - _PULL_TOGETHER / weights
        penalty = np.hstack([_WEIGHT_PENALTY * weights, bias_penalty * bias])
        gradient = np.hstack([slopes, errors.sum(axis=0, dtype=np.float64)]) + penalty
        return float(value + penalty @ guess / 2) / len(gold), gradient / len(gold)

    start = np.hstack([np.ones(heads) / heads, np.zeros(labels)])
    bounds = optimize.Bounds(np.where(np.arange(len(start)) < heads, 1e-3, -np.inf), np.inf)
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
    weights, bias = (best[:heads] / spreads).tolist(), best[heads:].astype(np.float32)
    probabilities = squash(_logits(weights, bias, scores))
    if metric.sets:
        return Blend(weights, bias, sets=sets.rule_for(probabilities, held, metric))
    return Blend(weights, bias, _tuned(probabilities, gold, metric))


def cross_validated(scores: Sequence[Scores], gold: Codes, metric: Metric) -> HeldOut:
    """For each text, from a blend and a rule that have not seen it."""
    folds = folds_of(gold, metric.groups)
    every = HeldOut(np.zeros(len(gold), np.int32), np.zeros_like(scores[0]), np.zeros(len(gold)))
    for held in (folds == fold for fold in np.unique(folds)):
        found = blend([one[~held] for one in scores], gold[~held], metric)
        some = found.labelled([one[held] for one in scores], metric)
        every.predicted[held], every.probabilities[held], every.confidence[held] = some
    return every


def _logits(weights: Sequence[float], bias: Scores, scores: Sequence[Scores]) -> Scores:
    return sum((weight * one for weight, one in zip(weights, scores, strict=True)), bias.astype(np.float32))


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
