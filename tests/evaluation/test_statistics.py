import numpy as np
import pytest
from scipy import stats

from tests.simulation import finds_a_difference, race_trial
from uncttp.evaluation.statistics import compare, holm, macro_f1


@pytest.mark.parametrize("world", [{}, {"spread": 0.04}, {"spread": 0.04, "groups": 6}])
def test_no_true_effect_is_seldom_called_a_difference(world):
    chance = np.random.default_rng(0)
    assert sum(finds_a_difference(chance, **world) for _ in range(2000)) <= 120


def test_a_large_gain_is_found():
    chance = np.random.default_rng(0)
    assert sum(finds_a_difference(chance, gain=0.1, spread=0.02, seeds=10) for _ in range(100)) > 90


def test_with_identical_sets_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 80)).astype(float)
    ours, theirs = compare(np.tile(a, (3, 1)), np.tile(b, (3, 1))), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


def test_one_seed_gives_no_p_value_and_unanswered_texts_are_left_out():
    found = compare(np.array([[1, 1, np.nan]]), np.array([[0.0, 1, 1]]))
    assert (found.diff, found.p) == (0.5, None)


def test_holm_and_macro_f1():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert macro_f1(np.array([0, 0, 1, -1]), np.array([0, 1, 1, 1])) == pytest.approx((2 / 3 + 2 / 4) / 2)


def test_a_race_saves_most_calls_and_loses_little():
    chance = np.random.default_rng(0)
    trials = {gap: np.mean([race_trial(chance, gap / 100) for _ in range(40)], axis=0) for gap in range(0, 11, 2)}
    assert trials[10][0] <= 0.25
    assert np.mean([regret for _, regret in trials.values()]) <= 0.005
