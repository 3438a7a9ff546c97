"""`audit --apply` changes the labels that were decided, and nothing else."""

import csv
import io
import json
import os
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import uncttp
from tests.helpers import lines, pairs, save, zipped
from uncttp import InputError


@pytest.fixture
def run(provider):
    return lambda data, **options: uncttp.probe(data, **{"model": "openai:m", "samples": 0, "out": "run", **options})


def applied(decisions, out, folder="run", header=("id", "decision")):
    return uncttp.audit(folder, apply=save("decisions.csv", decisions, header), out=out).path


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


# A file is drawn as a function from its labels to its bytes, so that the right copy is known without uncttp.

ENDS = st.sampled_from(["\n", "\r\n", "\r"])
PADS = st.sampled_from(["", "", " ", "  "])
ENCODINGS = [
    ("utf-8", "", None),
    ("utf-8", "\ufeff", None),
    ("utf-8", "", "utf-8-sig"),
    ("utf-16-be", "\ufeff", "utf-16"),
]
WORDS = st.text(st.sampled_from(list('ab5é漢😀 ,;\t"\\\r\n')), max_size=8)


@st.composite
def delimited_files(draw, rows, delimiter):
    def cell(value):
        needed = value.lstrip(" ").startswith('"') or any(char in value for char in f"{delimiter}\r\n")
        return draw(PADS) + ('"' + value.replace('"', '""') + '"' if needed or draw(st.booleans()) else value)

    order = draw(st.permutations(["text", "label", "note"]))
    parts = [draw(st.sampled_from(["", "Tickets\n\n"])), delimiter.join(order)]
    for at in range(rows):
        mark = draw(st.sampled_from(["", '"']))
        cells = {
            "text": [cell(f"text {at} {draw(WORDS)}")],
            "label": [draw(PADS) + mark + draw(PADS), at, draw(PADS) + mark],
            "note": [cell(draw(st.sampled_from(["  A0", '5" nail', "19.90", ""]) | WORDS))],
        }
        parts += [draw(ENDS) * draw(st.integers(1, 2)), *cells[order[0]], delimiter]
        parts += [*cells[order[1]], delimiter, *cells[order[2]]]
    return [*parts, draw(ENDS | st.just(""))], ["good", "très mal", "1.10"]


@st.composite
def json_files(draw, rows, as_lines):
    gaps = PADS if as_lines else st.sampled_from(["", " ", "\n\t", "\r\n    "])
    notes = st.sampled_from(["12345678901234567.89", "19.90", "1e400", "-0", '{"label": [1.0E+2, "\\/"]}', "NaN"])

    def text(value):
        return json.dumps(value, ensure_ascii=draw(st.booleans()))

    def record(at):
        name = draw(st.sampled_from(['"label"', '"Label"', '"l\\u0061bel"']))
        fields = [('"text"', text(f"text {at} {draw(WORDS)}")), (name, at), ('"note"', draw(notes))]
        parts = []
        for key, value in draw(st.permutations(fields)):
            parts += ["," if parts else "{", draw(gaps), key, draw(gaps), ":", draw(gaps), value, draw(gaps)]
        return [*parts, "}"]

    around = [("", "")] if as_lines else [("[", "]"), ('{"v": 1.50, "data": [', '], "label": "good"}')]
    opening, closing = draw(st.sampled_from(around))
    parts = [draw(st.sampled_from(["", "\n"])), opening]
    for at in range(rows):
        between = draw(ENDS) * draw(st.integers(1, 2)) if as_lines else "," + draw(gaps)
        parts += [between if at else "", *record(at)]
    return [*parts, closing, draw(ENDS | st.just(""))], ['"good"', '"tr\\u00e8s mal"', "1.10"]


