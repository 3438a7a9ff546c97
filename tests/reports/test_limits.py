"""What each limit on errors would send to review."""

from pathlib import Path

import numpy as np
import pytest

import uncttp
from tests import tickets
from tests.helpers import save, stored
from uncttp.outputs import read_csv

OTHER = {"billing": "delivery", "delivery": "billing"}
TRAIN = tickets.worded(1500, clear=0.7)


def limits(done):
    return {one["max_error"]: one for one in done.summary["limits"]}


def test_with_a_test_file_a_forecast_is_what_a_promise_then_certifies():
    given = {"test": tickets.worded(1000, seed=1, clear=0.7), "methods": "tfidf"}
    forecasts = limits(uncttp.fit(TRAIN, out="plain", **given))
    assert list(forecasts) == [0.01, 0.02, 0.05, 0.1]
    promise = uncttp.fit(TRAIN, out="promised", max_error=0.05, **given).summary["promise"]
    assert forecasts[0.05]["threshold"] == promise["threshold"] is not None
    assert forecasts[0.05]["test"] == promise["test"] and promise["test"]["texts"] < 550


def test_the_texts_that_measure_a_threshold_do_not_set_it():
    test = tickets.worded(80, seed=1, clear=0.7)
    a = limits(uncttp.fit(TRAIN, test=test, out="a", methods="tfidf"))[0.05]
    b = limits(uncttp.fit(TRAIN, test=[(t, OTHER[label]) for t, label in test], out="b", methods="tfidf"))[0.05]
    assert a["threshold"] == b["threshold"] is not None
    assert a["test"]["wrong"] + b["test"]["wrong"] == a["test"]["answered"] > 40


def test_a_forecast_leaves_a_margin_and_counts_unfamiliar_texts():
    done = uncttp.fit(tickets.worded(3000, clear=0.7), out="fit", methods="tfidf")
    fresh = tickets.worded(3000, seed=1, clear=0.7)
    rows = list(uncttp.predict(done, [text for text, _ in fresh]))
    for max_error in (0.02, 0.05, 0.1):
        one = limits(done)[max_error]
        kept = [
            row["label"] != label
            for row, (_, label) in zip(rows, fresh, strict=True)
            if row["confidence"] >= one["threshold"] and not row["review"]
        ]
        assert np.mean(kept) < max_error
        assert len(kept) / len(rows) == pytest.approx(one["test"]["answered"] / one["test"]["texts"], abs=0.05)
    assert done.summary["reliability"]["cuts"][-1]["answered"] == pytest.approx(1 - done.summary["unfamiliar"])


def test_the_table_tells_a_promise_from_an_estimate_and_from_a_limit_that_is_out_of_reach(cli):
    shown = cli(f"fit {save('d.csv', tickets.worded(700, clear=0.7))} --methods tfidf --max-error 0.15 --out fit")
    results, page = stored("fit/results.json"), uncttp.report("fit", export="out").read_text()
    rows = {row["limit on errors"]: row for row in read_csv(Path("out/fit-1-limits.csv"))}
    assert list(rows) == ["1%", "2%", "5%", "10%", "15%"]
    assert [rows[limit]["standing"] for limit in ("1%", "10%", "15%")] == ["out of reach", "estimate", "promised"]
    review = 1 - results["promise"]["test"]["answered"] / results["promise"]["test"]["texts"]
    assert (rows["1%"]["sent to review"], rows["15%"]["sent to review"]) == ("100.0%", f"{review:.1%}")
    assert all(f"go to review: about {review:.0%} of the texts" in said for said in (shown.stdout, page))
    learnt, aside = results["validation"][0]["texts"], results["promise"]["held_out"]["texts"]
    assert f"Of 700 rows, {learnt} are learnt from, {aside} are set aside to certify the promise" in shown.stderr
    assert f"It learnt from {learnt} rows, and {aside} more were set aside" in page
