"""The exports of annotation tools are read as those tools mean them, and `audit --apply` writes them back."""

import csv
import io
import json
import logging
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import uncttp
from tests.helpers import lines, save
from uncttp import InputError
from uncttp.auditing.copying import Correction
from uncttp.data.ingest import ingest, read_instances
from uncttp.data.options import DataOptions

TOPICS = {"billing": "invoice refund charge", "bug": "crash error freeze", "login": "password account token"}
WORDS = ["apple", "river", "stone", "cloud", "maple", "tiger", "piano", "lemon", "harbor", "violet", "candle"]
ROWS = [
    (f"{TOPICS[label].split()[n % 3]} {WORDS[n % 11]} {WORDS[n // 11]} {TOPICS[label].split()[n % 2]}", label)
    for n, label in enumerate(list(TOPICS) * 10 + sorted(list(TOPICS) * 10))
]


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(records):
    writer = csv.DictWriter(buffer := io.StringIO(), sorted({key for one in records for key in one}))
    writer.writeheader()
    writer.writerows(records)
    return buffer.getvalue()


def written(name, content):
    Path(name).write_bytes(content.encode())
    return name


def read(source, **options):
    task = ingest(source, DataOptions(**options), Path("out.jsonl"))
    found = [(one.text, one.label) for one in read_instances(Path("out.jsonl"))]
    return [(text, label.replace(task.separator, "+")) for text, label in found] if task.separator else found


def applied(decisions, out):
    return uncttp.audit("run", apply=save("decisions.csv", decisions, ("id", "decision")), out=out).path


def fit(data, **options):
    return uncttp.fit(data, methods="tfidf", out="run", **options)


def result(labels, control="topic", kind="choices", **value):
    return {"from_name": control, "to_name": "text", "type": kind, "value": {kind: labels, **value}}


def annotation(*results, **fields):
    return {"completed_by": 1, "was_cancelled": False, "result": list(results), **fields}


def task(text, *annotations, **data):
    guess = [{"result": [result(["guessed"])]}]
    return {"id": 7, "annotations": list(annotations), "predictions": guess, "data": {"text": text, **data}}


def asked(text, label, answer="accept", **fields):
    return {"text": text, "label": label, "answer": answer, "_task_hash": 1, **fields}


def chosen(text, labels, answer="accept", **fields):
    return {"text": text, "options": [{"id": one} for one in TOPICS], "accept": labels, "answer": answer, **fields}


# Each makes a file from texts with their lists of labels, and adds rows that its tool means as not labelled.


def doccano(rows):
    return jsonl({"id": 1, "text": text, "label": labels, "Comments": []} for text, labels in [("to do", []), *rows])


def doccano_csv(rows):
    rows = [("to do", []), *rows]
    return table([{"id": 1, "text": text, "label": "#".join(labels), "Comments": "[]"} for text, labels in rows])


def spacy(rows):
    scored = [{"text": text, "cats": {one: float(one in labels) for one in TOPICS}} for text, labels in rows]
    return jsonl([{"text": "to do", "cats": {}}, *scored])


def label_studio(rows):
    cancelled = annotation(result(["wrong"]), was_cancelled=True)
    return json.dumps(
        [task("to do"), *(task(text, cancelled, annotation(result(some))) for text, some in rows)], indent=1
    )


def flat(rows, several):
    own = {"annotator": 1, "annotation_id": 5, "lead_time": 1.5}
    done = [{"text": text, "topic": some[0] if len(some) == 1 else several(some), **own} for text, some in rows]
    return [{"text": "to do", **dict.fromkeys(own)}, *done]


def prodigy(rows):
    others = [record for text, _ in rows for record in (asked(text, "wrong", "reject"), asked(text, "odd", "ignore"))]
    return jsonl([*others, *(asked(text, labels[0]) for text, labels in rows)])


def prodigy_choice(rows):
    return jsonl([chosen("to do", ["bug"], "reject"), chosen("to do", ["bug"], "ignore"), *(chosen(*r) for r in rows)])