FILES = {
    "d.csv": lambda rows: delimited_files(rows, ","),
    "d.tsv": lambda rows: delimited_files(rows, "\t"),
    "d.json": lambda rows: json_files(rows, as_lines=False),
    "d.jsonl": lambda rows: json_files(rows, as_lines=True),
}


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=30)
@given(st.data())
def test_no_byte_changes_outside_the_corrected_labels(run, tmp_path, name, data):
    os.chdir(tempfile.mkdtemp(dir=tmp_path))
    was = [0, 1, 2, *data.draw(st.lists(st.integers(0, 2), max_size=2))]
    now = [data.draw(st.integers(0, 2)) for _ in was]
    parts, spellings = data.draw(FILES[name](len(was)))
    codec, mark, encoding = data.draw(st.sampled_from(ENCODINGS))

    def file(labels):
        return "".join([mark, *(spellings[labels[p]] if isinstance(p, int) else p for p in parts)]).encode(codec)

    Path(name).write_bytes(file(was))
    run(name, encoding=encoding, limit=len(was))
    decisions = [(at, ["good", "très mal", "1.10"][label]) for at, label in enumerate(now)]
    assert applied(decisions, f"fixed-{name}").read_bytes() == file(now)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("d.csv", b'text,label\na b,x \nc d,"y, z"\n', b'text,label\na b,"y, z "\nc d,"y, z"\n'),
        ("d.json", b'[["a b", "x"], ["c d", "y, z"]]', b'[["a b", "y, z"], ["c d", "y, z"]]'),
        ("d.json", b'[["label","text"],["x",1.50],["y, z",2]]', b'[["label","text"],["y, z",1.50],["y, z",2]]'),
        ("d.tsv", b"text\tlabel\n\x87\x90 b\tx\nc d\ty, z", b"text\tlabel\n\x87\x90 b\ty, z\nc d\ty, z"),
    ],
)
def test_a_label_gets_the_quotes_that_it_needs_in_any_layout_and_encoding(run, name, before, after):
    Path(name).write_bytes(before)
    run(name, encoding="cp932")  # it has two ways to write some characters
    assert applied([(0, "y, z")], f"fixed-{name}").read_bytes() == after


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def calculated_workbook(label_of_first):
    """As a spreadsheet saves it: each formula has its value, and there are parts that openpyxl does not know."""
    rows = [(text, label, "=LEN(A2)") for text, label in pairs(4)]
    parts = members(workbook(io.BytesIO(), [("text", "label", "n"), (rows[0][0], label_of_first, "=1"), *rows[1:]]))
    sheet = parts["xl/worksheets/sheet1.xml"].replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>")
    sheet = sheet.replace(b'<c r="B2"><f>C9</f><v/>', b'<c r="B2" t="str"><f>C9</f><v>good</v>')
    parts |= {"xl/worksheets/sheet1.xml": sheet.replace(b"<v/>", b"<v>13</v>"), "xl/media/image1.png": b"picture"}
    parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(b' fullCalcOnLoad="1"', b"")
    Path("d.xlsx").write_bytes(zipped(parts))
    return parts


def test_a_workbook_keeps_its_formulas_their_values_and_its_pictures(run):
    before = calculated_workbook("good")
    run("d.xlsx")
    after = members(applied([(0, "bad")], "fixed.xlsx"))
    assert list(openpyxl.load_workbook("fixed.xlsx", data_only=True).active.values)[1] == ("text number 0", "bad", 13)
    assert openpyxl.load_workbook("fixed.xlsx").active["C3"].value == "=LEN(A2)"
    assert b'fullCalcOnLoad="1"' in after["xl/workbook.xml"]
    assert {name for name in before if before[name] != after[name]} == {"xl/workbook.xml", "xl/worksheets/sheet1.xml"}


def test_a_label_that_is_a_formula_is_refused_with_the_offer_of_a_csv(run):
    calculated_workbook("=C9")
    run("d.xlsx")
    with pytest.raises(InputError, match=r"row 2 is a formula.*out='corrected.csv'"):
        applied([(0, "bad")], "fixed.xlsx")
    rows = table(applied([(0, "bad")], "corrected.csv"))
    assert rows[:2] == [["text", "label", "n"], ["text number 0", "bad", "13"]] and len(rows) == 5


