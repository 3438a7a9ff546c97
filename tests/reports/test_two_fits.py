"""Fits side by side."""

import shutil
from pathlib import Path

import pytest
from sklearn.metrics import f1_score

import uncttp
from tests import tickets
from tests.helpers import lines, stored
from uncttp.files import write_lines
from uncttp.outputs import read_csv

RATES = {"fine": 9, "abuse": 1}
TRAIN, TEST = tickets.worded(200, RATES), tickets.worded(200, RATES, seed=1)


def fit(out, train=TRAIN, test=TEST, **options):
    return uncttp.fit(train, test=test, out=out, **{"methods": "tfidf", "metric": "f1:abuse", **options})


def compared(cli):
    shown = cli("report a b --export out")
    assert shown.stdout.splitlines() == [str(Path("a/report.html").absolute())]
    rows = [list(row.values()) for path in Path("out").glob("paired-*.csv") for row in read_csv(path)]
    return rows, " ".join(shown.stderr.split()), Path("a/report.html").read_text()


@pytest.fixture
def misses_half(serve):
    """It takes half of the abuse for fine, and gives no label to some of the rest."""

    def answer(prompt, draw):
        if "#" not in (text := tickets.asked_about(prompt)):
            return "Blue"  # to the check question
        number = int(text.rpartition("-")[2])
        return "fine" if "fine" in text or number % 2 else "abuse" if number % 3 else "neither"

    serve(answer)
    return {"model": "openai:m", "methods": "zero-shot"}


def test_the_chosen_methods_are_compared_by_the_metric_on_the_page_and_in_the_terminal(misses_half, cli):
    fit("a", **misses_half)
    fit("b", test=TEST[::-1])
    rows = [row for row in lines("a/answers.jsonl") if row["method"] == "zero-shot"]
    said = [row["answer"] or "" for row in rows]
    f1 = 100 * f1_score([row["label"] for row in rows], said, labels=["abuse"], average="macro")
    assert "" in said and f1 < 70
    (row,), terminal, page = compared(cli)
    assert row[:4] == ["zero-shot, then tfidf (chosen)", "F1 of abuse", f"{f1:.1f}", "100.0"]
    assert row[4].startswith(f"better: +{100 - f1:.1f}, from +") and row[4] in terminal and row[4] in page


def test_fits_by_different_metrics_are_compared_by_both(misses_half, cli):
    fit("a", **misses_half, metric="accuracy")
    fit("b")
    rows, _, _ = compared(cli)
    assert [row[1] for row in rows] == ["accuracy", "F1 of abuse"] and float(rows[0][2]) > 90 > float(rows[1][2])


def test_texts_that_a_fit_learnt_from_are_left_out(cli):
    fit("a")
    shutil.copytree("a", "b")
    tested = lines("b/data/test.jsonl")
    taught = [{**row, "id": 1000 + row["id"], "text": row["text"].upper()} for row in tested[:50]]
    write_lines(Path("b/data/train.jsonl"), [*lines("b/data/train.jsonl"), *taught])
    _, terminal, _ = compared(cli)
    assert (
        f"on the {len(tested) - 50} test texts that both have" in terminal
        and "50 more text(s) are left out" in terminal
    )


def test_a_fit_that_learnt_the_others_test_texts_is_not_compared_and_both_scores_are_shown(cli):
    fit("a")
    fit("b", [*TRAIN, *TEST], tickets.worded(100, RATES, seed=2))
    rows, terminal, page = compared(cli)
    assert not rows and "the same --test file" in terminal and "the same --test file" in page
    assert terminal.count("tfidf F1 of abuse 100.0") == 2


@pytest.mark.parametrize(("abuse", "is_renaming"), [(["rude"], True), (["rude", "spam"], False)])
def test_renamed_labels_are_matched_and_split_ones_are_not(cli, abuse, is_renaming):
    def relabelled(rows):
        return [(text, abuse[n % len(abuse)] if label == "abuse" else label) for n, (text, label) in enumerate(rows)]

    fit("a")
    fit("b", relabelled(TRAIN), relabelled(TEST), metric="f1:rude")
    rows, terminal, _ = compared(cli)
    assert [row[1:4] for row in rows] == [["F1 of rude", "100.0", "100.0"]] * is_renaming
    assert ("different labels" in terminal) != is_renaming


def test_corrected_test_labels_score_both_fits(cli):
    fit("a", test=[(text, "abuse") for text, _ in TEST[:20]] + TEST[20:])
    fit("b")
    (row,), terminal, _ = compared(cli)
    assert stored("a/results.json")["methods"][1]["score"]["value"] < 0.8
    assert row[2:4] == ["100.0", "100.0"] and "test label(s) differ" in terminal