def fasttext(rows):
    return " to do\n" + "".join(" ".join(f"__label__{one}" for one in some) + f" {text}\r\n" for text, some in rows)


EXPORTS = {
    "doccano.jsonl": doccano,
    "doccano.csv": doccano_csv,
    "spacy.jsonl": spacy,
    "studio.json": label_studio,
    "studio-min.json": lambda rows: json.dumps(flat(rows, lambda some: {"choices": some})),
    "studio.csv": lambda rows: table(flat(rows, lambda some: json.dumps({"choices": some}))),
    "prodigy.jsonl": prodigy,
    "prodigy-choice.jsonl": prodigy_choice,
    "fasttext.train": fasttext,
}
SINGLE = [(text, [label]) for text, label in ROWS]
SEVERAL = [(ROWS[0][0], ["billing", "bug"]), *SINGLE[1:]]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_fitted_predicted_and_corrected_in_its_own_format(name, caplog):
    assert read(written(name, EXPORTS[name](SINGLE))) == ROWS
    caplog.clear()
    fit(name)
    assert sum("leaving out" in message for message in caplog.messages) == 1
    predicted = {row["text"]: row["label"] for row in uncttp.predict("run", name)}
    assert predicted.pop("to do", None) or name == "prodigy.jsonl"
    assert predicted == dict(ROWS)
    uncttp.audit("run")
    right = [(ROWS[0][0], ["login"]), *SINGLE[1:]]
    assert applied([(0, "login")], f"fixed-{name}").read_bytes() == EXPORTS[name](right).encode()
    assert read(applied([(0, "login")], "table.jsonl" if name.endswith("csv") else "table.csv"))[:2] == [
        (ROWS[0][0], "login"),
        ROWS[1],
    ]
    assert "The copy is a plain table" in caplog.text


def correct(name, changes, out, **options):
    """As `audit --apply` does once it has read the decisions."""
    correction = Correction(
        name, DataOptions(**options), ingest(name, DataOptions(**options), Path("o.jsonl")), changes
    )
    if Path(out).suffix == Path(name).suffix:
        correction.write_copy(Path(name), Path(out))
    else:
        correction.write_table(Path(out), Path(out).suffix)
    return out


@pytest.mark.parametrize("name", [name for name in EXPORTS if name != "prodigy.jsonl"])
def test_an_export_with_several_labels_takes_a_set_that_no_row_has(name):
    assert read(written(name, EXPORTS[name](SEVERAL))) == [(ROWS[0][0], "billing+bug"), *ROWS[1:]]
    changes = {0: "bug", 1: "bug;login"}
    right = [(ROWS[0][0], "bug"), (ROWS[1][0], "bug+login"), *ROWS[2:]]
    assert read(correct(name, changes, f"fixed-{name}")) == right
    assert read(correct(name, changes, "table.jsonl" if name.endswith("csv") else "table.csv")) == right


@pytest.mark.parametrize(
    ("name", "before", "after", "options"),
    [
        ("d.csv", 'a b,x; y\nc d,\ne f,"z"\n', 'a b,\nc d,y; z\ne f,"x;z"\n', {"label_separator": ";"}),
        (
            "d.csv",
            'a b,"[""x"", ""y""]"\nc d,[]\ne f,"[""z""]"\n',
            'a b,"[]"\nc d,"[""y"", ""z""]"\ne f,"[""x"", ""z""]"\n',
            {},
        ),
        (
            "d.json",
            '[["a b", ["x", "y"]], ["c d", [ ]], ["e f", ["z"]]]',
            '[["a b", [ ]], ["c d", ["y", "z"]], ["e f", ["x", "z"]]]',
            {},
        ),
    ],
)
def test_a_set_or_the_empty_one_is_written_as_the_file_writes_sets(name, before, after, options):
    header = "text,label\n" * name.endswith("csv")
    correct(written(name, header + before), {0: "", 1: "y;z", 2: "x;z"}, f"fixed-{name}", **options)
    assert Path(f"fixed-{name}").read_text() == header + after


