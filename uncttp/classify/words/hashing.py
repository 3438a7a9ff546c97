"""Counting a text's words, pairs of words and runs of characters, by the hash of each.

Stored classifiers rest on these buckets, so they may never change. They are those of scikit-learn's HashingVectorizer,
which is slow to import, and hashes a word's runs anew wherever the word occurs.
"""

import re
from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import mmh3
import numpy as np

BUCKETS = 2**21  # for words, and as many again for characters

_TOKEN = re.compile(r"\w+|[^\w\s]")
_RUNS = (2, 3, 4, 5)
_USUAL_WORD = 24  # characters; longer ones seldom come again


def counts(texts: Sequence[str]) -> Any:
    """A sparse row for each text."""
    from scipy import sparse  # slow to import, and a prompt needs none

    halves = [half for text in map(str.lower, texts) for half in (_of_words(text), _of_runs(text))]
    buckets = np.abs(np.frombuffer(b"".join(halves), np.intc)) % BUCKETS
    # All rows are laid end to end, so that one sort counts them all.
    starts = np.repeat(BUCKETS * np.arange(len(halves)), [len(half) // 4 for half in halves])
    places, times = np.unique(starts + buckets, return_counts=True)
    rows = np.searchsorted(places, 2 * BUCKETS * np.arange(len(texts) + 1))
    columns = (places & (2 * BUCKETS - 1)).astype(np.int32)
    return sparse.csr_matrix((times.astype(np.float32), columns, rows), (len(texts), 2 * BUCKETS))


def _of_words(text: str) -> bytes:
    tokens = _TOKEN.findall(text)
    return _hashed(chain(tokens, map(" ".join, pairwise(tokens))))


def _of_runs(text: str) -> bytes:
    return b"".join([_remembered(word) if len(word) <= _USUAL_WORD else _within(word) for word in text.split()])


def _within(word: str) -> bytes:
    padded = f" {word} "
    return _hashed(padded[at : at + length] for length in _RUNS for at in range(len(padded) - length + 1))


_remembered = lru_cache(maxsize=2**15)(_within)


def _hashed(features: Iterable[str]) -> bytes:
    # As bytes, for which the library cannot be handed half of a surrogate pair.
    return array("i", map(mmh3.hash, map(str.encode, features))).tobytes()
