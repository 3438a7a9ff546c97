"""Accuracy, which is not agreement: on a test file, on rows checked by hand, and where the model wavers."""

import csv
import re
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

import uncttp
from tests import tickets
from tests.helpers import save
from tests.lookup import looking_up, text_in
from uncttp.outputs import read_csv

TO_CHECK = Path("run/to_check.csv")


def truth(text, answers):
    """The model takes the returns that came "again" for billing."""
    return "returns" if answers[text] == "billing" and "again" in text else answers[text]


def test_a_test_file_gives_both_accuracies_and_changes_no_label(serve, answers, label):
    data, new = list(answers), dict(tickets.worded(300, Counter(answers.values()), seed=1, clear=0.85))
    answers |= new
    provider = serve(looking_up(answers))
    rows = {row["text"]: row["label"] for row in label(data)}
    test, calls = [(text, truth(text, answers)) for text in data[:400]], provider.counts.calls
    result = label(data, test=test)
    found = result.summary["test"]
    assert {row["text"]: row["label"] for row in result} == rows and found["in_the_data"] == found["texts"] == 400
    assert found["model"]["value"] == pytest.approx(sum(answers[text] == right for text, right in test) / 400)
    assert found["result"]["value"] == pytest.approx(sum(rows[text] == right for text, right in test) / 400)
    assert found["result"]["value"] < found["model"]["value"] < 0.9 < result.summary["agreement"]
    assert 0 < provider.counts.calls - calls < 400 and result.summary["asked"] == calls
    found = label(data, test=list(new.items())).summary["test"]
    assert found["in_the_data"] == 0 and 0.92 < found["result"]["value"] < found["model"]["value"] == 1


def fill_in(answers, count=200, change=lambda row: row, **saving):
    rows = [[row["id"], row["text"], truth(row["text"], answers)] for row in read_csv(TO_CHECK)]
    rows = [change(row) if at < count else [*row[:2], ""] for at, row in enumerate(rows)]
    with TO_CHECK.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **saving).writerows([["ID", "Text", "Label"], *reversed(rows)])
    return rows[:count]


@pytest.mark.parametrize("count", [120, 200])
def test_rows_checked_by_hand_give_accuracy_and_corrected_shares(model, answers, label, cli, count):
    result = label()
    assert result.summary["checked"] is None and not any(row["label"] for row in read_csv(TO_CHECK))
    labels, calls = {row["text"]: row["label"] for row in result}, model.counts.calls
    rows = fill_in(answers, count, lambda row: [*row[:2], f"{row[2].upper()} "], delimiter=";")
    saved = TO_CHECK.read_bytes()
    assert f"On the {count} rows that were checked by hand, accuracy is" in cli("resume run").stdout
    summary = uncttp.load("run").summary
    right = sum(labels[text] == truth(text, answers) for _, text, _ in rows) / count
    assert summary["checked"]["accuracy"]["value"] == pytest.approx(right) and summary["checked"]["skipped"] == 0
    share = sum(truth(text, answers) == "returns" for text in answers) / 1500
    corrected, by_the_model = summary["checked"]["shares"]["returns"], summary["shares"]["returns"]
    assert by_the_model["high"] < corrected["low"] < share < corrected["high"]
    assert model.counts.calls == calls and TO_CHECK.read_bytes() == saved


def test_a_repeated_text_is_checked_once_and_counts_for_each_of_its_rows(model, answers, label):
    answers["my billing again"] = "billing"
    label([*list(answers)[:300], *["my billing again"] * 700])
    rows = fill_in(answers)
    assert len({text for _, text, _ in rows}) == len(rows) < 100
    checked = uncttp.resume("run").summary["checked"]
    assert checked["rows"] == 200 and checked["accuracy"]["high"] < 0.4


def test_checked_rows_are_read_from_a_workbook_and_another_encoding_is_named(model, answers, label, cli):
    label()
    blank, book = TO_CHECK.read_bytes(), openpyxl.Workbook()
    for row in [["id", "text", "label"], *([int(id_), *rest] for id_, *rest in fill_in(answers, 50))]:
        book.active.append(row)
    TO_CHECK.write_bytes(TO_CHECK.read_text().encode("utf-16"))
    assert "Save it as CSV UTF-8" in cli("resume run", 2).stderr
    TO_CHECK.write_bytes(blank)
    book.save("run/to_check.xlsx")
    assert uncttp.resume("run").summary["checked"]["rows"] == 50


def test_rows_that_were_passed_over_are_pointed_out(model, answers, label, cli):
    label()
    fill_in(answers, change=lambda row: [*row[:2], row[2] * ("it" not in row[1].split())])
    assert "were left empty" in cli("resume run").stdout


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda row: [*row[:2], "biling"], r"line \d+: the label 'biling' is not one of"),
        (lambda row: ["9999", *row[1:]], "not a row of the random sample"),
        (lambda row: [row[0], list(read_csv(TO_CHECK))[-1]["text"], row[2]], "not a row of the random sample"),
    ],
)
def test_a_slip_in_the_checked_rows_is_named_and_loses_nothing(model, answers, label, cli, change, said):
    label()
    fill_in(answers, 3, change)
    saved = TO_CHECK.read_bytes()
    assert re.search(said, cli("resume run", 2).stderr)
    assert TO_CHECK.read_bytes() == saved and uncttp.load("run").summary["complete"]


def test_texts_on_which_the_model_gives_way_are_listed_for_a_person(serve, answers, label):
    def answer(prompt, draw):
        hint = re.search(r"Someone guessed (\w+)", prompt)
        return hint[1] if hint and "why" in text_in(prompt) else answers[text_in(prompt)]

    provider = serve(answer)
    plain = label()
    assert not Path("run/wavering.csv").exists()
    labels, result = [row["label"] for row in plain], label(wavering=True)
    weak = {row["text"] for row in result if row["source"] == "model" and "why" in row["text"]}
    listed = list(read_csv(Path("run/wavering.csv")))
    assert {row["text"] for row in listed} == weak == {row["text"] for row in result if row["review"]}
    assert all(row["model_answer"] == answers[row["text"]] != row["gave_way_to"] for row in listed)
    assert provider.counts.calls == 3 * result.summary["asked"] and [row["label"] for row in result] == labels


def test_a_model_that_repeats_every_hint_is_said_to(serve, answers, cli):
    serve(lambda prompt, _: [*re.findall(r"Given label: (\w+)", prompt), answers[text_in(prompt)]][0])
    save("data.csv", zip(list(answers)[:30]), ["text"])
    line = "label data.csv --labels billing,delivery,returns --model openai:m --out run --wavering --hint paper"
    assert "It repeated 100% of the hints" in cli(line).stdout