def test_sets_are_corrected_in_parquet():
    records = [{"text": "a b", "label": ["x", "y"]}, {"text": "c d", "label": ["z"]}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), "d.parquet")
    assert read(correct("d.parquet", {0: "", 1: "x;z"}, "c.parquet"), labels=tuple("xyz")) == [
        ("a b", ""),
        ("c d", "x+z"),
    ]


def test_doccanos_plainest_export_is_fitted_and_corrected(cli):
    before = jsonl({"text": text, "label": labels} for text, labels in SINGLE)
    cli(f"fit {written('d.jsonl', before)} --methods tfidf --out run")
    assert applied([(0, "bug")], "c.jsonl").read_text() == before.replace('["billing"]', '["bug"]', 1)


def test_doccanos_empty_lists_are_sets_if_the_user_says_so():
    assert read(written("d.jsonl", doccano(SINGLE)), label_separator=";")[0] == ("to do", "")


def test_doccanos_files_for_each_rater_give_a_row_for_each():
    Path("export").mkdir()
    for rater, rows in {"admin": [], "ann": SINGLE[:2], "bob": SINGLE[:1]}.items():
        written(f"export/{rater}.jsonl", doccano(rows))
    assert read("export") == [*ROWS[:2], ROWS[0]]


def test_a_name_with_doccanos_joiner_is_not_split():
    rows = [("a b", ["C#"]), ("c d", ["issue #1"])]
    assert read(written("d.csv", doccano_csv(rows))) == [("a b", "C#"), ("c d", "issue #1")]


@pytest.mark.parametrize(
    ("cats", "labels"),
    [
        ([{"BUG": 1.0}, {"BUG": 0.0}], ["BUG", "not BUG"]),
        ([{"a": True}, {"b": 1}, {"a": 0}], ["a", "b"]),
        ([{"a": 1, "b": 1}, {"b": 1}], ["a+b", "b"]),
        ([{"a": 1, "b": 1}, {"a": 0, "b": 0}, {"b": 1}], ["a+b", ""]),
    ],
)
def test_a_category_that_spacy_leaves_open_is_not_taken_as_false(cats, labels):
    assert [label for _, label in read([{"text": "a b", "cats": one} for one in cats])] == labels
    assert [label for _, label in read(iter([("a b", {"cats": one}) for one in cats]))] == labels


def test_spacys_one_category_is_corrected_by_its_value():
    written("d.jsonl", before := '{"text": "a b", "cats": {"BUG": true}}\n{"text": "c d", "cats": {"BUG": 0}}\n')
    correct("d.jsonl", {0: "not BUG", 1: "BUG"}, "c.jsonl")
    assert Path("c.jsonl").read_text() == before.replace("true", "false").replace(": 0", ": 1")


def test_label_studio_gives_a_row_for_each_rater_and_counts_the_rest(caplog):
    tasks = [
        task("a b", annotation(result(["x"])), annotation(result(["y"]), completed_by={"id": 2}), label="old"),
        task("c d", annotation(result(["x"]), last_action="rejected"), annotation(), annotation(was_cancelled=True)),
        task("e f", annotation(result(["span"], start=0, end=1), result(["y"]))),
        task("g h"),
    ]
    for options in ({}, {"text_column": ("data.text",)}, {"text_column": ("text",), "label_column": "topic"}):
        assert read(tasks, **options) == [("a b", "x"), ("a b", "y"), ("e f", "y")]
    assert "leaving out 4 row(s)" in caplog.text and "1 cancelled; 1 not annotated" in caplog.text


def test_label_studios_barest_export_is_fitted():
    fit(
        [{"data": {"text": text}, "annotations": [{"result": [{"value": {"choices": some}}]}]} for text, some in SINGLE]
    )
    assert uncttp.Classifier.load("run").predict(["refund charge"]) == ["billing"]


