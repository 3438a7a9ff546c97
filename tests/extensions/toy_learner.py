"""A method with no linear head: a text's nearest training texts, by their words, vote on its label."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from uncttp.classify.checks import check_array
from uncttp.classify.features import Features
from uncttp.classify.words import Words
from uncttp.fitting.learner import Learner
from uncttp.stats.results import Input

VOTERS = 7


class Neighbours(Struct, frozen=True):
    reads: Input
    vectors: np.ndarray  # training texts by features
    votes: np.ndarray  # training texts by labels

    @property
    def width(self):
        return self.vectors.shape[1]

    def scores(self, features):
        nearest = np.argsort(-(features @ self.vectors.T), axis=1, kind="stable")[:, :VOTERS]
        return self.votes[nearest].mean(axis=1)

    def times(self, weight):
        return replace(self, votes=np.float32(weight) * self.votes)

    def check(self, width, labels):
        check_array("the neighbours", self.vectors, None, width)
        check_array("the votes", self.votes, len(self.vectors), labels)


def learn(features, gold, labels):
    return Neighbours(Input.WORDS, features.toarray(), np.eye(labels, dtype=np.float32)[gold])


def trial(data):
    words, features = Words.learn([row.text for row in data.rows], len(data.labels))
    return data.blended("knn", {"neighbours": data.training(Input.WORDS, learn, features, Features(words=words))})


METHOD = Learner(
    name="knn",
    description="The nearest training texts vote.",
    without_calls=trial,
    scorers={"neighbours": Neighbours},
)
