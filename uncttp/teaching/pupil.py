"""The head that learns the model's answers: kernel ridge regression on a text's embedding and its words.

It has a closed form, so a round of new answers extends it, and nothing is fitted again.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from uncttp.classify.features import Embedder, Scores
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.scorers import KERNEL, Head, Kernel, Scorers, centred, likeness
from uncttp.classify.words import Words
from uncttp.stats.metrics import Codes
from uncttp.stats.results import Input
from uncttp.teaching.doubt import Tried

Places = NDArray[np.int_]

MOST = 8000  # texts that it learns from, as its memory grows with the square of their number
_OF_WORDS, _OF_BIAS, _RIDGE = 0.4, 0.1, 0.15  # in the kernel, of which the embedding has what the words leave
_RECENT = 0.4  # of the learnt texts: those that met a head much like today's
_BLOCK = 500  # texts


@dataclass(frozen=True)
class Described:
    """Some texts, as the head reads them."""

    words: Any
    vectors: Scores | None

    def __len__(self) -> int:
        return int(self.words.shape[0])

    def __getitem__(self, places: Places | slice) -> "Described":
        return Described(self.words[places], None if self.vectors is None else self.vectors[places])

    def scores(self, head: Pipeline) -> Scores:
        inputs = {Input.WORDS: self.words, Input.EMBEDDING: self.vectors}
        return np.asarray(sum((one.scores(inputs[one.reads]) for one in head.scorers.values()), head.bias), np.float32)


class Pupil:
    def __init__(self, texts: Described, words: Words, embedder: Embedder | None, labels: int) -> None:
        """It can learn from these `texts`, which it knows by their places."""
        self._texts, self._words, self._embedder, self._labels = texts, words, embedder, labels
        self._centre = np.zeros(0, np.float32) if texts.vectors is None else texts.vectors.mean(axis=0)
        self._of_words = 1.0 if texts.vectors is None else _OF_WORDS
        self.learnt: Places = np.zeros(0, np.int_)
        self._answers: Codes = np.zeros(0, np.int16)
        self._at_random = np.zeros(0, np.bool_)
        # With L for the kernel's Cholesky factor, these are blocks of rows: of L's inverse up to the diagonal, of
        # that times the targets, and of the scores that each text had before it was learnt.
        self._inverse: list[Scores] = []
        self._solved, self._before = [np.zeros((0, labels), np.float32)], list[Scores]()

    def alike(self, places: Places) -> Any:
        """Vectors whose products say how alike these texts are."""
        vectors = self._texts.vectors
        return self._texts.words[places] if vectors is None else centred(vectors[places], self._centre)

    def learn(self, places: Places, answers: Codes, at_random: NDArray[np.bool_]) -> None:
        """Past `MOST` texts, it learns no more."""
        room = MOST - len(self.learnt)
        for start in range(0, min(len(places), room), _BLOCK):
            block = slice(start, min(start + _BLOCK, room))
            self._extend(places[block], self._targets(answers[block]))
            self._answers = np.hstack([self._answers, answers[block]])
            self._at_random = np.hstack([self._at_random, at_random[block]])

    def taught(self) -> tuple[Pipeline, Tried]:
        """The head as it is now, and fair evidence of how far it can be trusted. It must have learnt something.

        A text that was drawn at random is scored as if it had been left out. One that was picked for its doubt is
        not, as the others are then those that made it doubtful. It has the scores that it was picked with.
        """
        weights, diagonal = self._backward(np.vstack(self._solved)), np.zeros(len(self.learnt), np.float32)
        for block in self._inverse:
            diagonal[: block.shape[1]] += np.einsum("ij,ij->j", block, block)
        left_out = self._targets(self._answers) - weights / diagonal[:, None]
        scores = np.where(self._at_random[:, None], left_out, np.vstack(self._before))
        fair = self._at_random | (np.arange(len(scores)) >= (1 - _RECENT) * len(scores))
        return self._head(weights), Tried(scores[fair], self._answers[fair], self._at_random[fair])

    def _head(self, weights: Scores) -> Pipeline:
        of_words = np.ascontiguousarray(self._texts.words[self.learnt].T @ (self._of_words * weights))
        scorers = Scorers({Input.WORDS: Head(Input.WORDS, of_words, np.zeros(self._labels, np.float32))})
        if self._embedder:
            anchors = self.alike(self.learnt)
            scorers[KERNEL] = Kernel(Input.EMBEDDING, self._centre, anchors, (1 - self._of_words) * weights)
        bias = _OF_BIAS * weights.sum(axis=0)
        return Pipeline(words=self._words, embedder=self._embedder, scorers=scorers, bias=bias)

    def _targets(self, answers: Codes) -> Scores:
        return np.asarray((answers[:, None] == np.arange(self._labels)) - 1 / self._labels, np.float32)

    def _extend(self, new: Places, targets: Scores) -> None:
        old, self.learnt = len(self.learnt), np.hstack([self.learnt, new])
        words = self._texts.words
        kernel = self._of_words * (words[self.learnt] @ words[new].T).toarray() + _OF_BIAS
        if self._embedder:
            kernel += (1 - self._of_words) * likeness(self.alike(self.learnt), self.alike(new))
        across = np.vstack([kernel[:0], *(block @ kernel[: block.shape[1]] for block in self._inverse)])
        rest = (kernel[old:] - across.T @ across).astype(np.float64) + _RIDGE * np.eye(len(new))
        corner = linalg.solve_triangular(linalg.cholesky(rest, lower=True), np.eye(len(new)), lower=True)
        corner, before = corner.astype(np.float32), across.T @ np.vstack(self._solved)
        self._inverse.append(np.hstack([-corner @ self._backward(across).T, corner]))
        self._solved.append(corner @ (targets - before))
        self._before.append(before)

    def _backward(self, columns: Scores) -> Scores:
        """The transpose of L's inverse, times these."""
        product = np.zeros_like(columns)
        for block in self._inverse:
            rows, end = block.shape
            product[:end] += block.T @ columns[end - rows : end]
        return product
