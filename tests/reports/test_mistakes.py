"""From a weak label to the texts that it got wrong."""

import re
from itertools import product
from pathlib import Path

import pytest
from playwright.sync_api import expect

import uncttp
from tests import tickets
from tests.helpers import lines, stored
from tests.reports.browsing import off_the_screen, rows_shown
from uncttp.files import write_json, write_lines
from uncttp.outputs import read_csv

pytestmark = pytest.mark.report

LABELS = [
    f"ask_about_{a}{b}{a}{b}"
    for a, b in product(["ka", "lo", "mi", "nu", "pe", "ri", "so", "tu", "va", "ze"], "bcdfghjkpqrstvw")
]
WORST, RIVAL = LABELS[97], LABELS[12]


def fit(train, test, **options):
    uncttp.report(uncttp.fit(train, test=test, out="fit", methods="tfidf", no_report=True, **options), export="out")


def exported(name):
    return list(read_csv(Path(f"out/fit-1-{name}.csv")))


def test_a_reader_finds_the_worst_of_150_labels_and_reads_its_mistakes(browser_page):
    """Three of its four texts name another label. Thirty other labels have one such text."""
    misleading = [f"it\u2019s my {RIVAL[10:]}", f"<b>lost</b> the {RIVAL[10:]}", f"{LABELS[40][10:]} \x1b[2J\u202e ok"]
    train = [(f"{word} {label[10:]}", label) for label in LABELS for word in ("please", "today", "again")]
    test = [(f"{word} {label[10:]}", label) for label in LABELS if label != WORST for word in ("why", "now", "still")]
    test += [(text, WORST) for text in (f"help {WORST[10:]}", *misleading)]
    test += [(f"since {other[10:]}", label) for label, other in zip(LABELS[50:80], LABELS[100:], strict=False)]
    fit(train, test)
    page, errors = browser_page, []
    page.on("pageerror", errors.append)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto("about:blank")
        page.goto(Path("fit/report.html").absolute().as_uri())
        labels, mistakes = page.locator("#fit-1-labels-list"), page.locator("#fit-1-mistakes-list")
        assert page.locator(".card a").first.inner_text() == WORST and not off_the_screen(page)
        assert labels.locator(".count").inner_text() == "Showing 15 of 150"
        assert rows_shown(page, "fit-1-labels")[0] == [WORST, "40.0", "100.0", "25.0", "4", "3", "0"]

        labels.get_by_role("link", name=WORST).click()
        expect(mistakes.locator("tbody tr:visible").last).to_be_in_viewport(ratio=1)
        assert {tuple(row[:3]) for row in rows_shown(page, "fit-1-mistakes")} == {
            (misleading[0], WORST, RIVAL),
            (misleading[1], WORST, RIVAL),
            (rf"{LABELS[40][10:]} \x1b[2J\u202e ok", WORST, LABELS[40]),
        }
        assert mistakes.locator(".count").inner_text() == "Showing 3 of 3 that match, among 33"
        mistakes.locator("input").fill("ask_about")  # which is in every label, and in no text
        assert not rows_shown(page, "fit-1-mistakes")
        mistakes.locator("input").fill("IT'S")
        assert [row[0] for row in rows_shown(page, "fit-1-mistakes")] == misleading[:1]

        page.goto("about:blank")
        page.go_back()
        expect(mistakes.locator("input")).to_have_value("IT'S")
        expect(mistakes.locator("tbody tr:visible")).to_have_count(1)

        labels.get_by_role("button", name="Show all 150").click()
        assert labels.locator("tbody tr:visible").count() == 150 and not off_the_screen(page)
        labels.get_by_role("button", name="precision").click()
        labels.locator("tbody tr").first.get_by_role("link", name=RIVAL).click()  # it missed none of its own
        assert [row[1:3] for row in rows_shown(page, "fit-1-mistakes")] == [[WORST, RIVAL]] * 2
        labels.locator("input").fill(LABELS[149])
        assert [row[0] for row in rows_shown(page, "fit-1-labels")] == LABELS[149:]
    assert not errors and page.locator("b").count() == 0


