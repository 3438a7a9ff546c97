"""Texts with several labels, or with none."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import uncttp
from tests import tickets
from tests.helpers import lines, save, stored
from tests.methods import scripted
from uncttp.engine.providers.table import PROVIDERS

RATES = {"billing": 0.5, "delivery": 0.3, "legal": 0.12}


def tagged(count, seed=0, clear=1.0):
    chance, rows = random.Random(seed), []
    for number in range(count):
        labels = [label for label, rate in RATES.items() if chance.random() < rate]
        shown = [label for label in labels if chance.random() < clear]
        rows.append((" ".join([*chance.sample(tickets.FILLER, 5), *shown, f"#{seed}-{number}"]), labels))
    return rows


def in_cells(rows, write=";".join):
    return [(text, write(labels)) for text, labels in rows]


def json_lines(rows, write=list):
    Path("d.jsonl").write_text("".join(json.dumps({"text": t, "label": write(some)}) + "\n" for t, some in rows))
    return "d.jsonl"


FORMS = {
    "lists": lambda rows: (json_lines(rows), {}),
    "choices": lambda rows: (json_lines(rows, lambda some: {"choices": some}), {}),
    "a frame of arrays": lambda rows: (pd.DataFrame(in_cells(rows, np.array), columns=["text", "label"]), {}),
    "in any order": lambda rows: (
        save("d.csv", in_cells(rows, lambda s: " ; ".join(s[::-1]))),
        {"label_separator": ";"},
    ),
    "JSON in a cell": lambda rows: (save("d.csv", in_cells(rows, lambda s: json.dumps({"choices": s}))), {}),
    "PostgreSQL": lambda rows: (
        save("d.csv", in_cells(rows, lambda s: f"{{{','.join(s)}}}")),
        {"label_separator": ","},
    ),
    "printed by Python": lambda rows: (save("d.csv", in_cells(rows, str)), {}),
    "printed by NumPy": lambda rows: (save("d.csv", in_cells(rows, lambda some: str(np.array(some)))), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_set_reads_the_same(form):
    data, options = FORMS[form](rows := tagged(40))
    uncttp.fit(data, out="fit", methods="majority", **options)
    assert stored("fit/run.json")["task"]["labels"] == list(RATES)
    join = options.get("label_separator", ";").join
    assert [row["label"] for row in lines("fit/data/train.jsonl")] == [join(labels) for _, labels in rows]


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["a;b", "b;a"], "';'"),
        (["a", "b", "a, b"], ","),
        (["a", "a|c"], "'|'"),
        (["x/y", "x", "y"], "/"),
        (["a b", "a", "b"], "' '"),
        (["a#b", "a", "b"], "'#'"),
        (["{a,b}", "{a}", "{b}"], ","),
    ],
)
def test_cells_that_seem_to_hold_several_are_refused_unless_the_user_has_said(cli, labels, separator):
    save("d.csv", [(text, labels[n % len(labels)]) for n, (text, _) in enumerate(tickets.worded(30))])
    assert f"--label-separator {separator}" in cli("fit d.csv --out fit", 2).stderr
    assert f"--label-separator {separator} " in cli("fit d.csv --out fit --label-separator ~", 2).stderr
    cli("fit d.csv --out fit --label-separator none --methods majority")
    assert stored("fit/run.json")["task"]["labels"] == sorted(labels)


@pytest.mark.parametrize("labels", [["cards/lost", "cards/new", "cards"], ["1,5", "5,0", "1"], ["(1)", "[x]"]])
def test_paths_and_numbers_are_single_labels(labels):
    rows = [(text, labels[n % len(labels)]) for n, (text, _) in enumerate(tickets.worded(30))]
    uncttp.fit(rows, out="fit", methods="majority")
    assert stored("fit/run.json")["task"]["labels"] == sorted(labels)


def test_lists_of_one_are_single_labels_and_an_empty_one_among_them_is_asked_about(cli):
    json_lines([(text, [label]) for text, label in tickets.worded(30)] + [("not yet", [])])
    assert "--skip-invalid" in (said := cli("fit d.jsonl --out fit", 2).stderr) and "--label-separator" in said
    cli("fit d.jsonl --out fit --skip-invalid")
    assert uncttp.Classifier.load("fit").predict(["billing"]) == ["billing"]
    json_lines([(text, [0, 1, 0]) for text, _ in tickets.worded(30)])
    assert "a row of 0 and 1" in cli("fit d.jsonl --out flags", 2).stderr


def test_scores_are_scikit_learns_and_the_saved_classifier_gives_the_sets_that_were_scored(cli):
    test = tagged(200, seed=1, clear=0.8)
    done = uncttp.fit(tagged(400, clear=0.8), test=test, out="fit", max_error=0.3)
    test = [test[row["id"]] for row in lines("fit/data/test.jsonl")]  # without copies of training texts
    result, texts = next(one for one in done if one["method"] == "tfidf"), [text for text, _ in test]
    with uncttp.Classifier.load("fit") as classifier:
        said, chances = classifier.assess(texts), classifier.predict_proba(["billing delivery"])[0]
    assert chances[0] > 0.5 and chances[1] > 0.5 > chances[2]
    gold, given = map(MultiLabelBinarizer().fit_transform, ([some for _, some in test], [one["label"] for one in said]))
    expected = [f1_score(gold, given, average=kind) for kind in ("macro", "micro")] + [(gold == given).all(1).mean()]
    assert [result["score"]["value"], result["micro_f1"], result["mean"]] == pytest.approx(expected)
    assert result["macro_f1"] > 0.8 and result["per_label"]["legal"]["texts"] == gold[:, 2].sum()
    assert np.mean([one["confidence"] for one in said]) == pytest.approx(result["mean"], abs=0.07)
    assert len(set(stored("fit/classifier.json")["classifier"]["recipe"]["sets"]["thresholds"])) == 3
    uncttp.fit(tagged(99), test=test, out="other")
    cli("report fit other")
    assert "Micro-F1 is" in (page := Path("fit/report.html").read_text()) and "tfidf (chosen)" in page
    assert "test texts that both have" in page


def test_predictions_are_lists_or_joined_and_an_empty_set_is_no_failure():
    uncttp.fit(in_cells(tagged(200), "|".join), label_separator="|", out="fit")
    texts, expected = ["why now billing delivery", "why now please my order", ""], [["billing", "delivery"], [], None]
    for out in ("p.csv", "p.jsonl", None):
        done = uncttp.predict("fit", texts, out=out, to_label="next.csv")
        assert [row["label"] for row in done] == expected and done.summary["failed"] == 0
    assert "billing|delivery" in Path("p.csv").read_text() and lines("p.jsonl")[0]["label"] == expected[0]


def test_a_label_that_is_forced_on_a_text_has_a_low_confidence():
    uncttp.fit([row for row in tagged(300) if row[1]], out="fit")
    (said,) = uncttp.Classifier.load("fit").assess(["why now please my order"])
    assert len(said["label"]) == 1 and said["confidence"] < 0.7


def test_the_audit_finds_a_missing_and_a_stray_label_and_applies_sets():
    rows = [("help billing delivery now", ["billing"]), ("why still my order", ["billing"]), *tagged(300)]
    found = list(uncttp.audit(uncttp.fit(json_lines(rows), out="fit").path))[:2]
    assert {row["id"]: row["suggested"] for row in found} == {0: "billing;delivery", 1: ""}
    with Path("decided.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "decision"), (0, "Delivery; billing"), (1, "[]")])
    uncttp.audit("fit", apply="decided.csv", out="corrected.jsonl")
    assert [row["label"] for row in lines("corrected.jsonl")] == [
        ["billing", "delivery"],
        [],
        *(s for _, s in rows[2:]),
    ]


def test_prompts_that_need_one_label_say_so_before_any_call(provider, cli):
    given = f"{json_lines(tagged(40))} --model openai:m --out out"
    for line in (f"probe {given}", f"run {given}", f"fit {given} --methods zero-shot"):
        assert "several" in cli(line, 2).stderr
    assert "Left out: zero-shot" in cli(f"fit {given}").stderr and provider.counts.calls == 0


def test_a_local_models_hidden_state_serves_sets(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "local", scripted.PROVIDERS["local"])
    rows = [
        (text, [label, "urgent"] if "now" in text else [label]) for text, label in scripted.texts(240, "t", clear=0)
    ]
    done = uncttp.fit(rows[:200], test=rows[200:], model="local:m", out="fit")
    assert done.summary["chosen"] == "stacked" and max(one["micro_f1"] for one in done) > 0.75
