import random
from pathlib import Path

import numpy as np
import pytest
from rank_bm25 import BM25Okapi

from uncttp.classify.context import Context
from uncttp.classify.embedding.models import ENGLISH
from uncttp.classify.labeller import Labeller
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.words.bm25 import bm25_scores, terms
from uncttp.data.task import Instance, Task
from uncttp.methods import method_named
from uncttp.probing import categories
from uncttp.probing.candidate import Candidate
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.selectors.method import Materials
from uncttp.selectors.options import EvaluationOptions
from uncttp.selectors.pool import Pool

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
PROMPTER = Prompter(Task(("good", "bad")), AnswerOptions())
GIVEN = Materials(
    None, EvaluationOptions(embedding_model=ENGLISH), ProbeOptions(), None, None, None, POOL, categories.every(3)
)
TEXTS = [candidate.text for candidate in CANDIDATES]


def sets(method, shots):
    (contender,) = (one for one in method_named(method).contenders(GIVEN) if one.selector)
    return [one.prompt for one in (contender.finalist or contender).sets(POOL, shots, seed=0, seeds=20)]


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
    assert {ids(prompt.fixed) for prompt in sets(method, 1)} == {frozenset(expected)}


def test_random_is_k_way_n_shot_and_the_seed_moves_members_and_order():
    drawn = [prompt.fixed for prompt in sets("random", 2)]
    assert all(
        sorted(e.label for e in some) == ["bad", "bad", "good", "good"] and len(ids(some)) == 4 for some in drawn
    )
    assert len(set(map(ids, drawn))) > 4 and {some[0].label for some in drawn} == {"good", "bad"}
    assert drawn == [prompt.fixed for prompt in sets("random", 2)]


def test_a_short_category_is_topped_up_and_an_empty_one_dropped():
    for prompt in sets("ttp-uncertain", 2):
        assert ids(prompt.fixed) > {1, 4} and (len(ids(prompt.fixed)), prompt.topped_up) == (4, 2)
    empty = [one.name for one in method_named("ttp-uncertain").contenders(GIVEN) if not one.selector]
    assert empty == ["ttp-001", "ttp-010", "ttp-100", "ttp-101", "ttp-110"]


def test_mixed_is_half_uncertain_and_half_random():
    assert all(ids(s.fixed) > {1, 4} and not s.topped_up for s in sets("ttp-mixed", 2))
    assert {len(ids(s.fixed) & {1, 4}) for s in sets("ttp-mixed", 1)} == {1, 2}


def shown(prompt, text):
    """The ids of the examples that stand before the text."""
    labeller = Labeller(Pipeline(prompt=prompt), Context(PROMPTER, Path("cache")))
    (message,) = labeller.requests(labeller.cases([Instance(9, text)])[0])["answer"].messages
    return {one.id for one in CANDIDATES if f"{one.text}\nAnswer: " in message.content}


def test_bm25_takes_the_best_of_each_label():
    assert shown(sets("bm25", 1)[0], "Bread, please") == {1, 4}


def test_bm25_scores_equal_those_of_rank_bm25():
    chance = random.Random(0)
    texts = [" ".join(chance.choices("abcdefghij", range(1, 11), k=chance.randint(1, 12))) for _ in range(200)]
    ours, theirs = bm25_scores(texts), BM25Okapi(list(map(terms, texts)))
    for query in [*texts[:30], "unknown words"]:
        np.testing.assert_allclose(ours(query), theirs.get_scores(terms(query)))


def test_no_text_is_its_own_example():
    own = Instance(9, "Fresh bread  and cheese")
    assert 1 not in shown(sets("bm25", 1)[0], own.text)
    for prompt in sets("ttp-uncertain", 1):
        assert shown(prompt, own.text) in ({0, 4}, {2, 4})


@pytest.mark.model
def test_similarity_goes_by_meaning_and_its_embeddings_are_cached(monkeypatch):
    prompt = sets("similarity", 1)[0]
    assert [shown(prompt, text) for text in ("my dog", "stock prices")] == [{0, 3}, {2, 5}]
    monkeypatch.delattr("uncttp.classify.embedding.encoder._load")
    assert shown(prompt, "stock prices") == {2, 5}
