"""The metrics, the heads and the rules of the contest."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from tests import tickets
from uncttp.classify.words import Words
from uncttp.fitting import blending, heads
from uncttp.fitting.methods import tfidf
from uncttp.fitting.trials import Judge, Trial
from uncttp.stats.cost import Cost
from uncttp.stats.metrics import Metric
from uncttp.stats.results import Input

LABELS = ("a", "b", "c")


def codes(values):
    return np.array(values, np.int16)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-2, 2)), min_size=1, max_size=30))
def test_the_metrics_are_scikit_learns(pairs):
    gold, said = map(codes, zip(*pairs, strict=True))
    found = [Metric(name, LABELS).of(gold, said) for name in ("accuracy", "macro-f1", "f1:b")]
    f1 = [f1_score(gold, said, labels=some, average="macro", zero_division=0) for some in (np.unique(gold), [1])]
    assert found == pytest.approx([accuracy_score(gold, said), *f1])


@pytest.mark.parametrize("name", ["accuracy", "f1:b"])
def test_a_paired_interval_holds_the_true_difference_about_as_often_as_it_says(name, monkeypatch):
    monkeypatch.setattr("uncttp.stats.metrics._RESAMPLES", 100)
    metric, chance = Metric(name, LABELS), np.random.default_rng(0)

    def draw(texts):
        gold = codes(chance.choice(3, texts, p=[0.6, 0.2, 0.2]))
        return gold, *(np.where(chance.random(texts) < right, gold, codes(0)) for right in (0.8, 0.7))

    gold, a, b = draw(200_000)
    true = metric.of(gold, a) - metric.of(gold, b)
    assert 0.9 <= np.mean([(d := metric.compare(*draw(300))).low <= true <= d.high for _ in range(200)]) <= 0.99


def entry(right, texts, tokens):
    said = codes([0] * right + [1] * (texts - right))
    return Trial("m", (Input.ANSWER,), said, np.ones(texts), None, cost=Cost(None, 1, 1, tokens))


def test_the_cheapest_within_noise_wins_and_the_hopeless_drop_out():
    judge, cheap = Judge(Metric("accuracy", LABELS), codes([0] * 1000)), entry(900, 1000, 10)
    close, ahead = entry(901, 1000, 500), entry(930, 1000, 500)
    assert judge.winner([close, cheap]) is cheap and judge.winner([cheap, close, ahead]) is ahead
    assert judge.may_win(entry(39, 40, 500), [cheap]) and not judge.may_win(entry(30, 40, 500), [cheap])
    assert not judge.may_win(entry(500, 500, 500), [cheap]) and judge.may_win(entry(500, 500, 0), [cheap])


def test_a_blend_gives_no_weight_to_a_head_that_is_noise():
    chance = np.random.default_rng(0)
    gold = codes(chance.integers(0, 3, 2000))
    useful, noise = (np.float32(lead * np.eye(3)[gold] + chance.normal(size=(2000, 3))) for lead in (2, 0))
    weights = blending.blend([useful, noise], gold, Metric("accuracy", LABELS)).weights
    assert weights == pytest.approx([2, 0], abs=0.2)


def test_no_head_is_scored_on_a_text_or_a_repeat_that_it_learnt_from():
    texts, labels = zip(*tickets.coded(200), strict=True)
    gold, features = codes([label == "billing" for label in labels] * 2), Words.learn(texts * 2, 2)[1]
    training = heads.Training(Input.WORDS, tfidf.learn, features, gold, 2, None, np.arange(200))
    assert np.mean(training.scorer.scores(features).argmax(axis=1) == gold) > 0.95
    assert np.mean(training.out_of_fold.argmax(axis=1) == gold[:200]) < 0.65


def test_the_head_for_large_data_learns_too_and_never_gives_a_label_without_texts(monkeypatch):
    monkeypatch.setattr(tfidf, "_LARGE", 0)
    texts, labels = zip(*tickets.worded(100), strict=True)
    gold = codes([2 * (label == "billing") for label in labels])
    assert (
        heads.Training(Input.WORDS, tfidf.learn, Words.learn(texts, 3)[1], gold, 3).out_of_fold.argmax(axis=1) == gold
    ).all()