def test_one_raters_label_is_corrected_and_the_others_is_kept():
    def file(second):
        both = task(ROWS[0][0], annotation(result(["billing"])), annotation(result([second]), completed_by=2))
        return json.dumps([both, *(task(text, annotation(result(some))) for text, some in SINGLE[1:])])

    fit(written("d.json", file("billing")))
    assert applied([(1, "bug")], "c.json").read_text() == file("bug")


def test_one_of_several_controls_must_be_named_even_if_it_comes_late():
    def file(stars, path):
        late = [result([path], "area", "taxonomy"), result(stars, "stars", "rating")]
        last = [result([["c"]], "area", "taxonomy"), result(1, "stars", "rating")]
        early = [task("a b", annotation(result(["x"])))] * 300
        return json.dumps([*early, task("c d", annotation(*late)), task("e f", annotation(*last))])

    with pytest.raises(InputError, match=r"several questions.*label_column.*'topic', 'area', 'stars'"):
        read(written("d.json", file(5, ["a", "b"])))
    assert read("d.json", label_column="area") == [("c d", "a > b"), ("e f", "c")]
    assert Path(correct("d.json", {0: "c"}, "c.json", label_column="area")).read_text() == file(5, ["c"])
    assert Path(correct("d.json", {0: "1"}, "c.json", label_column="stars")).read_text() == file(1, ["a", "b"])


def test_labels_that_came_with_label_studios_data_are_read_by_their_path():
    tasks = [task("a b", label="x"), task("c d", label="y")]
    with pytest.raises(InputError, match=r"Predictions, drafts and marked spans are not taken.*data\.label"):
        read(tasks)
    written("d.json", json.dumps(tasks))
    assert read("d.json", label_column="data.label") == [("a b", "x"), ("c d", "y")]
    correct("d.json", {0: "y"}, "c.json", label_column="data.label")
    assert json.loads(Path("c.json").read_text()) == [task("a b", label="y"), tasks[1]]
    table = correct("d.json", {0: "y"}, "c.jsonl", label_column="data.label")
    assert read(table, label_column="data.label", labels=("x", "y")) == [("a b", "y"), ("c d", "y")]


def test_a_flat_export_does_not_pass_the_datas_own_labels_off_as_the_annotators():
    records = [one | {"label": ["old", "older"][n % 2]} for n, one in enumerate(flat(SINGLE, None))]
    with pytest.raises(InputError, match="which of these columns the annotators filled in: 'label', 'topic'"):
        read(written("d.csv", table(records)))
    assert read("d.csv", label_column="topic") == ROWS


def test_with_one_label_prodigys_answer_decides(caplog):
    def file(rows):
        answers = {True: "accept", False: "reject"}
        return jsonl(
            [asked("to do", "billing", "ignore"), *(asked(text, "billing", answers[is_it]) for text, is_it in rows)]
        )

    rows = [(text, label == "billing") for text, label in ROWS]
    fit(written("d.jsonl", file(rows)))
    assert uncttp.Classifier.load("run").predict(["refund charge", "crash error"]) == ["billing", "not billing"]
    assert applied([(0, "not billing")], "c.jsonl").read_text() == file([(rows[0][0], False), *rows[1:]])
    assert read(applied([(0, "not billing")], "c.csv"))[:2] == [(text, "not billing") for text, _ in rows[:2]]
    assert [label for _, label in read("d.jsonl", label_column="answer")[:2]] == ["accept", "reject"]
    assert read("d.jsonl", label_column="label") == read("d.jsonl")


def test_a_file_that_asks_about_one_of_the_tasks_labels_makes_no_new_one():
    assert read([asked("a b", "x"), asked("c d", "x", "reject")], labels=("x", "y")) == [("a b", "x")]


