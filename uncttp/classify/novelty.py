"""How unlike the training texts a text is: the share of familiar texts that seem less strange than it does."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from uncttp.classify.checks import check_array, insist
from uncttp.classify.features import Scores, Shares
from uncttp.classify.words import Words
from uncttp.stats.results import Input

_TAIL = 2.0  # how fast familiar texts thin out, for each standard deviation of the distance
_DIGIT, _NUMBERED = re.compile(r"\d"), re.compile(r"(?<![!-~\d])[!-/:-~]*+\d[!-~\d]*+")  # with its own word, in ASCII


class Novelty(Struct, frozen=True):
    """A text's strangeness is its distance from the training texts, plus the classifier's doubt of it."""

    reads: Input  # its embedding or its words
    prototypes: np.ndarray  # unit vectors that stand for the training texts; none for words
    for_distance: float
    for_doubt: float  # 0 where the confidence says nothing of it
    levels: np.ndarray  # of strangeness, rising
    shares: np.ndarray  # of familiar texts that are below each level
    texts: int  # that those were found on

    def of(self, distance: Shares, confidence: Shares) -> Shares:
        """It nears 1 beyond the strangest familiar text, and so still ranks the texts there."""
        found = strangeness(distance, confidence, self.for_distance, self.for_doubt)
        beyond = np.exp(-_TAIL * (found - self.levels[-1]).clip(0))
        return np.asarray(1 - (1 - np.interp(found, self.levels, self.shares, left=0)) * beyond).round(4)

    def check(self, widths: dict[Input, int | None]) -> None:
        insist(self.reads in (Input.WORDS, Input.EMBEDDING) and self.reads in widths, "its novelty has nothing to read")
        if self.reads is Input.EMBEDDING:
            check_array("the prototypes", self.prototypes, None, widths[self.reads])
        check_array("the novelty's weights", np.array([self.for_distance, self.for_doubt]), 2)
        check_array("the novelty's levels", self.levels, None)
        check_array("the novelty's shares", self.shares, len(self.levels))
        rising = (np.diff(self.levels) >= 0).all() and (np.diff(self.shares, prepend=0, append=1) >= 0).all()
        insist(rising and self.texts > 0, "its novelty's levels or shares are out of order")


def strangeness(distance: Shares, confidence: Shares, for_distance: float, for_doubt: float) -> Shares:
    return np.asarray(for_distance * distance + for_doubt * doubt(confidence))


def doubt(confidence: Shares) -> Shares:
    """The log-odds against the label."""
    confidence = np.nan_to_num(confidence, nan=0.5).clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log((1 - confidence) / confidence))


def from_prototypes(vectors: Scores, prototypes: Scores) -> Shares:
    return np.asarray(1 - (vectors @ prototypes.T).max(axis=1), np.float64)


def without_numbers(text: str) -> str:
    """Ids, dates and amounts are new in every text, and do not make it strange."""
    return _NUMBERED.sub("", text) if _DIGIT.search(text) else text


def unseen_share(words: Words, texts: Sequence[str], counts: Any, features: Any) -> Shares:
    """Of each text's words and runs of characters, those that have no column among its `features`."""
    every, seen = np.diff(counts.indptr), np.diff(features.indptr)
    if numbered := [at for at, text in enumerate(texts) if _DIGIT.search(text)]:
        counts = words.counts([without_numbers(texts[at]) for at in numbered])
        every[numbered], seen[numbered] = np.diff(counts.indptr), np.diff(words.weighted(counts).indptr)
    return np.asarray(1 - seen / every.clip(1))
