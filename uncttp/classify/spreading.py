"""The order in which to label texts: the doubtful first, but not many that one label would settle."""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from uncttp.classify.embedding.encoder import Encoder
from uncttp.classify.features import Scores
from uncttp.classify.words import Words

MOST = 5000  # texts that are ordered, as the work grows with the square of their number
_BLOCK = 500


def doubt(probabilities: Scores) -> Scores:
    """1 where the two likeliest labels tie, and 0 where one is certain."""
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return np.asarray(1 - (first - second), np.float32)


def order(texts: Sequence[str], doubts: Sequence[float], embedding_model: str | None = None) -> list[int]:
    """Texts are alike by their embeddings, or with no model by their words."""
    if not texts:
        return []
    vectors = Encoder(embedding_model).encode(texts) if embedding_model else Words.learn(texts, 1)[1]
    return by_coverage(vectors, doubts)


def by_coverage(vectors: Any, doubts: Sequence[float], most: int = MOST) -> list[int]:
    """Greedy facility location. Next is the doubtful text that is most like the doubtful texts not yet stood for."""
    weights, covered = np.array(doubts, np.float32), np.zeros(len(doubts), np.float32)
    likeness = np.empty((len(weights), len(weights)), np.float32)
    for start in range(0, len(weights), _BLOCK):
        block = vectors[start : start + _BLOCK] @ vectors.T
        likeness[start : start + _BLOCK] = block if isinstance(block, np.ndarray) else block.toarray()

    def entry(at: int) -> tuple[float, float, int]:
        return -float(weights[at] * ((likeness[at] - covered).clip(0) @ weights)), -float(weights[at]), at

    heap, chosen = sorted(map(entry, range(len(weights)))), list[int]()
    # Gains only fall, so one that still leads when it is worked out again is the greatest.
    while heap and len(chosen) < most:
        fresh = entry(heapq.heappop(heap)[2])
        if heap and fresh > heap[0]:
            heapq.heappush(heap, fresh)
        else:
            chosen.append(fresh[2])
            np.maximum(covered, likeness[fresh[2]], out=covered)
    return chosen
