"""TF-IDF over a text's words, pairs of words and runs of characters. They are hashed, so no word is stored."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from uncttp.classify.words import hashing
from uncttp.classify.words.hashing import BUCKETS

_OPENING = 5000  # characters
_CHUNK = 2000  # texts
_SEARCHED = 50_000  # buckets at once, past which a table is worth its memory
_MOST_WEIGHTS, _MOST_COLUMNS = 10_000_000, 300_000
_FEW_TEXTS = 2000  # among more, a feature that only one text has is left out


class Words(Struct, frozen=True, dict=True):
    columns: np.ndarray  # the buckets that are kept, in order
    idf: np.ndarray
    normalised: bool = False  # whether texts are put into Unicode's composed form first
    whole: bool = False  # whether more of a text is read than its opening

    @classmethod
    def learn(cls, texts: Sequence[str], labels: int, *, whole: bool = True) -> tuple["Words", Any]:
        """With the texts' own features. The commonest buckets are kept, so a head's size is bounded."""
        from scipy import sparse

        chunks = [_counts(_composed(texts[start : start + _CHUNK]), whole) for start in range(0, len(texts), _CHUNK)]
        holders = np.zeros(2 * BUCKETS, np.int64)
        for chunk in chunks:
            holders += np.bincount(chunk.indices, minlength=len(holders))
        seen = np.flatnonzero(holders >= fewest_holders(len(texts)))
        commonest = np.argsort(-holders[seen], kind="stable")[: min(_MOST_COLUMNS, _MOST_WEIGHTS // labels)]
        columns = np.sort(seen[commonest] if len(seen) else [0]).astype(np.int32)
        idf = (np.log((1 + len(texts)) / (1 + holders[columns])) + 1).astype(np.float32)
        words = cls(columns, idf, normalised=True, whole=whole)
        for at, chunk in enumerate(chunks):
            chunks[at] = words.weighted(chunk)
        return words, sparse.vstack(chunks, "csr")

    def of(self, texts: Sequence[str]) -> Any:
        return self.weighted(self.counts(texts))

    def counts(self, texts: Sequence[str]) -> Any:
        """By bucket, whether it is kept or not."""
        return _counts(_composed(texts) if self.normalised else texts, self.whole)

    def weighted(self, counts: Any) -> Any:
        at = self._column_of(counts.indices)
        values = (1 + np.log(counts.data)) * self.idf[at] * (self.columns[at] == counts.indices)
        return self._of_length_one(counts, at, values)

    def as_if_new(self, held: Any, taught: Any) -> Any:
        """The features that the `held` rows would have if only the `taught` ones had given the columns.

        A new text's unseen words are dropped, which makes the rest weigh more. If those of a held-out text stayed, a
        confidence that was set on such texts would be too high for new ones.
        """
        seen = np.bincount(taught.indices, minlength=len(self.columns)) > 0
        return self._of_length_one(held, held.indices, held.data * seen[held.indices])

    def _column_of(self, buckets: Any) -> Any:
        """Any column for a bucket that is not kept."""
        if len(buckets) > _SEARCHED:
            return self._table[buckets]
        return np.searchsorted(self.columns, buckets).clip(max=len(self.columns) - 1).astype(np.int32)

    @cached_property
    def _table(self) -> Any:
        table = np.zeros(2 * BUCKETS, np.int32)
        table[self.columns] = np.arange(len(self.columns))
        return table

    def _of_length_one(self, rows: Any, at: Any, values: Any) -> Any:
        """Words and characters weigh the same. `at` is the column of each of the `values`, which lie as in `rows`."""
        from scipy import sparse

        texts = rows.shape[0]
        half = np.repeat(np.arange(0, 2 * texts, 2), np.diff(rows.indptr)) + (self.columns[at] >= BUCKETS)
        squares = np.bincount(half, values**2, 2 * texts).reshape(texts, 2)
        lengths = np.sqrt(squares * (squares > 0).sum(axis=1, keepdims=True)).clip(1e-9)
        values /= lengths.astype(np.float32).ravel()[half]
        kept = sparse.csr_matrix((values, at.copy(), rows.indptr.copy()), (texts, len(self.columns)))
        kept.eliminate_zeros()
        return kept


def fewest_holders(texts: int) -> int:
    return 1 if texts <= _FEW_TEXTS else 2


def _composed(texts: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", text) for text in texts]


def _counts(texts: Sequence[str], whole: bool) -> Any:
    return hashing.counts(texts if whole else [text[:_OPENING] for text in texts])
