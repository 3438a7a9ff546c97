"""Data that is not a plain table: a folder for each label, other quotation marks, and values within values."""

import csv
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import uncttp
from tests.data.test_annotation_tools import ROWS, applied, fit, jsonl, read, written
from tests.helpers import lines
from uncttp import InputError


def folder(root, rows):
    for number, (text, label) in enumerate(rows):
        Path(root, label).mkdir(parents=True, exist_ok=True)
        written(f"{root}/{label}/{number:02}.txt", text)
    return root


def test_a_folder_for_each_label_is_fitted_predicted_and_corrected_as_a_table(caplog):
    rows = sorted(((f"{text},\nand a second line", label) for text, label in ROWS), key=lambda row: row[1])
    written(f"{folder('mail', rows)}/notes.txt", "no label")
    assert read("mail") == rows and "such as notes.txt" in caplog.text
    fit("mail")
    assert [(row["text"], row["label"]) for row in uncttp.predict("run", "mail")] == rows
    with pytest.raises(InputError, match="files are never moved, so the copy is a table"):
        applied([(0, "bug")], "corrected")
    assert lines(applied([(0, "bug")], "c.jsonl"))[0] == {"text": rows[0][0], "file": "billing/00.txt", "label": "bug"}
    assert read("c.jsonl")[1:] == rows[1:]


def test_an_empty_file_of_a_label_is_named():
    with pytest.raises(InputError, match=r"file b/02\.txt: the text is empty"):
        read(folder("mail", [("x y", "a"), ("z w", "b"), ("", "b")]))


def test_folders_of_splits_or_of_tables_are_not_labels():
    with pytest.raises(InputError, match="several splits"):
        read(folder("splits", [("a b", "train"), ("c d", "train"), ("e f", "test"), ("g h", "unsup")]))
    tables = [("text,label\na b,x\n", "2024"), ("text,label\nc d,y\n", "2024"), ("text,label\ne f,y\n", "2025")]
    assert read(folder("years", tables)) == [("a b", "x"), ("c d", "y"), ("e f", "y")]


def quoted(rows, quoting):
    with Path("d.csv").open("w", newline="") as file:
        csv.writer(file, quotechar="'", quoting=quoting).writerows([("text", "label"), *rows])
    return Path("d.csv").read_bytes()


@pytest.mark.parametrize(("quoting", "at"), [(csv.QUOTE_ALL, 0), (csv.QUOTE_MINIMAL, 0), (csv.QUOTE_MINIMAL, 240)])
def test_a_csv_quoted_with_apostrophes_is_refused_with_the_option_that_reads_it(cli, quoting, at):
    rows = [*(ROWS * 4)[:at], ('it\'s late, "again"', "bug"), *ROWS]
    right = quoted([*rows[:at], (rows[at][0], "login"), *ROWS], quoting)
    quoted(rows, quoting)
    with pytest.raises(InputError, match='quote="\'"'):
        read("d.csv")
    assert read("d.csv", quote="'") == rows
    cli('fit d.csv --methods tfidf --out run --quote "\'"')
    assert applied([(at, "login")], "c.csv").read_bytes() == right


def test_apostrophes_within_texts_need_no_option():
    rows = [("'tis the season", "a"), ("'quoted' words", "b"), ("'whole'", "a"), ("the dogs'", "b"), ("it's", "a")]
    assert read(written("d.csv", "text,label\n" + "".join(f"{text},{label}\n" for text, label in rows))) == rows


def nest(rows):
    return [{"id": 1, "doc": {"Body": text, "tags": [{"name": label}]}} for text, label in rows]


def parquet(name, records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), name)
    return name


PATHS = {"text_column": "doc.body", "label_column": "doc.tags.0.name"}
SOURCES = {
    "jsonl": lambda records: written("d.jsonl", jsonl(records)),
    "parquet": lambda records: parquet("d.parquet", records),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_dotted_path_is_read_remembered_and_corrected_where_it_leads(kind):
    source = SOURCES[kind](nest(ROWS))
    with pytest.raises(InputError, match=r"Its columns are: 'id', 'doc\.Body', 'doc\.tags'"):
        read(source)
    fit(source, **PATHS)
    assert [(row["text"], row["label"]) for row in uncttp.predict("run", source)] == ROWS
    right = nest([(ROWS[0][0], "bug"), *ROWS[1:]])
    copy = applied([(0, "bug")], f"c.{kind}")
    assert (lines(copy) if kind == "jsonl" else pyarrow.parquet.read_table(copy).to_pylist()) == right
    assert (
        read(applied([(0, "bug")], "c.csv"), text_column=("doc.body",), label_column="doc.tags.0.name")[0][1] == "bug"
    )
    assert kind == "jsonl" or lines(applied([(0, "bug")], "c.jsonl")) == right


def test_a_column_whose_name_has_a_dot_comes_before_a_path():
    records = [{"a.b": text, "a": {"b": "inner", "c.d": label}} for text, label in ROWS]
    assert read(records, text_column=("a.b",), label_column="a.c.d") == ROWS


def test_a_path_that_a_row_lacks_is_an_empty_cell_and_one_that_all_lack_is_no_column():
    written("d.json", json.dumps([*nest(ROWS[:2]), {"id": 2, "doc": None}]))
    with pytest.raises(InputError, match="item 3: the text is empty"):
        read("d.json", text_column=("doc.body",), label_column="doc.tags.0.name")
    with pytest.raises(InputError, match=r"no column 'doc\.title'"):
        read("d.json", text_column=("doc.title",))
