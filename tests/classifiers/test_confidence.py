"""The confidence of an answer, the promise that rests on it, and the cascade."""

import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import uncttp
from tests import tickets
from tests.helpers import lines, save, stored
from uncttp.fitting.methods.cascade import TOLERANCE, sure_enough
from uncttp.fitting.promise import Answers, certified
from uncttp.stats.reliability import reliability
from uncttp.stats.significance import auroc

OTHER = {"billing": "delivery", "delivery": "billing"}


def simulated(chance, count):
    """An answer is right as often as its confidence says."""
    confidence = chance.uniform(0.8, 1, count).round(4)
    return Answers(confidence, chance.random(count) < confidence)


def test_a_promise_is_broken_at_most_one_time_in_ten_and_is_not_empty():
    chance = np.random.default_rng(0)
    thresholds = [certified(simulated(chance, 500), simulated(chance, 1500), 0.05).threshold for _ in range(150)]
    kept = np.array([one for one in thresholds if one is not None])  # 15 are allowed, and 5 more for chance
    assert 0 < ((1 - kept) / 2 > 0.05).sum() <= 20 and len(kept) > 130 and np.median(kept) < 0.935


@pytest.mark.parametrize(("texts", "threshold"), [(44, None), (45, 0)])
def test_a_promise_takes_as_many_right_answers_as_the_binomial_says(texts, threshold):
    sure = Answers(np.ones(texts), np.ones(texts, bool))
    assert certified(sure, sure, 0.05).threshold == threshold


def test_calibration_error_and_auroc_have_their_known_values():
    found = reliability(np.array([0.95] * 4 + [0.55] * 4 + [np.nan]), np.array([1, 1, 1, 0, 1, 1, 0, 0, 0], bool))
    assert found.ece == pytest.approx((0.2 + 0.05) / 2)
    assert [(cut.answered, cut.error) for cut in found.cuts] == [(4 / 9, 1 / 4), (8 / 9, 3 / 8)]
    chance, covered = np.random.default_rng(0), 0
    for _ in range(200):
        signal = chance.normal(right := chance.random(150) < 0.7)
        area = auroc(signal, right)
        covered += area.low < 0.7602 < area.high  # the chance that one unit normal exceeds another by less than 1
    assert 180 <= covered < 200
    assert auroc(signal.round(), right).value == pytest.approx(roc_auc_score(right, signal.round()))


@pytest.mark.report
def test_predict_marks_what_the_promise_does_not_cover_and_warns_of_other_texts(cli):
    save("d.csv", tickets.worded(1500, clear=0.7))
    said = cli("fit d.csv --out fit --methods tfidf --max-error 0.05").stdout
    promise, page = stored("fit/results.json")["promise"], Path("fit/report.html").read_text()
    assert "wrong at most 5% of the time" in said and "only for texts like" in said and "only for texts like" in page
    assert 'id="fit-1-reliability"' in page and 'id="fit-1-coverage"' in page
    new = tickets.worded(1000, seed=1, clear=0.7)
    assert "unlike" not in cli(f"predict fit {save('new.csv', new)} --out p.jsonl").stderr
    rows = lines("p.jsonl")
    assert all(row["review"] == (row["confidence"] < promise["threshold"] or row["novelty"] > 0.965) for row in rows)
    right = [row["label"] == row["input_label"] for row in rows if not row["review"]]
    assert 650 < len(right) < 850 and np.mean(right) > 0.95
    assert abs(np.mean([row["confidence"] - (row["label"] == row["input_label"]) for row in rows])) < 0.06
    assessed = uncttp.Classifier.load("fit").assess([text for text, _ in new[:50]] + [""])
    assert assessed[:50] == [
        {name: row[name] for name in ("label", "confidence", "review", "novelty")} for row in rows[:50]
    ]
    assert assessed[50] == {"label": None, "confidence": None, "review": True, "novelty": None}
    vague = save("vague.csv", tickets.worded(200, seed=2, clear=0.1))
    assert "unlike the labelled ones" in cli(f"predict fit {vague} --out v.csv").stderr


def test_the_texts_of_a_promise_fit_nothing_and_the_test_texts_do_not_move_it(provider):
    train, test = tickets.worded(600, clear=0.8), tickets.worded(60, seed=1)
    options = {"model": "openai:m", "methods": "stacked,nearest", "max_error": 0.05}
    a = uncttp.fit(train, test=test, out="a", **options).summary
    b = uncttp.fit(train, test=[(text, OTHER[label]) for text, label in test], out="b", **options).summary
    assert a["promise"]["threshold"] == b["promise"]["threshold"] is not None
    assert a["promise"]["held_out"]["texts"] + a["validation"][0]["texts"] == 600
    shown = {t for s in provider.seen for t in re.findall(r"Text: (.*)\nAnswer: ", s.body["messages"][0]["content"])}
    assert 300 < len(shown) <= a["validation"][0]["texts"] == pytest.approx(400, abs=5)


@pytest.mark.parametrize("max_error", [0.05, 0.01])
def test_with_too_few_labels_it_says_how_many_would_do_and_that_many_do(cli, max_error):
    line = f"fit d.csv --methods tfidf --max-error {max_error}"
    save("d.csv", tickets.worded(60))
    said = cli(f"{line} --out few").stdout
    needed = stored("few/results.json")["promise"]["rows_needed"]
    assert "cannot certify" in said and f"{needed:,} labelled rows" in said and needed < 12 / max_error
    assert all(row["review"] and row["label"] for row in uncttp.predict("few", ["my billing"]))
    save("d.csv", tickets.worded(needed))
    assert json.loads(cli(f"{line} --out more --json").stdout)["promise"]["threshold"] is not None


