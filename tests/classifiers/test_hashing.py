"""The buckets that stored classifiers rest on."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from tests import tickets
from uncttp.classify.words import Words, hashing

SHARED = {"n_features": 2**21, "alternate_sign": False, "norm": None, "dtype": np.float32}
HASHERS = [
    HashingVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), **SHARED),
    HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **SHARED),
]


@given(st.lists(st.text() | st.text("ab İß.'\t\n\x1c\u00a0\0é😀ก"), min_size=1, max_size=5))
@example(["", " ", "a", "A a  a", "ΟΔΟΣ " + "long" * 20, ""])
def test_they_are_those_of_scikit_learn(texts):
    expected = sparse.hstack([hasher.transform(texts) for hasher in HASHERS], "csr")
    assert (hashing.counts(texts) != expected).nnz == 0


def test_a_texts_features_have_length_one_and_do_not_depend_on_how_many_are_read():
    texts = [text for text, _ in tickets.worded(2000)]
    words, _ = Words.learn(texts[:50], 2)
    many, few = words.of(["??", *texts]), words.of(["??", *texts[:5]])
    assert (many[:6] != few).nnz == 0
    assert np.linalg.norm(few.toarray(), axis=1) == pytest.approx([0, 1, 1, 1, 1, 1])
