import csv
import gzip
import io
import json
from contextlib import nullcontext
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import pairs, save, zipped
from uncttp import InputError
from uncttp.data import sources
from uncttp.data.ingest import ingest, read_instances
from uncttp.data.options import DataOptions
from uncttp.data.task import Task

ROWS = [("fine, really", "good"), ('said "no"; left', "bad"), ("两行\nof text", "good"), ("so so", "bad")]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def read(source, **options):
    ingest(source, DataOptions(**options), Path("out.jsonl"))
    return [(one.text, one.label) for one in read_instances(Path("out.jsonl"))]


def written(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def delimited(rows=ROWS, header=("text", "label"), **format_):
    csv.writer(buffer := io.StringIO(), **{"lineterminator": "\n", **format_}).writerows([header, *rows])
    return buffer.getvalue()


def json_lines(records=RECORDS):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), buffer := io.BytesIO())
    return buffer.getvalue()


SAVED = {
    "bom.csv": "\ufeff" + delimited(),
    "crlf.csv": delimited().replace("\n", "\r\n"),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "excel.csv": "sep=;\n" + delimited(delimiter=";"),
    "title.csv": "Reviews, March\n\n" + delimited(),
    "gaps.csv": delimited([ROWS[0], (), ("", ""), *ROWS[1:], ()]),
    "shouted.CSV": delimited(header=(" TEXT ", "Label ")),
    "indexed.csv": delimited([(i, *row) for i, row in enumerate(ROWS)], ("", "text", "label")),
    "unusual.csv": delimited([row[::-1] for row in ROWS], ("verdict", "what they wrote")),
    "pandas.csv": delimited([(i, *row) for i, row in enumerate(ROWS)], ("", "body", "y")),
    "named-title.csv": "Target,Q3 reviews\n\n" + delimited(),
    "joined.csv": "\ufeff" + delimited(ROWS[:2]) + "\ufeff" + delimited(ROWS[2:], ("Text ", "label")),
    "rows.json": json.dumps([("label", "text"), *(row[::-1] for row in ROWS)]),
    "lines.json": json_lines(),
    "bom.jsonl": "\ufeff" + json_lines().replace("\n", "\r\n\r\n"),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"data": RECORDS}),
    "packed.csv.gz": gzip.compress(delimited().encode(), mtime=0),
    "packed.zip": zipped({"x/data.jsonl": json_lines(), "README.txt": "hello", "__MACOSX/._data": "x"}),
    "book.xlsx": workbook([["Reviews"], [], [None, "Text", "Label"], *([None, *row] for row in ROWS)]),
    "notes.xlsx": workbook([["About this file"]], [("text", "label"), *ROWS]),
    "nan.jsonl": json_lines(record | {"score": float("nan")} for record in RECORDS),
    "table.parquet": parquet(RECORDS),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_rows_of_a_clean_one(name):
    assert read(written(name, SAVED[name])) == ROWS


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        (["good", " Good", "good ", "bad"], ["good", "good", "good", "bad"]),
        (["good", "good", "good.", "ｇｏｏｄ", "bad"], ["good"] * 4 + ["bad"]),
        (["1", "1.0", "0", "0.0"], ["1", "1", "0", "0"]),
        (["None", "NA", "0", "nan"], ["None", "NA", "0", "nan"]),
        (["正面", "负面"], ["正面", "负面"]),
    ],
)
def test_labels_are_strings_without_the_accidents_of_typing(typed, labels):
    assert [label for _, label in read(save("a.csv", pairs(len(typed), labels=typed)))] == labels


def test_a_task_file_maps_stored_values_to_labels():
    written("task.toml", '\ufefflabel_column = "Y"\n[mapping]\n1 = "yes"\n0 = "no"\ntrue = "yes"\n')
    data = written("a.jsonl", json_lines({"text": "a b", "y": value, "label": "x"} for value in (1, 0.0, True, "0")))
    assert [label for _, label in read(data, task="task.toml")] == ["yes", "no", "yes", "no"]