EDITS = {
    "appended": lambda rows: [*rows, ("a new one", "good")],
    "inserted": lambda rows: [("a new one", "good"), *rows],
    "reversed": lambda rows: rows[::-1],
    "cut": lambda rows: rows[1:],
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_source_that_was_edited_since_the_run_is_copied_with_all_its_rows(run, edit):
    rows = [*pairs(3), ("not yet labelled", ""), *pairs(3, "other")]
    run(save("d.csv", rows), skip_invalid=True)
    save("d.csv", EDITS[edit](rows))
    rows[4] = ("other number 0", "bad")
    assert applied([(4, "bad")], "c.csv").read_bytes() == Path(save("right.csv", EDITS[edit](rows))).read_bytes()


def test_a_decision_whose_row_has_gone_is_refused_and_one_carried_out_by_hand_is_not(run):
    run(save("d.csv", pairs(4)))
    save("d.csv", [("text number 0", "bad"), *pairs(3)[1:]])
    assert applied([(0, "bad")], "c.csv").read_bytes() == Path("d.csv").read_bytes()
    with pytest.raises(InputError, match="can no longer be told in it, so nothing is written: id 3"):
        applied([(3, "good")], "c.csv")


def test_several_files_give_one_table_with_their_skipped_rows(run):
    save("part-1.csv", [*pairs(2), ("not yet labelled", "")])
    save("part-2.csv", pairs(1, "other"))
    run("part-*.csv", skip_invalid=True)
    assert [row["label"] for row in lines(applied([(3, "bad")], "c.jsonl"))] == ["good", "bad", "", "bad"]


def test_a_run_that_lacks_rows_does_not_stand_in_for_a_source_that_is_gone(run):
    run(save("d.csv", pairs(6)), limit=4)
    Path("d.csv").rename("away.csv")
    with pytest.raises(InputError, match=r"Put .*d\.csv back"):
        applied([(0, "bad")], "c.csv")


def test_an_earlier_corrected_copy_is_kept(run):
    run(save("d.csv", pairs(4)))
    first = applied([(0, "bad")], "c.csv").read_bytes()
    applied([(1, "good")], "c.csv")
    assert Path("c.1.csv").read_bytes() == first


@pytest.mark.parametrize(
    ("own", "other"),
    [("order 17 is late", "order 71 is late"), ("so 😀", "so 😡"), ("a" * 1500 + "b", "a" * 1500 + "c")],
    ids=["digits", "symbols", "end"],
)
def test_the_audit_of_a_file_whose_texts_differ_a_little_is_refused(run, own, other):
    run(save("d.csv", [(own, "good"), *pairs(3)]))
    with pytest.raises(InputError, match="its text is not the one that has this id"):
        applied([(0, other, "bad")], "c.csv", header=("id", "text", "decision"))
    assert table(applied([(0, own, "bad")], "c.csv", header=("id", "text", "decision")))[1] == [own, "bad"]


def test_a_text_with_a_nul_is_corrected(run):
    run([("a\0b c", "good"), *pairs(3)])
    done = applied([(0, "a\0b c", "bad")], "c.jsonl", header=("id", "text", "decision"))
    assert lines(done)[0] == {"text": "a\0b c", "label": "bad"}


def test_a_number_that_a_spreadsheet_makes_of_two_labels_is_refused(run):
    run(save("d.csv", pairs(4, labels=["1.1", "1.10", "+2", "03"])))

    def decided(decision):
        return [row["label"] for row in uncttp.audit("run", apply=decision, out="c.csv")]

    with pytest.raises(InputError, match=r"1\.1 is ambiguous"):
        decided(workbook("r.xlsx", [("id", "decision"), (2, 1.10)]))
    with pytest.raises(InputError, match=r"1\.1 is ambiguous"):  # its label column shows what saving did to 1.10
        decided(save("r.csv", [(1, "1.1", ""), (2, "2", "1.1")], ("id", "label", "decision")))
    assert decided(workbook("r.xlsx", [("id", "decision"), (0, 2), (1, 3), (2, "1.10")])) == ["+2", "03", "1.10"]
