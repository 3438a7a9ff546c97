"""Users' cells and labels come back as they were given, and a file that could be misread is refused."""

import json
import shutil
from pathlib import Path

import pandas
import polars
import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT, lines, pairs, save, stored
from uncttp import InputError
from uncttp.outputs import read_csv

NUMBERS = ["12345678901234567.89", "19.90", "1e400", "-0", "-1.0E+2"]
EXAMPLES = ROOT / "tests/runs/format-1/run"


@pytest.fixture
def fit():
    return lambda data, **options: uncttp.fit(data, out="fit", methods="tfidf", **options)


def written(name, content):
    Path(name).write_bytes(content.encode())
    return name


def texts(data, **options):
    return [row["text"] for row in uncttp.predict(EXAMPLES, data, **options)]


def lists_of(fit, source):
    """Each CSV that carries cells, with its rows in the order of the source."""
    uncttp.audit(fit(source))
    uncttp.predict("fit", source, out="p.csv", to_label="t.csv")
    return [
        sorted(read_csv(Path(name)), key=lambda row: int(row["id"])) for name in ("fit/audit.csv", "p.csv", "t.csv")
    ]


def test_a_field_that_first_appears_late_is_kept(fit):
    records = [{"text": text, "label": label} for text, label in tickets.worded(230)]
    records[210]["Late"], records[220]["late"], records[220]["later"] = "x", "y", [1]
    for rows in lists_of(fit, written("d.jsonl", "\n".join(map(json.dumps, records)))):
        found = {row["id"]: (row["Late"], row["later"]) for row in rows if row["Late"] or row["later"]}
        assert found == {"210": ("x", ""), "220": ("y", "[1]")}


def test_numbers_in_json_keep_their_spelling(fit):
    rows = enumerate(tickets.worded(60))
    records = (f'{{"text": "{t}", "label": "{c}", "n": {NUMBERS[at % 5]}, "m": [19.90]}}' for at, (t, c) in rows)
    for found in lists_of(fit, written("d.jsonl", "\n".join(records))):
        assert [(row["n"], row["m"]) for row in found[:5]] == [(number, "[19.90]") for number in NUMBERS]
    assert next(iter(uncttp.predict("fit", "d.jsonl", out="p.jsonl")))["m"] == [19.9]
    assert all(f'"n":{number}' in Path("p.jsonl").read_text() for number in NUMBERS)
    assert [row["n"] for row in uncttp.predict("fit", "d.jsonl")][1:3] == [19.9, float("inf")]


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_delimited_cells_keep_their_spaces_and_line_ends(fit, delimiter):
    notes = {"  A0": "  A0", '5" nail': '5" nail', '"a\r\nb"': "a\r\nb", ' "c "': "c "}
    rows = [("text", "label", "note"), *((*row, list(notes)[at % 4]) for at, row in enumerate(tickets.worded(60)))]
    for found in lists_of(fit, written("d.csv", "\r\n".join(map(delimiter.join, rows)))):
        assert [row["note"] for row in found[:4]] == list(notes.values())


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        (["250.0", "250.00", "250.1"], ["250.0", "250.00", "250.1"]),
        (["1.0", "1", "0.0"], ["1", "1", "0"]),
        (["-1", "+1", "1"], ["-1", "+1", "1"]),
    ],
)
@pytest.mark.parametrize("named", [False, True])
def test_numbers_are_labels_as_they_are_written(provider, probe, typed, labels, named):
    given = {"labels": list(dict.fromkeys(labels))} if named else {}
    assert [row["label"] for row in probe(save("d.csv", pairs(3, labels=typed)), **given)] == labels


def test_labels_in_json_are_as_written_too(provider, probe):
    data = written("d.jsonl", '{"text": "a b", "label": 1.1}\n{"text": "c d", "label": 1.10}')
    assert [row["label"] for row in probe(data)] == ["1.1", "1.10"]


def test_a_stored_task_whose_label_has_fewer_zeros_than_its_data_still_works(fit):
    rows = [(text, {"billing": "250", "delivery": "7"}[label]) for text, label in tickets.worded(60)]
    fit(save("d.csv", rows))
    for name in ("fit/run.json", "fit/classifier.json"):
        content = stored(name)
        content.get("classifier", content)["task"] |= {"mapping": {"x": "250.00"}, "descriptions": {"7,00": "Late"}}
        Path(name).write_text(json.dumps(content))
    assert uncttp.Classifier.load("fit").predict(["billing"]) == ["250"]
    save("d.csv", [(text, f"{label}.00") for text, label in rows])
    uncttp.audit("fit", apply=save("r.csv", [(at, "7") for at in range(60)], ("id", "decision")), out="c.csv")
    assert {row["label"] for row in read_csv(Path("c.csv"))} == {"7.00"}


