"""Cosine similarity of sentence embeddings."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uncttp.selectors.encoder import Encoder
from uncttp.selectors.retrieval import Relevance, at_random


def similarity_scores(texts: Sequence[str], queries: Sequence[str], model: str, cache_folder: Path) -> Relevance:
    vectors = Encoder(model).embed([*texts, *queries], cache_folder)
    candidates, rows = vectors[: len(texts)], {query: row for row, query in enumerate(queries, len(texts))}
    return lambda query: candidates @ vectors[rows[query]]


def stored_similarities(texts: Sequence[str], by: Encoder, cache_folder: Path) -> Callable[[Sequence[str]], Any] | None:
    """For a dry run, without the model. A prompt can only be cached if the embeddings that it was made from are."""
    if by.cached(texts[-1:], cache_folder)[0] is None:
        return None
    if len(known := [one for one in by.cached(texts, cache_folder) if one is not None]) < len(texts):
        return None
    candidates = np.stack(known)
    return lambda queries: [
        at_random(query, len(texts)) if vector is None else candidates @ vector
        for query, vector in zip(queries, by.cached(queries, cache_folder), strict=True)
    ]
