"""A long text is embedded by its passages, each of which any model reads whole."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

# About a token, in any script and for any model. Stored classifiers rest on these three, so they may never change.
_PIECE = r"\s*+(?:[A-Za-z]{1,5}+|[\u00c0-\u1fff]{1,3}+|[0-9]{1,2}+|\S)"
_SHORT = re.compile(rf"(?:{_PIECE}){{0,120}}+\s*+")
_PASSAGE = re.compile(rf"(?:{_PIECE}){{1,64}}+[^\s\u2000-\U0010ffff]{{0,12}}+")  # to the end of its last word


def split(text: str) -> list[str]:
    return [text] if _SHORT.fullmatch(text) else [found.strip() for found in _PASSAGE.findall(text.strip())]


@dataclass(frozen=True)
class Passages:
    """The vectors of some texts' passages, text after text. Like a matrix, it has a row for each text."""

    vectors: Vectors
    counts: NDArray[np.int_]  # of each text

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]], embed: Callable[[Sequence[str]], Vectors]) -> "Passages":
        return cls(embed([one for some in texts for one in some]), np.array(list(map(len, texts))))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.counts), self.vectors.shape[1]

    @property
    def starts(self) -> NDArray[np.int_]:
        return np.cumsum(self.counts) - self.counts

    def __getitem__(self, rows: NDArray[np.int_]) -> "Passages":
        counts = self.counts[rows]
        shifts = np.repeat(self.starts[rows] - (np.cumsum(counts) - counts), counts)
        return Passages(self.vectors[np.arange(counts.sum()) + shifts], counts)

    def pooled(self) -> Vectors:
        """A unit vector for each text."""
        if len(self.vectors) == len(self.counts):
            return self.vectors
        sums = np.add.reduceat(self.vectors, self.starts)
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-6), np.float32)

    def peaks(self, scores: Vectors) -> tuple[Vectors, Vectors]:
        """From each passage's scores to each text's, as the log of their mean exponential, which follows the highest.

        Also each passage's share in those.
        """
        highest = np.maximum.reduceat(scores, self.starts)
        odds = np.exp(scores - np.repeat(highest, self.counts, axis=0))
        sums = np.add.reduceat(odds, self.starts)
        peaks = highest + np.log(sums / self.counts[:, None])
        return peaks.astype(np.float32), odds / np.repeat(sums, self.counts, axis=0)
