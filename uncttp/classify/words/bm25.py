"""Okapi BM25 with rank-bm25's statistics, scored as a sparse product and not by a scan for each term."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi
from scipy.sparse import csr_array

_TERMS = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+")


def terms(text: str) -> list[str]:
    """Words, and single characters of Chinese and Japanese. Nothing is dropped: "not" matters here."""
    return _TERMS.findall(text.casefold()) or [text]


def bm25_scores(texts: Sequence[str]) -> Callable[[str], NDArray[np.floating]]:
    index = BM25Okapi([terms(text) for text in texts])
    vocabulary = {term: row for row, term in enumerate(index.idf)}
    documents = np.repeat(np.arange(len(texts)), [len(counts) for counts in index.doc_freqs])
    rows = np.array([vocabulary[term] for counts in index.doc_freqs for term in counts])
    frequency = np.array([count for counts in index.doc_freqs for count in counts.values()])
    length = 1 - index.b + index.b * np.array(index.doc_len)[documents] / index.avgdl
    idf = np.array(list(index.idf.values()))[rows]
    weights = idf * frequency * (index.k1 + 1) / (frequency + index.k1 * length)
    matrix = csr_array((weights, (rows, documents)), shape=(len(vocabulary), len(texts)))

    def scores(query: str) -> NDArray[np.floating]:
        known = [vocabulary[term] for term in terms(query) if term in vocabulary]
        return np.asarray(np.ones(len(known)) @ matrix[known])

    return scores
