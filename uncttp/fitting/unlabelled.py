"""Learning from texts that have no label: labels spread from neighbour to neighbour, and a head learns the outcome.

This is label spreading (Zhou et al., 2004), and then kernel ridge regression. Its settings were chosen on the training
files of Banking77 and CLINC. No labelled text is in the graph, so one that is held out is as new as any.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from uncttp.classify.features import Scores
from uncttp.classify.scorers import Kernel, centred, likeness
from uncttp.stats.codebook import Codes
from uncttp.stats.results import Input

_NEIGHBOURS, _SHARPNESS = 10, 3  # an edge weighs its cosine to this power
_PASSED_ON, _ROUNDS = 0.8, 20
_GUESSED = 0.1  # what a head's guess at an unlabelled text weighs, against a label
_ANCHORS, _RIDGE = 2000, 0.1
_BLOCK = 1000  # texts


class Neighbourhood:
    def __init__(self, vectors: Scores) -> None:
        """Of distinct texts in a random order, of which there are more than a text has neighbours."""
        self.vectors, self._centre = vectors, vectors.mean(axis=0)
        self._nodes = centred(vectors, self._centre)
        edges = self._nearest(self._nodes, own=True)
        edges += edges.T
        scale = sparse.diags(1 / np.sqrt(np.asarray(edges.sum(axis=1)).ravel().clip(1e-9)))
        self._graph = (_PASSED_ON * scale @ edges @ scale).astype(np.float32)
        self._anchors = self._nodes[:_ANCHORS]
        self._features = likeness(self._nodes, self._anchors)
        gram = _RIDGE * self._features[:_ANCHORS].astype(np.float64) + 1e-3 * np.eye(len(self._anchors))
        for start in range(0, len(vectors), _BLOCK):
            block = self._features[start : start + _BLOCK].astype(np.float64)
            gram += block.T @ block
        self._factor = linalg.cho_factor(gram)

    def head(self, vectors: Scores, gold: Codes, guesses: Scores) -> Kernel:
        """From labelled texts, and each label's probability for each unlabelled one by a head on those alone."""
        labels = np.eye(guesses.shape[1], dtype=np.float32)[gold]
        edges = self._nearest(centred(vectors, self._centre))
        shares = sparse.diags(1 / np.asarray(edges.sum(axis=1)).ravel().clip(1e-9)) @ edges
        spread = seeds = (_PASSED_ON * (shares.T @ labels) + _GUESSED * guesses).astype(np.float32)
        for _ in range(_ROUNDS):
            spread = self._graph @ spread + seeds
        spread = np.square(spread * labels.mean(axis=0) / spread.sum(axis=0).clip(1e-9), dtype=np.float64)
        targets = (spread / spread.sum(axis=1, keepdims=True).clip(1e-30)).astype(np.float32)
        weights = linalg.cho_solve(self._factor, self._features.T @ targets, check_finite=False)
        return Kernel(Input.EMBEDDING, self._centre, self._anchors, weights.astype(np.float32))

    def _nearest(self, some: Scores, *, own: bool = False) -> Any:
        """A row for each, with the weights of its edges to the nodes. With `own`, they are the nodes themselves."""
        places, weights = [], []
        for start in range(0, len(some), _BLOCK):
            cosines = some[start : start + _BLOCK] @ self._nodes.T
            if own:
                np.fill_diagonal(cosines[:, start:], -1)
            places.append(np.argpartition(cosines, -_NEIGHBOURS, axis=1)[:, -_NEIGHBOURS:].copy())
            weights.append(np.take_along_axis(cosines, places[-1], axis=1).clip(0) ** _SHARPNESS)
        rows = np.arange(0, _NEIGHBOURS * len(some) + 1, _NEIGHBOURS)
        found = np.vstack(weights).ravel(), np.vstack(places).ravel(), rows
        return sparse.csr_matrix(found, (len(some), len(self._nodes)))
