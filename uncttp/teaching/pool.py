"""The texts that are held in memory for the head to choose from: all of a usual pile, and a sample of a large one."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

import numpy as np

from uncttp.classify.features import Embedder, Scores
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.words import Words
from uncttp.stats.metrics import Codes
from uncttp.teaching.doubt import margins_of
from uncttp.teaching.pile import Pile
from uncttp.teaching.pupil import Described, Places, Pupil

Counting = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]  # shows work on so many texts

_MOST_TEXTS, _MOST_CHARACTERS, _FEWEST_TEXTS = 40_000, 4_000_000, 2000
_STAND_INS = 0.1  # of the pool's size
_CHUNK = 1000  # texts


def members_of(pile: Pile, most: int = _MOST_TEXTS) -> Places:
    """In a random order, in which a text is as likely to come first as its rows are many."""
    size = min(most, max(round(_MOST_CHARACTERS / pile.mean_length), _FEWEST_TEXTS))
    order = np.argsort(pile.lots("pool"), kind="stable")
    return order if len(pile) <= (1 + _STAND_INS) * size else order[:size]


class Pool:
    """Its first texts may be picked. Any further ones never are, and stand for the rest of the pile in forecasts."""

    def __init__(
        self, pile: Pile, members: Places, embedder: Embedder | None, cache: Path, labels: int, counting: Counting
    ) -> None:
        self._pile, self._embedder, self._cache, self._counting = pile, embedder, cache, counting
        rest = np.setdiff1d(np.arange(len(pile)), members, assume_unique=True)
        stand_ins = pile.chance("stand-ins").permutation(rest)[: int(_STAND_INS * len(members))]
        self.numbers, self.members = np.hstack([members, stand_ins]), len(members)
        self.stands_for = np.ones(len(self.numbers), np.float32)
        self.stands_for[self.members :] = len(rest) / max(len(stand_ins), 1)
        self.place_of = np.full(len(pile), -1)
        self.place_of[self.numbers] = np.arange(len(self.numbers))
        written = [text.text for text in pile.texts(self.numbers)]
        self._words, counted = Words.learn(written, labels)
        self._described = Described(counted, self._embedded(embedder, written) if embedder else None)
        self.pupil = Pupil(self._described, self._words, embedder, labels)

    def described(self, written: Sequence[str]) -> Described:
        vectors = self._embedder.vectors(written, self._cache, quietly=True) if self._embedder else None
        return Described(self._words.of(written), vectors)

    def _embedded(self, embedder: Embedder, written: Sequence[str]) -> Scores:
        chunks = []
        with self._counting("embedding the texts", len(written)) as advance:
            for start in range(0, len(written), _CHUNK):
                chunks.append(embedder.vectors(written[start : start + _CHUNK], self._cache, quietly=True))
                advance(len(chunks[-1]))
        return np.vstack(chunks)

    def guesses(self, head: Pipeline) -> tuple[Codes, Scores]:
        """The label and the margin of each of its texts."""
        chunks = range(0, len(self.numbers), _CHUNK)
        found = [_guessed(self._described[start : start + _CHUNK].scores(head)) for start in chunks]
        return np.hstack([labels for labels, _ in found]), np.hstack([margins for _, margins in found])

    def every_guess(self, head: Pipeline) -> tuple[Codes, Scores]:
        """The same for the whole pile, by the texts' numbers."""
        predicted, margins = np.zeros(len(self._pile), np.int16), np.zeros(len(self._pile), np.float32)
        predicted[self.numbers], margins[self.numbers] = self.guesses(head)
        texts = self._pile.texts(rest := np.flatnonzero(self.place_of < 0))
        with self._counting("labelling with the head", len(rest)) as advance:
            for start in range(0, len(rest), _CHUNK):
                some, written = rest[start : start + _CHUNK], [text.text for text in islice(texts, _CHUNK)]
                predicted[some], margins[some] = _guessed(self.described(written).scores(head))
                advance(len(some))
        return predicted, margins


def _guessed(scores: Scores) -> tuple[Codes, Scores]:
    return scores.argmax(axis=1).astype(np.int16), margins_of(scores)