def test_a_signed_number_is_not_escaped_and_a_formula_is(fit):
    rows = [(text, {"billing": "-1", "delivery": "+1"}[label], "-1+1") for text, label in tickets.worded(60)]
    lists_of(fit, save("d.csv", rows, ("text", "label", "note")))
    for name in ("fit/audit.csv", "p.csv", "t.csv"):
        content = Path(name).read_text()
        assert ",+1," in content and ",-1," in content and "'+" not in content and content.count("'-1+1") == 60


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame])
@pytest.mark.parametrize("values", [(False, True), (0, 7)])
def test_labels_that_were_booleans_or_integers_come_back_so(fit, frame, values):
    rows = tickets.worded(60)
    fit(frame({"text": [text for text, _ in rows], "label": [values[label == "delivery"] for _, label in rows]}))
    shutil.copytree("fit", "moved")
    classifier, new = uncttp.Classifier.load("moved"), ["my billing", "my delivery"]
    for found in (
        classifier.labels,
        classifier.predict(new),
        [row["label"] for row in classifier.assess(new)],
        *([row["label"] for row in uncttp.predict("moved", new, out=out)] for out in (None, "p.csv", "p.jsonl")),
    ):
        assert repr(tuple(found)) == repr(values)
    assert classifier.predict([""]) == [None]
    uncttp.audit("fit", apply=save("r.csv", [(0, values[0])], ("id", "decision")), out="c.jsonl")
    assert repr(lines("c.jsonl")[0]["label"]) == repr(values[0])


@pytest.mark.parametrize("odd", ["the parcel is late | #annoyed |#again", "late, again", "late; again", "late\tagain"])
@pytest.mark.parametrize("header", ["text", "body"])
def test_a_file_of_one_column_is_not_split_at_a_delimiter_that_its_header_lacks(provider, header, odd):
    rows = [odd, *(text for text, _ in pairs(250)), odd]
    assert texts(written("d.csv", "\n".join([header, *rows[:5]])), text_column=header) == rows[:5]
    assert texts(written("d.csv", "\n".join([header, *rows[1:]])), text_column=header) == rows[1:]


@pytest.mark.parametrize(
    "content",
    [
        'text\tlabel\n"Great film\tx\nbad one\ty\n6 feet 2"\ty\nso so\tx\n',
        'label,text\nx,"Great film\ny,bad one\ny,6 feet 2"\nx,so so\ny,fine day\n',
        'id,text\n10,"Great film\n11,6 feet 2"\n12,so so\n',
    ],
)
def test_a_stray_quote_that_swallows_rows_is_refused(provider, content):
    with pytest.raises(InputError, match=r"line 2: .*no_quotes=True"):
        texts(written("d.csv", content))
    assert len(texts("d.csv", no_quotes=True)) == content.count("\n") - 1
    assert texts("d.csv", trust_quotes=True)[0].startswith("Great film")


def test_letters_with_commas_at_their_line_ends_are_not_taken_for_rows(provider):
    letters = [f"Hi,\nthe parcel {n} is late, again\nThanks,\nAnn" for n in range(6)]
    assert texts(save("d.csv", [(letter, "x") for letter in letters])) == letters


def test_cells_under_no_name_are_refused_until_they_are_joined_or_kept(provider):
    written("d.csv", 'kind,text,,,\nham,see you,,,\nspam,win a prize, now,,"or never"\nham,on my way,,,\n')
    with pytest.raises(InputError, match=r"line 3 has cells under no column name.*extra_cells='join'"):
        texts("d.csv")
    assert texts("d.csv", extra_cells="join")[1] == "win a prize, now,,or never"
    row = list(uncttp.predict(EXAMPLES, "d.csv", extra_cells="keep"))[1]
    assert (row["text"], row["column_3"], row["column_5"]) == ("win a prize", " now", "or never")


@pytest.mark.parametrize("names", [("train.csv", "test.csv"), ("reviews.csv", "reviews-test.csv")])
def test_a_pattern_that_matches_training_and_test_texts_is_refused_but_may_be_labelled(provider, probe, names):
    for name in names:
        save(name, pairs(4, name))
    with pytest.raises(InputError, match=r"several splits \(test, train\)"):
        probe("*.csv")
    assert len(texts("*.csv")) == 8


@pytest.mark.parametrize(
    ("names", "cause"),
    [(("a.csv", "b.csv.xz"), r"\.xz is not read here"), (("a-1-of-3.csv", "a-3-of-3.csv"), "only 2 of 3 parts")],
)
def test_a_folder_of_which_a_part_would_be_lost_is_refused(provider, probe, names, cause):
    Path("set").mkdir()
    for name in names:
        save(f"set/{name}", pairs(4, name))
    with pytest.raises(InputError, match=cause):
        probe("set")