def test_a_label_that_was_never_given_has_no_precision_and_one_that_was_never_tested_has_no_recall():
    train = tickets.worded(200, dict.fromkeys(["billing", "delivery", "returns", "unseen"], 1))
    test = [*tickets.worded(40, seed=1), ("so much billing", "returns"), ("an unseen thing", "billing")]
    fit(train, test)
    scores = {row["label"]: (row["precision"], row["recall"]) for row in exported("labels")}
    assert (scores["returns"], scores["unseen"]) == (("–", "0.0"), ("0.0", "–"))


def test_a_mistake_has_the_confidence_and_the_review_that_predict_gives_it():
    test = tickets.worded(400, seed=1, clear=0.7)
    fit(tickets.worded(600, clear=0.7), test, max_error=0.1)
    predicted = list(uncttp.predict("fit", [text for text, _ in test]))
    scored = {row["id"] for row in lines("fit/answers.jsonl")}
    wrong = {at for at in scored if predicted[at]["label"] != test[at][1]}
    assert {int(row["id"]) for row in exported("mistakes")} == wrong and len(wrong) > 20
    for row in exported("mistakes"):
        theirs = predicted[int(row["id"])]
        assert (row["text"], row["taken for"]) == (theirs["text"], theirs["label"])
        assert (row["confidence"], row["to review"] != "no") == (f"{theirs['confidence']:.2f}", theirs["review"])


def test_many_long_mistakes_make_a_small_page_on_which_a_rare_label_keeps_its_own(monkeypatch):
    monkeypatch.setattr("uncttp.reports.fit.mistakes.MAX_ROWS", 10)
    train = tickets.worded(150, dict.fromkeys(["billing", "delivery", "returns"], 1))
    long = [(f"{n} " + " ".join(f"delivery w{n}x{k}" for k in range(300)), "billing") for n in range(60)]
    fit(train, [*long, ("my delivery or so", "returns")])
    rows, page = exported("mistakes"), Path("fit/report.html").read_text()
    assert [row["label"] for row in rows].count("returns") == 1 and len(rows) == 10
    assert max(len(row["text"]) for row in rows) < 650 and "more characters)" in page
    assert "These are 10 of 61" in page and "billing (60)" in page


def test_with_several_labels_a_mistake_belongs_to_the_labels_that_differ(browser_page):
    names = ["billing", "delivery", "returns"]
    sets = [names[:1], names[1:2], names[2:], names[:2], names[1:]] * 30
    train = [(f"{' and '.join(some)} for w{n}x", ";".join(some)) for n, some in enumerate(sets)]
    test = [("just billing", "billing;returns"), ("delivery with returns", "delivery"), ("only returns", "returns")]
    fit(train, test, label_separator=";")
    browser_page.goto(Path("fit/report.html").absolute().as_uri())
    assert rows_shown(browser_page, "fit-1-labels")[0] == ["returns", "50.0", "50.0", "50.0", "2", "1", "1"]
    for link, text in ((1, "just billing"), (2, "delivery with returns")):
        browser_page.locator("#fit-1-labels tbody tr").first.get_by_role("link").nth(link).click()
        assert [row[0] for row in rows_shown(browser_page, "fit-1-mistakes")] == [text]


def test_a_fit_that_stored_no_confidences_or_lost_its_answers_still_has_a_page():
    fit(tickets.worded(600, clear=0.7), None)
    texts, new = {row["text"] for row in exported("mistakes")}, ("confidence", "unfamiliar", "limits", "learnt")

    def as_before(entry):
        return {name: value for name, value in entry.items() if name not in new}

    write_lines(Path("fit/answers.jsonl"), list(map(as_before, lines("fit/answers.jsonl"))))
    write_json(Path("fit/results.json"), as_before(stored("fit/results.json")))
    assert re.search(r"It learnt from 4\d\d rows\.", uncttp.report("fit", export="out").read_text())
    assert {row["text"] for row in exported("mistakes")} == texts and "confidence" not in exported("mistakes")[0]
    for name in ("answers.jsonl", "data/test.jsonl"):
        Path("fit", name).unlink()
        assert "are missing or damaged" in uncttp.report("fit").read_text()
