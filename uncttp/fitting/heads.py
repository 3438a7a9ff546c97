"""Learning a scorer from some features, with out-of-fold scores. scikit-learn is slow to import, so that waits."""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncttp.classify.features import Features, Scores
from uncttp.classify.scorers import Head, Scorer
from uncttp.stats.clusters import Groups
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Input

_MANY_TEXTS = 20_000  # past this, three folds are as good as five

Learn = Callable[[Any, Codes, int], Scorer]  # from features, their labels, and how many labels the task has


def folds_of(gold: Codes, groups: Groups, deal: int = 0) -> NDArray[np.int_]:
    """The fold of each text. A group stays in one fold. Each `deal` gives other folds."""
    from sklearn.model_selection import KFold, StratifiedKFold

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
    """One scorer's features. The first rows are distinct texts, and any further row repeats one or is a name."""

    reads: Input
    learn: Learn
    features: Any
    gold: Codes
    labels: int
    groups: Groups = None  # of the distinct texts
    repeated: NDArray[np.int_] | None = None  # for each further row, the one that it repeats, or -1
    source: Features = dataclasses.field(default_factory=Features)  # of the features

    @cached_property
    def scorer(self) -> Scorer:
        return self.learn(self.features, self.gold, self.labels)

    @cached_property
    def out_of_fold(self) -> Scores:
        return self.held_out(0)

    def held_out(self, deal: int) -> Scores:
        """Each distinct text's scores, from a scorer that has seen nothing of its group."""
        repeated = np.zeros(0, np.int_) if self.repeated is None else self.repeated
        folds = folds_of(self.gold[: len(self.gold) - len(repeated)], self.groups, deal)
        scores, words = np.zeros((len(folds), self.labels), np.float32), self.source.words
        of_rows = np.hstack([folds, np.where(repeated < 0, -1, folds[repeated])])
        for fold in np.unique(folds):
            has_a_text = np.isin(self.gold, self.gold[(of_rows != fold) & (of_rows >= 0)])  # else its name is left out
            taught, held = np.flatnonzero((of_rows != fold) & has_a_text), np.flatnonzero(folds == fold)
            known, new = self.features[taught], self.features[held]
            scorer = self.learn(known, self.gold[taught], self.labels)
            scores[held] = scorer.scores(words.as_if_new(new, known) if words else new)
        return scores


def linear(reads: Input, estimator: Any, features: Any, gold: Codes, labels: int, *, standardise: bool = False) -> Head:
    """The weights that `estimator` finds. Each method's regularisation was set on four data sets, and is fixed."""
    from sklearn.exceptions import ConvergenceWarning

    width, present = features.shape[1], np.unique(gold)
    weights, bias = np.zeros((width, labels), np.float32), np.zeros(labels, np.float32)
    if len(present) < 2:
        return Head(reads, weights, bias)
    centre, scale = np.zeros(width, np.float32), np.ones(width, np.float32)
    if standardise:
        centre, scale = features.mean(axis=0), features.std(axis=0).clip(1e-3)
        features = (features - centre) / scale
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a head is judged by its held-out scores
        warnings.simplefilter("ignore", UserWarning)  # that there are nearly as many labels as texts
        model = estimator.fit(features, gold)
    found, offsets = np.atleast_2d(model.coef_).T / scale[:, None], np.atleast_1d(model.intercept_)
    if len(present) == 2:
        found, offsets = np.hstack([-found, found]) / 2, np.hstack([-offsets, offsets]) / 2
    bias[:] = model.decision_function(features[:1000]).min() if len(present) > 2 else -1 - np.abs(offsets).max()
    weights[:, present], bias[present] = found, offsets - centre @ found  # a label with no text keeps a low score
    return Head(reads, weights, bias)
