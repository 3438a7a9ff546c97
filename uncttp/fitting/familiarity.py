"""Giving a pipeline its novelty. No off-topic text is needed: the scale comes from held-out training texts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.classify.features import Embedder, Scores, Shares
from uncttp.classify.novelty import Novelty, doubt, from_prototypes, strangeness, without_numbers
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.words import Words, fewest_holders
from uncttp.data.task import Instance
from uncttp.fitting.heads import folds_of
from uncttp.stats.clusters import groups_of
from uncttp.stats.codebook import Codes
from uncttp.stats.results import Input

MOST_TEXTS = 10_000
_TEXTS_A_PROTOTYPE, _MOST_PROTOTYPES = 60, 64  # the second is for one label, and for stock texts
_LEVELS = 400


def with_novelty(
    pipeline: Pipeline,
    texts: Sequence[Instance],
    kinds: Codes,
    confidence: Shares | None,
    embedder: Embedder | None,
    cache: Path,
) -> Pipeline:
    """`texts` are a fair sample of distinct ones, with their labels as `kinds`, and held-out confidences for the first.

    It reads what the pipeline reads anyway. One that only asks a model takes the `embedder`, or else words.
    """
    texts, kinds, written = texts[:MOST_TEXTS], kinds[:MOST_TEXTS], [one.text for one in texts[:MOST_TEXTS]]
    folds = folds_of(kinds, groups_of(texts))
    if embedder := pipeline.embedder or (None if pipeline.words else embedder):
        pipeline, reads = replace(pipeline, embedder=embedder), Input.EMBEDDING
        stock = list({one.stock: at for at, one in enumerate(texts) if one.stock is not None}.values())
        prototypes, distance = _by_embedding(embedder.vectors(written, cache), kinds, folds, stock[:_MOST_PROTOTYPES])
    else:
        words = pipeline.words or Words.learn(list(map(without_numbers, written)), 1)[0]
        pipeline, reads = replace(pipeline, words=words), Input.WORDS
        prototypes, distance = np.zeros(0, np.float32), _by_words(words, written, folds)
    # Each counts by its spread among familiar texts. A classifier that is never sure has no telling doubt.
    for_distance, for_doubt = 1 / max(float(distance.std()), 0.02), 0.0
    if confidence is not None:
        distance, confidence = distance[: len(confidence)], confidence[: len(distance)]
        for_doubt = 1 / max(float(doubt(confidence).std()), 1.0)
    found = np.sort(strangeness(distance, distance if confidence is None else confidence, for_distance, for_doubt))
    places = np.unique(np.linspace(0, len(found) - 1, _LEVELS).round().astype(int))
    levels, shares = found[places] + 1e-6, (places + 1) / (len(found) + 1)  # a tie counts as familiar
    return replace(pipeline, novelty=Novelty(reads, prototypes, for_distance, for_doubt, levels, shares, len(found)))


def _by_embedding(vectors: Scores, kinds: Codes, folds: NDArray[np.int_], stock: list[int]) -> tuple[Scores, Shares]:
    """The prototypes, and each text's distance from those of the other folds."""
    distance = np.zeros(len(vectors))
    for held in (folds == fold for fold in np.unique(folds)):
        distance[held] = from_prototypes(vectors[held], _prototypes(vectors[~held], kinds[~held]))
    return np.vstack([_prototypes(vectors, kinds), vectors[stock]]), distance


def _prototypes(vectors: Scores, kinds: Codes) -> Scores:
    """The mean of each label's texts, or with many texts, those of their clusters."""
    from sklearn.cluster import KMeans

    centres = []
    for kind in np.unique(kinds):
        own = np.unique(vectors[kinds == kind], axis=0)
        count = min(len(own) // _TEXTS_A_PROTOTYPE, _MOST_PROTOTYPES)
        clusters = KMeans(count, n_init=1, max_iter=15, random_state=0)
        centres.append(clusters.fit(own).cluster_centers_ if count > 1 else own.mean(axis=0, keepdims=True))
    found = np.vstack(centres)
    return np.asarray(found / np.linalg.norm(found, axis=1, keepdims=True).clip(1e-6), np.float32)


def _by_words(words: Words, written: Sequence[str], folds: NDArray[np.int_]) -> Shares:
    """The share of each text's features that the other folds would not have given a column."""
    counts = words.counts(list(map(without_numbers, written)))
    features, seen = words.weighted(counts), np.zeros(len(written))
    features.data[:] = 1
    for held in (folds == fold for fold in np.unique(folds)):
        holders = np.bincount(features[~held].indices, minlength=features.shape[1])
        seen[held] = features[held] @ (holders >= fewest_holders(len(written)))
    return np.asarray(1 - seen / np.diff(counts.indptr).clip(1))