def test_flags_cover_what_cannot_be_told():
    data = written("a.txt", 'café "x@good\nthé@bad\n'.encode("cp1252"))
    options = {"encoding": "cp1252", "delimiter": "@", "no_header": True, "no_quotes": True}
    assert read(data, **options) == [('café "x', "good"), ("thé", "bad")]


@pytest.mark.parametrize(
    ("name", "content", "options", "texts"),
    [
        ("a.txt", 'Good, thanks\n"Slow" day\n\n这部电影很好\n', {}, ["Good, thanks", '"Slow" day', "这部电影很好"]),
        ("a.txt", "Text\nGood, thanks\nSlow\n", {}, ["Good, thanks", "Slow"]),
        ("a.txt", "Good, thanks\nSlow, sorry\n", {"no_header": True}, ["Good, thanks", "Slow, sorry"]),
        ("a.txt", "Good\n1\n", {}, ["Good", "1"]),
        ("a.txt", "id\tbody\n7\tGood day\n", {}, ["Good day"]),
        ("a.csv", ",body\n0,Good day\n1,Slow day\n", {}, ["Good day", "Slow day"]),
        ("a.txt", "Good, thanks\nSlow, sorry\n", {}, "no_header=True if each line is one text"),
        ("a.csv", "这部电影真的非常好看\n不好\n", {}, "looks like data"),
    ],
)
def test_texts_without_labels_are_read_whole_or_refused(name, content, options, texts):
    with pytest.raises(InputError, match=texts) if isinstance(texts, str) else nullcontext():
        ingest(written(name, content), DataOptions(**options), Path("out"), task=Task(("x", "y")), labelled=False)
        assert [one.text for one in read_instances(Path("out"))] == texts


def test_a_label_with_a_comma_is_given_in_quotes(provider, probe):
    labels = ["Billing, refunds", "Other"]
    assert [row["label"] for row in probe(pairs(2, labels=labels), labels='"Billing, refunds", Other')] == labels


