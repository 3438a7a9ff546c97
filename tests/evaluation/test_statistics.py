import numpy as np
import pytest
from scipy import stats

from tests.simulation import finds_a_difference, race_trial
from uncttp.stats.significance import compare, holm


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


def test_the_advice_on_texts_is_twice_that_of_a_power_analysis():
    """Half of the variance is kept for the example sets."""
    a = np.tile([1.0] * 30 + [0.0] * 20 + [1.0] * 150, (3, 1))
    b = np.tile([0.0] * 30 + [1.0] * 20 + [1.0] * 150, (3, 1))
    textbook = (a[0] - b[0]).var(ddof=1) * (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) ** 2 / 0.05**2
    assert compare(a, b).texts_needed == pytest.approx(2 * textbook, abs=1)


def test_a_side_that_draws_no_examples_has_no_variance_between_sets():
    chance = np.random.default_rng(0)
    a, b = chance.random((3, 400)) < [[0.5], [0.7], [0.9]], np.tile(chance.random(400) < 0.6, (3, 1))
    fixed, drawn = (compare(a.astype(float), b.astype(float), a_is_fixed=flag) for flag in (True, False))
    assert fixed.p == pytest.approx(stats.ttest_rel(a.mean(axis=0), b.mean(axis=0)).pvalue) and drawn.p > 0.2 > fixed.p


def test_sides_may_have_different_numbers_of_sets():
    a, b = np.random.default_rng(0).integers(0, 2, (2, 80)).astype(float)
    assert compare(np.tile(a, (2, 1)), np.tile(b, (5, 1))).p == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert compare(a[None], np.tile(b, (5, 1))).p is None


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_a_race_saves_most_calls_and_loses_little():
    chance = np.random.default_rng(0)
    trials = {gap: np.mean([race_trial(chance, gap / 100) for _ in range(40)], axis=0) for gap in range(0, 11, 2)}
    assert trials[10][0] <= 0.25
    assert np.mean([regret for _, regret in trials.values()]) <= 0.005
