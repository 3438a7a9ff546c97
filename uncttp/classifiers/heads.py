"""Linear heads. scikit-learn fits them, and only their weights are kept."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.svm import LinearSVC

from uncttp.classifiers.recipe import Input, Linear, Scores
from uncttp.classifiers.words import Words
from uncttp.data.task import FEW_LABELS
from uncttp.evaluation.clusters import Groups
from uncttp.evaluation.metrics import Codes

_MANY_TEXTS = 20_000  # past this, three folds are as good as five
_LARGE = 10_000_000  # values of a sparse matrix, of which liblinear would make a copy three times the size


def folds_of(gold: Codes, groups: Groups, deal: int = 0) -> NDArray[np.int_]:
    """The fold of each text. A group stays in one fold. Each `deal` gives other folds."""
    if groups is not None:
        _, first, group_of = np.unique(groups[: len(gold)], return_index=True, return_inverse=True)
        if len(first) > 1:
            return folds_of(gold[first], None, deal)[group_of]
    count = min(5 if len(gold) <= _MANY_TEXTS else 3, len(gold))
    kind = StratifiedKFold if np.bincount(gold).max() >= count else KFold
    splitter = kind(count, shuffle=bool(deal), random_state=deal or None)
    folds = np.zeros(len(gold), np.int_)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare labels, which the user is told of
        for fold, (_, held) in enumerate(splitter.split(gold, gold)):
            folds[held] = fold
    return folds


@dataclass
class Training:
    """One input's features. The first rows are distinct texts, and any further row repeats one of them."""

    kind: Input
    features: Any
    gold: Codes
    labels: int
    repeated: NDArray[np.int_] | None = None  # for each further row, the one that it repeats
    groups: Groups = None  # of the distinct texts
    words: Words | None = None  # that gave the features

    @cached_property
    def head(self) -> Linear:
        return _learn(self.kind, self.features, self.gold, self.labels)

    @cached_property
    def out_of_fold(self) -> Scores:
        return self.held_out(0)

    def held_out(self, deal: int) -> Scores:
        """Each distinct text's scores, from a head that has seen nothing of its group."""
        repeated = np.zeros(0, np.int_) if self.repeated is None else self.repeated
        folds = folds_of(self.gold[: len(self.gold) - len(repeated)], self.groups, deal)
        scores = np.zeros((len(folds), self.labels), np.float32)
        for fold in np.unique(folds):
            taught, held = np.flatnonzero(np.hstack([folds, folds[repeated]]) != fold), np.flatnonzero(folds == fold)
            known, new = self.features[taught], self.features[held]
            head = _learn(self.kind, known, self.gold[taught], self.labels)
            scores[held] = head.scores(self.words.as_if_new(new, known) if self.words else new)
        return scores


def _learn(kind: Input, features: Any, gold: Codes, labels: int) -> Linear:
    width, present = features.shape[1], np.unique(gold)
    weights, bias = np.zeros((width, labels), np.float32), np.zeros(labels, np.float32)
    if kind == "answer" and labels > FEW_LABELS:  # a weight for each pair of labels would be too many to learn
        return Linear(np.eye(labels, dtype=np.float32), bias)
    if len(present) < 2:
        return Linear(weights, bias)
    centre, scale = np.zeros(width, np.float32), np.ones(width, np.float32)
    if kind in ("hidden", "answer"):
        centre, scale = features.mean(axis=0), features.std(axis=0).clip(1e-3)
        features = (features - centre) / scale
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a head is judged by its held-out scores
        warnings.simplefilter("ignore", UserWarning)  # that there are nearly as many labels as texts
        model = _estimator(kind, features).fit(features, gold)
    found, offsets = np.atleast_2d(model.coef_).T / scale[:, None], np.atleast_1d(model.intercept_)
    if len(present) == 2:
        found, offsets = np.hstack([-found, found]) / 2, np.hstack([-offsets, offsets]) / 2
    bias[:] = model.decision_function(features[:1000]).min() if len(present) > 2 else -1 - np.abs(offsets).max()
    weights[:, present], bias[present] = found, offsets - centre @ found  # a label with no text keeps a low score
    return Linear(weights, bias)


def _estimator(kind: Input, features: Any) -> Any:
    """The strengths of regularisation were set on held-out texts of four data sets, and are not searched."""
    texts, width = features.shape
    if kind == "tfidf" and features.nnz > _LARGE:
        return SGDClassifier("modified_huber", alpha=0.5 / texts, max_iter=15, tol=None, random_state=0)
    if kind == "tfidf":
        return LinearSVC(dual=True, tol=0.05, random_state=0)
    if kind == "hidden":
        return RidgeClassifier(alpha=width / 2)
    return LogisticRegression(C=10 if kind == "embedding" else 1, max_iter=200)