def test_a_limit_is_read_as_people_type_it(cli):
    line = f"fit {save('d.csv', tickets.worded(100))} --methods tfidf --out fit --max-error"
    assert "Expected a number" in cli(f"{line} 5%", 2).stderr and "1e-06" in cli(f"{line} 1e-300", 2).stderr
    assert "at most 20%" in cli(f"{line} .2").stdout


def test_a_classifier_that_is_too_often_wrong_is_not_promised_more_labels(cli):
    said = cli(f"fit {save('d.csv', tickets.coded(600))} --out fit --methods tfidf --max-error 0.05").stdout
    assert "cannot certify" in said and "Even the surest" in said
    assert "--max-error" in cli("fit d.csv --out other --max-error 5", 2).stderr


def shaky(prompt, draw):
    """Of a third of the texts it is unsure: it guesses, and takes any hint."""
    text, hint = tickets.asked_about(prompt), re.search(r"(?:Given label:|guessed) (\w+)", prompt)
    if (code := zlib.crc32(text.encode())) % 3:
        return tickets.truth(text)
    return hint[1] if hint else list(OTHER)[code // 3 % 2]


@pytest.mark.parametrize("hint", ["paper", "gentle"])
def test_a_contrary_hint_tells_sure_answers_from_guesses_and_is_only_paid_for_if_asked(serve, hint):
    provider, options = serve(shaky), {"model": "openai:m", "methods": "zero-shot", "hint": hint, "out": "fit"}
    data, new = tickets.coded(400), tickets.coded(150, seed=1)
    plain = list(uncttp.predict(uncttp.fit(data, **options), new))
    assert provider.counts.calls == 550 and all(0.75 < row["confidence"] < 0.9 for row in plain)
    assert uncttp.fit(data, challenge=True, dry_run=True, **options).summary["requests"] == 400
    done = uncttp.fit(data, challenge=True, **options)
    assert uncttp.predict(done, new, dry_run=True).summary["requests"] == 150
    rows = list(uncttp.predict(done, new))
    assert provider.counts.calls == 1100 and [row["label"] for row in rows] == [row["label"] for row in plain]
    for row in rows:
        assert row["confidence"] > 0.9 if zlib.crc32(row["text"].encode()) % 3 else row["confidence"] < 0.7
    assert uncttp.Classifier.load("fit").assess(["ticket 5-5"])[0]["confidence"] and provider.counts.calls == 1102


def test_a_prompt_serves_another_model_but_its_confidence_and_promise_do_not(serve, caplog):
    serve(tickets.knows)
    uncttp.fit(tickets.coded(300), out="fit", model="openai:m", methods="zero-shot", max_error=0.05)
    (own,), (other,) = (uncttp.predict("fit", ["ticket 9-9"], model=model) for model in ("openai:m", "openai:other"))
    assert own["confidence"] > 0.95 and not own["review"]
    assert (other["label"], other["confidence"], other["review"]) == (own["label"], None, True)
    assert "calibrated on other answers" in caplog.text


def test_a_cascade_truly_loses_about_what_it_allows():
    confidence, first = np.linspace(0.5, 1, 300), np.zeros(300, np.int16)
    mended = 1.2 * (1 - confidence) ** 2  # the chance that the model puts a text right
    lost = []
    for seed in range(200):
        second = (np.random.default_rng(seed).random(300) < mended).astype(np.int16)
        lost.append(mended @ (confidence >= sure_enough(first, confidence, second, np.eye(2)[second], 1 / 300)) / 300)
    assert np.mean(lost) == pytest.approx(TOLERANCE, rel=0.2)


def test_a_cascade_asks_only_about_the_doubtful_texts_and_wins_on_cost(serve, cli):
    data, new = tickets.worded(800, clear=0.75), tickets.worded(400, seed=1, clear=0.75)
    truth = dict(data + new)
    provider = serve(lambda prompt, draw: truth[tickets.asked_about(prompt)])
    line = f"fit {save('d.csv', data)} --model openai:m --price 1,2 --methods tfidf,zero-shot,stacked,cascade"
    assert "Use cascade" in cli(f"{line} --out fit").stdout
    methods = {row["method"]: row for row in uncttp.load("fit")}
    cascade, stacked = methods["cascade"], methods["stacked"]
    assert cascade["mean"] >= stacked["mean"] - 0.02 > methods["tfidf"]["mean"] and 0.1 < cascade["share_asked"] < 0.4
    assert cascade["cost_per_1000"] == pytest.approx(cascade["share_asked"] * stacked["cost_per_1000"], rel=0.1)
    before, estimate = provider.counts.calls, uncttp.predict("fit", new, dry_run=True).summary["requests"]
    rows = list(uncttp.predict("fit", new))
    assert estimate == provider.counts.calls - before == sum(row["reply"] is not None for row in rows) < len(new) / 2
    assert np.mean([row["label"] == row["input_label"] and row["confidence"] > 0.5 for row in rows]) > 0.97
    assert uncttp.Classifier.load("fit").predict(new) == [row["label"] for row in rows]
    cheap = json.loads(cli(f"{line} --out cheap --max-price {stacked['cost_per_1000'] / 2} --json").stdout)
    assert cheap["chosen"] == "cascade" and "stacked" in " ".join(cheap["notes"])
