import random
from pathlib import Path

import numpy as np
import pytest
from rank_bm25 import BM25Okapi

from uncttp.data.task import Instance
from uncttp.probing import categories
from uncttp.selectors import similarity
from uncttp.selectors.bm25 import bm25_scores, terms
from uncttp.selectors.method import Materials
from uncttp.selectors.methods import METHODS
from uncttp.selectors.pool import Candidate, Pool
from uncttp.selectors.retrieval import by_relevance

#   id, text, label, category, samples right, SelfCheck
CANDIDATES = [
    Candidate(0, "the puppy barked", "good", "111", 3, 0.0),
    Candidate(1, "fresh bread and cheese", "good", "011", 2, 0.5),
    Candidate(2, "shares rose today", "good", "000", 0, 1.0),
    Candidate(3, "a hound bit me", "bad", "111", 3, 0.9),
    Candidate(4, "stale bread again", "bad", "011", 0, 0.1),
    Candidate(5, "the market crashed", "bad", "000", 2, 0.5),
]
POOL = Pool({"good": CANDIDATES[:3], "bad": CANDIDATES[3:]})
GIVEN = Materials(POOL, categories.every(3), 3, [], "", Path(), None, None)
TEXTS = [candidate.text for candidate in CANDIDATES]


def sets(method, shots):
    (contender,) = (one for one in METHODS[method].contenders(GIVEN) if one.selector)
    return (contender.finalist or contender).sets(POOL, shots, seed=0, seeds=20)


def ids(examples):
    return frozenset(example.id for example in examples)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("ttp-right", {0, 3}),
        ("ttp-wrong", {2, 5}),
        ("ttp-uncertain", {1, 4}),
        ("sampling-right", {0, 3}),
        ("sampling-wrong", {2, 4}),
        ("sampling-uncertain", {1, 5}),
        ("selfcheck-max", {2, 3}),
        ("selfcheck-min", {0, 4}),
        ("zero-shot", set()),
    ],
)
def test_each_method_takes_its_own_examples(method, expected):
    assert {ids(selection.fixed) for selection in sets(method, 1)} == {frozenset(expected)}


def test_random_is_k_way_n_shot_and_the_seed_moves_members_and_order():
    drawn = [selection.fixed for selection in sets("random", 2)]
    assert all(
        sorted(e.label for e in some) == ["bad", "bad", "good", "good"] and len(ids(some)) == 4 for some in drawn
    )
    assert len(set(map(ids, drawn))) > 4 and {some[0].label for some in drawn} == {"good", "bad"}
    assert drawn == [selection.fixed for selection in sets("random", 2)]


def test_a_short_category_is_topped_up_and_an_empty_one_dropped():
    for selection in sets("ttp-uncertain", 2):
        assert ids(selection.fixed) > {1, 4} and (len(ids(selection.fixed)), selection.topped_up) == (4, 2)
    empty = [one.name for one in METHODS["ttp-uncertain"].contenders(GIVEN) if not one.selector]
    assert empty == ["ttp-001", "ttp-010", "ttp-100", "ttp-101", "ttp-110"]


def test_mixed_is_half_uncertain_and_half_random():
    assert all(ids(s.fixed) > {1, 4} and not s.topped_up for s in sets("ttp-mixed", 2))
    assert {len(ids(s.fixed) & {1, 4}) for s in sets("ttp-mixed", 1)} == {1, 2}


def retrieved(scores, text):
    return ids(by_relevance(POOL, scores, [])(POOL, 1, random.Random(0)).examples_for(Instance(9, text)))


def test_bm25_takes_the_best_of_each_label():
    assert retrieved(bm25_scores(TEXTS), "Bread, please") == {1, 4}


def test_bm25_scores_equal_those_of_rank_bm25():
    chance = random.Random(0)
    texts = [" ".join(chance.choices("abcdefghij", range(1, 11), k=chance.randint(1, 12))) for _ in range(200)]
    ours, theirs = bm25_scores(texts), BM25Okapi(list(map(terms, texts)))
    for query in [*texts[:30], "unknown words"]:
        np.testing.assert_allclose(ours(query), theirs.get_scores(terms(query)))


def test_no_text_is_its_own_example():
    own = Instance(9, "Fresh bread  and cheese")
    assert 1 not in retrieved(bm25_scores(TEXTS), own.text)
    for selection in sets("ttp-uncertain", 1):
        assert ids(selection.examples_for(own)) in ({0, 4}, {2, 4})


@pytest.mark.model
def test_similarity_goes_by_meaning_and_its_embeddings_are_cached(monkeypatch):
    arguments = TEXTS, ["my dog", "stock prices"], "sentence-transformers/all-MiniLM-L6-v2", Path("cache")
    assert retrieved(similarity.similarity_scores(*arguments), "my dog") == {0, 3}
    monkeypatch.delattr("uncttp.selectors.encoder._load")
    assert retrieved(similarity.similarity_scores(*arguments), "stock prices") == {2, 5}