def test_prodigys_second_label_is_seen_however_late_it_comes():
    records = [asked("a b", "x"), *(asked(f"no {n}", "x", "reject") for n in range(300)), asked("c d", "y")]
    assert read(written("d.jsonl", jsonl(records))) == [("a b", "x"), ("c d", "y")]


def test_prodigys_pass_for_each_label_gives_sets_and_is_corrected_as_a_table():
    truth = {"a b": "xy", "c d": "y", "e f": ""}
    records = [asked(text, one, "accept" if one in truth[text] else "reject") for one in "xy" for text in truth]
    written("d.jsonl", jsonl([*records, asked("half done", "x")]))
    assert read("d.jsonl") == [("a b", "x+y"), ("c d", "y"), ("e f", "")]
    with pytest.raises(InputError, match=r"labels of one text in several records.*corrected\.csv"):
        correct("d.jsonl", {2: "x"}, "c.jsonl")
    assert read(correct("d.jsonl", {2: "x"}, "c.csv"))[2] == ("e f", "x")


def test_prodigys_options_keep_their_numbers():
    def file(first):
        options = [{"id": 0, "text": "sad"}, {"id": 1, "text": "glad"}]
        return jsonl(chosen("a b", [picked], options=options) for picked in (first, 1))

    assert Path(correct(written("d.jsonl", file(0)), {0: "1"}, "c.jsonl")).read_text() == file(1)


def test_predictions_for_an_export_are_not_taken_for_one():
    fit(written("d.jsonl", prodigy(SINGLE)))
    uncttp.predict("run", "d.jsonl", out="p.jsonl")
    assert read("p.jsonl") == [(row["text"], row["label"]) for row in lines("p.jsonl")]


@pytest.mark.parametrize("record", [chosen("crash error", []), task("crash error", annotation(result(["x"])))])
def test_a_file_of_one_record_is_one_text(record):
    fit(ROWS)
    assert [row["text"] for row in uncttp.predict("run", written("d.jsonl", jsonl([record])))] == ["crash error"]


def test_label_reads_each_task_once(provider, caplog):
    caplog.set_level(logging.INFO)
    written("d.json", label_studio(SINGLE[:3]))
    uncttp.label("d.json", labels=list(TOPICS), model="openai:m", out="labelled")
    assert [row["text"] for row in uncttp.load("labelled")] == ["to do", *(text for text, _ in ROWS[:3])]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"text": "a b", "cats": {"x": 0.7, "y": 0.3}}], "may be a model's scores"),
        ([{"id": 1, "text": "a b", "label": [[0, 1, "PER"]]}], "marks spans"),
        ([{"text": "a b", "spans": [], "answer": "accept", "_task_hash": 1}], "label_column='answer'"),
        ([asked("a b", "x", "reject"), asked("a b", "y", "reject")], "no labelled row: 2 rejected"),
        ([*[asked("a b", "x")] * 200, asked("a b", "x", "maybe")], "the answer 'maybe'"),
    ],
)
def test_an_export_without_labels_for_whole_texts_is_refused_with_the_cause(records, message):
    with pytest.raises(InputError, match=message):
        read(records)


def test_fasttexts_labels_may_stand_anywhere_and_doccanos_comments_are_no_text():
    written("d.txt", "How long, really? __label__a\n__label__b\tso so __label__a __comment__look again\n")
    assert read("d.txt") == [("How long, really?", "a"), ("so so", "a+b")]
    correct("d.txt", {0: "a;b", 1: "b"}, "c.txt")
    assert Path("c.txt").read_text().splitlines() == [
        "How long, really? __label__a __label__b",
        "__label__b\tso so __comment__look again",
    ]
    with pytest.raises(InputError, match="fastText has no place for the new labels in line 1"):
        correct("d.txt", {0: ""}, "c.txt")


def test_a_table_that_spells_labels_as_fasttext_does_is_a_table():
    assert read(written("d.txt", "label\ttext\n__label__a\tx y\n__label__b\tz w\n"))[0] == ("x y", "__label__a")
