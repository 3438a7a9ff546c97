"""score with another classifier: the paired difference, the labels that got worse, and the exit status."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import uncttp
from tests.helpers import save
from tests.scoring.fits import copied, fit, fresh
from uncttp.stats.error_rates import error_rate, p_of_more_errors


def test_a_worse_classifier_fails_the_gate_and_names_its_label(cli):
    fit(old := fresh(300, 1), "old")
    spoilt = [(text.replace("refund", "it"), label) for text, label in fresh(300, 2)]
    fit(spoilt, "new")
    save("week.csv", [*fresh(400, 3), *old[:5], *spoilt[:7]])
    shown = cli("score new week.csv --against old", 4).stdout
    assert "new is clearly worse" in shown and "'refund' (clearly) is missed" in shown and shown.endswith("Keep old.\n")
    assert len(shown.splitlines()) <= 20
    found = json.loads(cli("score new week.csv --against old --json", 4).stdout)
    assert (found["left_out"], found["learnt"], found["against"]["learnt"], found["texts"]) == (12, 7, 5, 400)
    difference = found["difference"]
    assert difference["diff"] == pytest.approx(found["score"]["value"] - found["against"]["score"]["value"])
    assert difference["high"] < 0 and found["worse_labels"][0]["label"] == "refund"
    assert "old is clearly better" in (shown := cli("score old week.csv --against new").stdout)
    assert shown.endswith("old can replace new.\n")
    assert "any loss is within 50.0 points" in cli("score new week.csv --against old --max-loss 0.5").stdout


def test_an_equal_classifier_passes_unless_the_rows_must_show_that_it_is(cli):
    fit(fresh(300, 1), "old")
    save("week.csv", fresh(60, 3))
    shown = cli(f"score {copied('old', 'new')} week.csv --against old").stdout
    assert "not clearly better or worse: the same score" in shown and "No label got worse" in shown
    assert "label more" in cli("score new week.csv --against old --max-loss 0.01", 4).stdout


def test_rows_that_both_learnt_from_are_left_out_though_they_have_a_few_repeats():
    rows = fresh(200, 1)
    fit([*rows, *rows[:1] * 4], "old")
    assert uncttp.score("old", [*fresh(50, 2), *rows[:1] * 2], against="old").summary["left_out"] == 2


def test_a_label_that_one_lacks_counts_against_it():
    fit(fresh(300, 1, clear=1.0), "old", metric="macro-f1")
    fit([(text, label.title()) for text, label in fresh(300, 2, {"delivery": 1, "billing": 1}, 1.0)], "new")
    week = fresh(120, 3, clear=1.0)
    alone, found = (uncttp.score("new", week, against=other) for other in (None, "old"))
    assert (alone.summary["texts"], alone.summary["score"]["value"]) == (100, 1)
    summary = found.summary
    assert (summary["texts"], summary["lacks"], summary["outcome"]) == (120, ["refund"], "worse")
    assert (summary["score"]["value"], summary["against"]["score"]["value"]) == (pytest.approx(100 / 120), 1)
    assert "macro-f1" in summary["notes"][0]
    assert ("Billing", "Billing", "billing") in {(row["label"], row["predicted"], row["against"]) for row in found}
    assert uncttp.score("old", week, against="new").summary["against"]["lacks"] == ["refund"]


def test_labels_are_matched_through_either_tasks_mapping():
    def numbered(seed):
        rows = fresh(150, seed, {"billing": 1, "delivery": 1}, 1.0)
        return [(text, int(label == "billing")) for text, label in rows]

    Path("task.toml").write_text('[mapping]\n1 = "billing"\n0 = "delivery"\n')
    fit(numbered(1), "plain")
    fit(numbered(2), "named", task="task.toml")
    for pair in (("plain", "named"), ("named", "plain")):
        found = uncttp.score(pair[0], numbered(3), against=pair[1]).summary
        assert (found["score"]["value"], found["against"]["score"]["value"], len(found["labels"])) == (1, 1, 2)


def test_classifiers_of_different_tasks_are_refused():
    fit(rows := fresh(90, 1), "one")
    fit(fresh(90, 2, {"yes": 1, "no": 1}), "other")
    fit([(text, [label, "urgent"][: 1 + n % 2]) for n, (text, label) in enumerate(rows)], "several")
    fit([{"title": "hi", "body": t, "label": label} for t, label in rows], "columns", text_column=["title", "body"])
    for other, problem in {"other": "no label in common", "several": "several", "columns": "title, body"}.items():
        with pytest.raises(uncttp.InputError, match=problem):
            uncttp.score("one", fresh(30, 3), against=other)


@pytest.mark.parametrize(("wrong", "rows"), [(0, 1), (0, 40), (3, 40), (40, 40)])
def test_for_rows_that_stand_alone_the_tests_are_scipys_exact_ones(wrong, rows):
    errors = np.arange(rows) < wrong
    found, exact = error_rate(errors, None), stats.binomtest(wrong, rows).proportion_ci()
    assert (found.low, found.high) == pytest.approx(tuple(exact))
    sign_test = stats.binomtest(wrong, rows, alternative="greater")
    assert p_of_more_errors(errors, ~errors, None) == pytest.approx(sign_test.pvalue)
