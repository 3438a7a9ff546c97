"""Cosine similarity of Sentence-BERT embeddings, which are cached like replies."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncttp.engine.cache import Store
from uncttp.errors import InputError, require
from uncttp.selectors.retrieval import Relevance, at_random

log = logging.getLogger(__name__)

FORMAT = 1
_CHUNK = 2048  # texts embedded between writes
_FEW = 50


def similarity_scores(texts: Sequence[str], queries: Sequence[str], model: str, cache_folder: Path) -> Relevance:
    vectors = embed([*texts, *queries], model, cache_folder)
    candidates, rows = vectors[: len(texts)], {query: row for row, query in enumerate(queries, len(texts))}
    return lambda query: candidates @ vectors[rows[query]]


def stored_similarities(texts: Sequence[str], model: str, cache_folder: Path) -> Callable[[Sequence[str]], Any] | None:
    """For a dry run, without the model. A prompt can only be cached if the embeddings that it was made from are."""

    def stored(some: Sequence[str]) -> list[NDArray[np.float32] | None]:
        with closing(Store(cache_folder / f"embeddings-v{FORMAT}")) as store:
            found = store.get(keys := _keys(some, model))
        return [np.frombuffer(found[key], "<f4") if key in found else None for key in keys]

    if stored(texts[-1:])[0] is None or len(known := [one for one in stored(texts) if one is not None]) < len(texts):
        return None
    candidates = np.stack(known)
    return lambda queries: [
        at_random(query, len(texts)) if vector is None else candidates @ vector
        for query, vector in zip(queries, stored(queries), strict=True)
    ]


def _keys(texts: Sequence[str], model: str) -> list[bytes]:
    return [hashlib.sha256(f"{model}\0{text}".encode()).digest() for text in texts]


def embed(texts: Sequence[str], model: str, cache_folder: Path) -> NDArray[np.float32]:
    """Unit vectors. The model is loaded only if one is missing from the cache."""
    keys = _keys(texts, model)
    with closing(Store(cache_folder / f"embeddings-v{FORMAT}")) as store:
        known = store.known(keys)
        missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in known}.items())
        if len(missing) > _FEW:
            log.info("Embedding %d texts with %s.", len(missing), model)
        for start in range(0, len(missing), _CHUNK):
            some = dict(missing[start : start + _CHUNK])
            vectors = encode(list(some.values()), model)
            store.put(zip(some, (vector.astype("<f4").tobytes() for vector in vectors), strict=True))
        found = store.get(keys)
    return np.stack([np.frombuffer(found[key], "<f4") for key in keys])


def encode(texts: Sequence[str], model: str) -> NDArray[np.float32]:
    return np.asarray(_load(model).encode(list(texts), normalize_embeddings=True, show_progress_bar=False), np.float32)


@cache
def _load(model: str) -> Any:
    require("sentence_transformers", "embed", "An embedding")
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(model)
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the embedding model {model}: {reason}") from error
