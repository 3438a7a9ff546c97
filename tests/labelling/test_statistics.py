"""The bound, the shares and the head, each against an independent reckoning, and then all through the command."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests import tickets
from tests.lookup import fared, looking_up
from uncttp.classify.features import Embedder
from uncttp.classify.scorers import centred
from uncttp.classify.words import Words
from uncttp.stats import agreement, shares
from uncttp.teaching import pool, pupil


@given(st.integers(0, 300), st.floats(0.001, 0.9), st.sampled_from(agreement.RISKS))
def test_the_bound_is_the_negative_binomials_quantile(found, rate, risk):
    missed = agreement.most_missed(found, rate, risk)
    assert missed == stats.nbinom.ppf(1 - risk, found + 1, rate)
    allowed = agreement.most_found(missed, rate, risk)
    assert agreement.most_missed(allowed, rate, risk) <= missed < agreement.most_missed(allowed + 1, rate, risk)
    assert agreement.most_missed(found, agreement.rate_for(found, missed, risk), risk) == missed


@pytest.mark.parametrize(("rows", "target", "allowed"), [(100, 0.98, 2), (49, 0.98, 0), (1000, 0.9, 100), (10, 1, 0)])
def test_the_allowance_is_not_lost_to_rounding(rows, target, allowed):
    assert agreement.allowance(rows, target) == allowed


@pytest.mark.parametrize("moved", [(0, 0), (60, 0), (150, 100), (600, 20)])
def test_intervals_cover_a_share_however_few_mistakes_the_sample_shows(moved):
    chance, rate, covered = np.random.default_rng(0), 0.03, []
    right = np.repeat([0, 1, 0, 1], [*moved, 5000, 3000]).astype(np.int16)
    guessed = np.where(np.arange(len(right)) < sum(moved), 1 - right, right).astype(np.int16)
    for _ in range(500):
        drawn, once = chance.random(len(right)) < rate, np.ones(len(right))
        wrong = drawn & (guessed != right)
        sample = shares.Mistakes(guessed[wrong], right[wrong], once[wrong] * (1 / rate - 1), rate)
        known, others = shares.tally(right, drawn, 2), shares.tally(guessed, ~drawn, 2)
        first, second = shares.corrected(known, others, int((~drawn).sum()), len(right), sample)
        assert first.value + second.value == pytest.approx(1) and first.high - first.low < 0.1
        covered.append(first.low <= np.mean(right == 0) <= first.high)
    assert np.mean(covered) >= 0.93


def test_a_head_that_is_extended_round_by_round_is_the_ridge_regression_on_all(monkeypatch):
    monkeypatch.setattr(pupil, "_BLOCK", 16)
    chance, (words, counted) = np.random.default_rng(0), Words.learn([text for text, _ in tickets.worded(100)], 3)
    vectors, answers = chance.normal(size=(100, 8)).astype(np.float32), chance.integers(3, size=70).astype(np.int16)
    learner = pupil.Pupil(texts := pupil.Described(counted, vectors), words, Embedder("any", vectors[0]), 3)
    for some in np.split(np.arange(70), [5, 45]):
        learner.learn(some, answers[some], np.ones(len(some), bool))
    head, tried = learner.taught()
    unit, targets = centred(vectors, vectors.mean(axis=0)), np.eye(3)[answers] - 1 / 3
    kernel = 0.4 * (counted @ counted.T).toarray() + 0.6 * np.exp(2 * (unit @ unit.T - 1)) + 0.1

    def fitted(some):
        return kernel[:, some] @ np.linalg.solve(kernel[np.ix_(some, some)] + 0.15 * np.eye(len(some)), targets[some])

    assert texts.scores(head) == pytest.approx(fitted(np.arange(70)), abs=1e-4)
    assert tried.scores[0] == pytest.approx(fitted(np.arange(1, 70))[0], abs=1e-4)


@pytest.mark.parametrize("kind", ["repeats", "larger than the pool"])
def test_the_promise_and_the_shares_hold_where_sure_texts_are_wrong_too(serve, label, monkeypatch, kind):
    chance, outcomes = np.random.default_rng(0), []
    answers = dict(tickets.worded(800, clear=0.8))
    answers |= {text: "returns" for text in answers if chance.random() < 0.08}
    serve(looking_up(answers))
    if kind != "repeats":
        monkeypatch.setattr(pool, "_MOST_CHARACTERS", 1)
        monkeypatch.setattr(pool, "_FEWEST_TEXTS", 200)
    for seed in range(25):
        times = chance.zipf(2.5, len(answers)).clip(max=100) if kind == "repeats" else 1
        result = label(np.repeat(list(answers), times).tolist(), agreement=0.92, seed=seed, out=f"run-{seed}")
        outcomes.append([*fared(result, answers), result.summary["asked"]])
    agreed, covered, calls = np.transpose(outcomes)
    assert np.sum(agreed < 0.92) <= 5 and covered.mean() >= 0.88
    assert agreed.mean() < 0.97 and calls.mean() < 600  # so the promise could have been broken
