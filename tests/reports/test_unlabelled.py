"""Texts without labels: the lists of those to label, their page, and the way on from there."""

import csv
import re
from pathlib import Path

import pytest

import uncttp
from tests import planted, tickets
from tests.helpers import pairs, save
from uncttp.outputs import read_csv

UNLABELLED = {"unlabelled": True, "labels": "billing,delivery"}


def wavers_on_odd(prompt, draw):
    hint = re.search(r"Given label: (\w+)", prompt)
    return hint[1] if hint and "odd" in tickets.asked_about(prompt).lower() else "billing"


def test_a_repeated_doubtful_text_is_listed_once_and_leaves_room_for_the_others():
    fit = uncttp.fit(tickets.worded(200), out="fit", methods="tfidf")
    others = [text for text, _ in tickets.worded(300, seed=1)]
    uncttp.predict(fit, [*others[:150], *["what now", "What  now"] * 3000, *others[150:]], to_label="list.csv")
    assert sorted(row["text"] for row in read_csv(Path("list.csv"))) == sorted([*others, "what now"])


def test_a_probe_lists_a_repeated_text_once(serve, probe):
    serve(wavers_on_odd)
    probe(["a plain one", *["an odd one", "An odd  one"] * 3000, "another"], out="run", **UNLABELLED)
    first, *rest = (row["text"] for row in read_csv(Path("run/to_label.csv")))
    assert (first, sorted(rest)) == ("an odd one", ["a plain one", "another"])


def test_a_probe_of_unlabelled_texts_has_a_page_alone_and_beside_other_runs(serve, probe, cli):
    serve(wavers_on_odd)
    probe([*(f"plain {n}" for n in range(150)), "an <b>odd</b> one"], out="run", **UNLABELLED)
    cli("report run --export out")
    page = Path("run/report.html").read_text()
    assert "151 texts were probed" in page and "an &lt;b&gt;odd&lt;/b&gt; one" in page and "to_label.csv" in page
    (counts,), texts = (list(read_csv(Path(f"out/probe-1-{name}.csv"))) for name in ("counts-1", "texts"))
    assert (counts["holds"], counts["follows"]) == ("150", "1")
    assert (len(texts), texts[0]["text"], texts[0]["stance"]) == (100, "an <b>odd</b> one", "follows")
    probe(tickets.worded(10), out="labelled")
    cli("report labelled run")
    page = Path("labelled/report.html").read_text()
    assert "151 texts were probed" in page and "The model wavers on" in page


def test_the_advice_of_predict_on_an_unlabelled_probe_leads_to_a_classifier(provider, probe, cli):
    gold = dict(tickets.worded(120))
    probe(list(gold), out="run", **UNLABELLED)
    advice = cli(f"predict run {save('new.csv', pairs(2))}", 2).stderr
    assert "damaged" not in advice and "uncttp fit run/to_label.csv --test FILE --out DIR --skip-invalid" in advice
    rows = list(read_csv(Path("run/to_label.csv")))
    with Path("run/to_label.csv").open("w", newline="") as file:
        filled = ({**row, "label": gold[row["text"]]} for row in rows[:80])
        csv.writer(file).writerows([rows[0], *(row.values() for row in [*filled, *rows[80:]])])
    save("test.csv", tickets.worded(40, seed=1))
    cli("fit run/to_label.csv --test test.csv --out fit --skip-invalid --methods tfidf")
    assert [row["label"] for row in uncttp.predict("fit", ["my billing"])] == ["billing"]


@pytest.mark.parametrize(
    ("folder", "advice"),
    [
        ("nowhere", "does not exist"),
        ("empty", "Give the folder of a fit"),
        ("runs", "runs inside it: runs/evaluated, runs/probed"),
        ("runs/probed", "uncttp evaluate runs/probed"),
        ("runs/evaluated", "uncttp select runs/evaluated"),
    ],
)
def test_predict_on_a_folder_with_nothing_to_label_with_says_what_to_do(provider, probe, cli, folder, advice):
    Path("empty").mkdir()
    probe(pairs(4), out="runs/probed")
    splits = {split: planted.texts(split, 2) for split in ("validation", "test")}
    uncttp.evaluate(probe(pairs(4), out="runs/evaluated"), methods="random", **splits)
    said = cli(f"predict {folder} {save('new.csv', pairs(2))}", 2).stderr
    assert advice in said and "damaged" not in said