REFUSED = {
    "latin.csv": ("text,label\na b,x\ncafé,y\n".encode("cp1252"), "line 3 .*encoding='cp1252'"),
    "utf16.csv": (delimited().encode("utf-16"), "line 1 .*encoding='cp1252'"),
    "empty.csv": ("\n", "is empty"),
    "headless.csv": ("a fine day,good\na poor day,bad\na great day,good\na sad day,bad\n", "no_header=True"),
    "late.csv": (delimited([*pairs(300), ("last", "rare")], ("first one", "rare")), "no_header=True"),
    "class.csv": ("a b,question\nc d,answer\ne f,comment\ng h,question\ni j,comment\n", "no_header=True"),
    "stars.csv": ("review_text,review,label\na b,5,x\nc d,1,y\n", "`text_column`"),
    "lookup.xlsx": (workbook([("text", "label"), *ROWS, ("a b", "#N/A")]), "row 6: the label is the spreadsheet error"),
    "columns.json": ('{"text": {"0": "a"}, "label": {"0": "x"}}', 'orient="records"'),
    "unquoted.csv": ("text,label\na,x\nb, c,y\nd,x\n", "line 3 has 3 cells"),
    "open.csv": ('text,label\n"a,x\nb,y\n', "quotation mark"),
    "blank.csv": ("text,label\na,x\n,y\nc,\nd,y\n", "line 3: the text is empty; line 4: the label is empty"),
    "two.csv": ("one,two,label\na b,c d,x\ne f,g h,y\n", "`text_column`.*'one', 'two', 'label'"),
    "textless.csv": ("text,label\n,x\n,y\n", "No column is filled with texts"),
    "nul.csv": (delimited(pairs(2)).encode("utf-16-le"), "line 1 holds a NUL"),
    "document.json": ('[\n{"text": "a"},\n{text}\n]', "line 3"),
    "single.csv": ("text,label\na,x\nb,x\n", "two labels or more"),
    "ids.csv": (delimited([("a b", n) for n in range(1100)]), "over 1,000 labels"),
    "long.csv": (delimited([*ROWS, ("x" * 1_000_001, "bad")]), "1,000,000 characters"),
    "broken.jsonl": (json_lines() + '{"text": \n', "line 5"),
    "nested.jsonl": (json_lines([*RECORDS, {"text": "a", "label": [["x"]]}]), "line 5: the label is a list"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "cut.csv.gz": (SAVED["packed.csv.gz"][:-12], "damaged"),
    "several.zip": (zipped({"a.csv": "x", "b.csv": "y"}), "`member`.*a.csv, b.csv"),
    "sheets.xlsx": (workbook([["a"]], [["b"]]), "`member`"),
    "fake.parquet": ("text,label\n", "not a readable Parquet"),
    "old.xls": ("x", "Save or unpack it as"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        read(written(name, content))


@pytest.mark.parametrize(("name", "pack"), [("a.csv.gz", gzip.compress), ("a.zip", lambda b: zipped({"a.csv": b}))])
def test_a_file_that_unpacks_without_end_is_refused(name, pack, monkeypatch):
    monkeypatch.setattr(sources, "_ALWAYS_UNPACKED", 2**16)
    with pytest.raises(InputError, match="unpacks to over"):
        read(written(name, pack(b"text,label\n" + b" " * 2**22)))


def test_a_bad_last_row_is_found_before_any_call_and_can_be_skipped(provider, cli):
    save("a.csv", [*pairs(300), ("text number 0", "bad"), ("last", "god")])
    command = "probe a.csv --labels good,bad --model openai:m --out run --limit 2"
    assert "line 303: the label 'god'" in cli(command, 2).stderr
    assert provider.counts.calls == 0 and not Path("run").exists()
    assert "different labels, such as ids 0 and 300" in cli(f"{command} --skip-invalid").stderr


def test_a_stray_label_is_pointed_out(provider, cli):
    save("a.csv", [*pairs(6), ("last", "n/a")])
    assert "Only 1 row(s) have the label 'n/a'" in cli("probe a.csv --model openai:m --dry-run").stderr


def test_77_labels_come_from_the_whole_file_whatever_the_limit(provider, probe):
    summary = probe(pairs(77, labels=[f"intent_{n}" for n in range(77)]), limit=5).summary
    assert (len(summary["answers"]["no_label"]), summary["instances"], summary["failed"]) == (77, 5, 0)


texts = st.text(
    st.characters(codec="utf-8", exclude_categories=["Cc", "Cn"]) | st.sampled_from(',;|\t"\n '), min_size=1
)
WRITERS = {
    "comma.csv": delimited,
    "semicolon.csv": lambda rows: delimited(rows, delimiter=";"),
    "a.tsv": lambda rows: delimited(rows, delimiter="\t"),
    "a.jsonl": lambda rows: json_lines({"text": text, "label": label} for text, label in rows),
    "a.parquet": lambda rows: parquet([{"text": text, "label": label} for text, label in rows]),
    "a.xlsx": lambda rows: workbook([("text", "label"), *rows]),
}


@pytest.mark.parametrize("name", WRITERS)
@given(st.lists(texts.map(str.strip).filter(lambda text: text and text[0] != "="), min_size=2, max_size=6))
def test_what_is_written_is_read_back(name, some):
    rows = [(text, "xy"[i % 2]) for i, text in enumerate(some)]
    assert read(written(name, WRITERS[name](rows))) == rows


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("Sarcasm_Headlines_Dataset.json.zip", {"task": "sarcasm"}, 26_709),
        ("humor.csv", {"task": "humor"}, 40_000),
        ("FinancialPhraseBank-v1.0.zip", {"task": "phrasebank"}, 2_264),
        ("FinancialPhraseBank-v1.0.zip", {"task": "phrasebank", "member": "Sentences_50Agree.txt"}, 4_846),
    ],
)
def test_the_papers_data_sets_load_as_downloaded(real_data, name, options, count):
    rows = read(real_data / "raw" / name, **options)
    assert len(rows) == count and not rows[0][0].startswith("http")
