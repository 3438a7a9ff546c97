"""Finding wrong labels, correcting them, and choosing what to label next."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

import uncttp
from tests import tickets
from tests.helpers import lines, save, zipped
from uncttp.outputs import read_csv

OTHER = {"billing": "delivery", "delivery": "billing"}
FLIPPED = {3, 17, 42, 58}


def noisy(rows):
    return [(text, OTHER[label] if at in FLIPPED else label) for at, (text, label) in enumerate(rows)]


def reviewed(audit, path="reviewed.csv", **dialect):
    """The first rows get the suggested label, typed carelessly."""
    rows = list(read_csv(Path(audit)))
    for row in rows[: len(FLIPPED)]:
        row["decision"] = f" {row['suggested'].upper()}"
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(reversed(rows))
    return path


def test_every_row_is_ranked_with_its_own_columns_and_a_refit_pays_nothing(provider, cli):
    rows = [(f"T{at}", "-5", text, label, "=x") for at, (text, label) in enumerate(noisy(tickets.worded(100)))]
    save("d.csv", rows, ("ID", "score", "text", "label", "note"))
    line = "--model openai:m --methods tfidf,zero-shot"
    cli(f"fit d.csv --out fit {line}")
    calls, _ = provider.counts.calls, Path("d.csv").rename("away.csv")
    assert "4 have another that is likelier" in cli("audit fit").stdout
    found = list(read_csv(Path("fit/audit.csv")))
    assert sorted(int(row["id"]) for row in found) == list(range(100))
    assert {int(row["id"]) for row in found[:4]} == FLIPPED
    assert all(row["suggested"] == OTHER[row["label"]] for row in found[:4])
    assert all(row["model_answer"] and (row["ID"], row["decision"]) == (f"T{row['id']}", "") for row in found)
    assert ",-5,'=x" in Path("fit/audit.csv").read_text() and "input_score" in found[0]
    Path("away.csv").rename("d.csv")
    assert (
        "4 label(s) were changed"
        in cli(f"audit fit --apply {reviewed('fit/audit.csv', delimiter=';')} --out c.csv").stdout
    )
    assert [(row["text"], row["label"]) for row in read_csv(Path("c.csv"))] == tickets.worded(100)
    cli(f"fit c.csv --out again {line}")
    assert provider.counts.calls == calls


@pytest.mark.parametrize("make", [uncttp.probe, uncttp.fit])
def test_the_models_answer_finds_what_no_head_on_the_words_can(serve, make):
    serve(tickets.knows)
    save("d.csv", [(*row, "kept") for row in noisy(tickets.coded(100))], ("text", "label", "note"))
    found = list(uncttp.audit(make("d.csv", out="run", model="openai:m")))
    assert {row["id"] for row in found[:4]} == FLIPPED and all(row["held"] for row in found[:4] if row["category"])
    assert {row["note"] for row in found} == {"kept"}


def test_a_large_file_is_audited_in_blocks_and_a_repeat_does_not_vouch_for_its_label(monkeypatch):
    monkeypatch.setattr("uncttp.auditing.ranking._BLOCK", 70)
    rows = noisy(tickets.worded(150))
    found = list(
        uncttp.audit(uncttp.fit(rows + [rows[3]] * 6, test=tickets.worded(9, seed=1), out="f", methods="tfidf"))
    )
    assert len(found) == 156 and {row["id"] for row in found[:10]} == FLIPPED | set(range(150, 156))


def test_a_classifier_at_chance_gives_no_list(provider, cli):
    cli(f"fit {save('d.csv', tickets.coded(300))} --out fit --model openai:m --methods tfidf,zero-shot")
    assert "too weak" in cli("audit fit").stdout and not list(read_csv(Path("fit/audit.csv")))
    assert uncttp.audit("fit").summary == {"suspects": 0, "disputed": 0, "too_weak": True}


def as_csv(rows, delimiter=",", end="\r\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=end).writerows([("text", "label"), *rows])
    return text.getvalue()


def records(rows):
    return [{"n": [at], "Text": text, "Label": int(label == "billing")} for at, (text, label) in enumerate(rows)]


def as_workbook(rows):
    book = openpyxl.Workbook()
    book.active["A1"] = "Notes"
    sheet = book.create_sheet("data")
    for row in [["Tickets"], [], [None, "text", "label", "length"], *([None, *one, "=LEN(B4)"] for one in rows)]:
        sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(rows):
    names = {"info": {"features": {"Label": {"names": ["delivery", "billing"]}}}}
    table = pyarrow.Table.from_pylist(records(rows)).replace_schema_metadata({"huggingface": json.dumps(names)})
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def content(path):
    if path.suffix == ".xlsx":
        return [list(sheet.values) for sheet in openpyxl.load_workbook(path)]
    if path.suffix == ".parquet":
        return (table := pyarrow.parquet.read_table(path)).to_pylist(), table.schema.metadata
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


FORMATS = {
    "titled.csv": lambda rows: ("\ufeffTickets\n\n" + as_csv([(t + ' é;"x"\ny', c) for t, c in rows], ";")).encode(),
    "latin.tsv": lambda rows: as_csv([(f"{t} é", c.title()) for t, c in rows], "\t", "\n").encode("cp1252"),
    "d.jsonl": lambda rows: "\r\n\r\n".join(map(json.dumps, records(rows))).encode(),
    "d.json": lambda rows: (json.dumps({"version": 1, "data": records(rows)}, indent=2) + "\n").encode(),
    "d.csv.gz": lambda rows: gzip.compress(as_csv(rows).encode()),
    "d.zip": lambda rows: zipped({"README": "hello", "in/d.csv": as_csv(rows)}),
    "d.xlsx": as_workbook,
    "d.parquet": as_parquet,
}


@pytest.mark.parametrize("name", FORMATS)
def test_the_corrected_copy_is_the_file_as_it_would_have_been_with_the_right_labels(name, monkeypatch):
    clean = tickets.worded(80)
    Path(name).write_bytes(before := FORMATS[name](noisy(clean)))
    Path(f"clean-{name}").write_bytes(FORMATS[name](clean))
    Path("task.toml").write_text('[mapping]\n1 = "billing"\n0 = "delivery"\n')
    uncttp.fit(name, out="fit", task="task.toml", methods="tfidf", encoding="cp1252" if "latin" in name else None)
    done = uncttp.audit("fit", apply=reviewed(uncttp.audit("fit")), out=f"fixed-{name}")
    assert {row["id"] for row in done} == FLIPPED and Path(name).read_bytes() == before
    assert content(done.path) == content(Path(f"clean-{name}"))


def test_data_from_memory_is_corrected_into_a_table():
    rows = [{"text": text, "label": label, "n": at} for at, (text, label) in enumerate(noisy(tickets.worded(80)))]
    uncttp.fit(iter(rows), out="fit", methods="tfidf")
    uncttp.audit("fit", apply=reviewed(uncttp.audit("fit")), out="fixed.jsonl")
    assert lines("fixed.jsonl") == [{"text": t, "label": c, "n": at} for at, (t, c) in enumerate(tickets.worded(80))]


def test_a_decision_that_is_not_clear_writes_nothing(cli):
    data = noisy(tickets.worded(80))
    cli(f"fit {save('d.csv', data)} --out fit --methods tfidf")
    (text, label), header = data[3], ("id", "text", "label", "decision")
    for rows, out, message in [
        ([(3, text, label, "yes")], "c.csv", "line 2: the decision 'yes' is not a label"),
        ([(3, text, OTHER[label], "")], "c.csv", "type it under `decision`"),
        ([(4, text, label, "billing")], "c.csv", "another run"),
        ([(999, text, label, "billing")], "c.csv", "no row with that id"),
        ([(3, text, label, "billing"), (3, text, label, "delivery")], "c.csv", "another decision"),
        ([(3, text, label, "")], "c.csv", "has no decision"),
        ([(3, text, label, "billing")], "c.xlsx", "must end in .csv"),
        ([(3, text, label, "billing")], "d.csv", "is kept"),
    ]:
        assert message in cli(f"audit fit --apply {save('r.csv', rows, header)} --out {out}", 2).stderr
    assert "needs one column 'id'" in cli("audit fit --apply d.csv --out c.csv", 2).stderr
    assert "--out" in cli("audit fit --apply r.csv", 2).stderr and not list(Path().glob("c.*"))


def test_a_text_is_recognised_in_any_script_and_after_a_lossy_save():
    rows = [(f"{word} {'да' * n}", label) for n in range(15) for word, label in (("плохо", "a"), ("класс é", "b"))]
    uncttp.fit(save("d.csv", rows), methods="tfidf", out="fit")

    def changed(text):
        save("r.csv", [(1, text, "a")], ("id", "text", "decision"))
        return uncttp.audit("fit", apply="r.csv", out=f"{len(text)}.csv").summary["changed"]

    assert changed("класс é") == changed("????? é ") == 1
    for other in ("плохо", "плохо é?"):
        with pytest.raises(uncttp.InputError, match="its text is not"):
            changed(other)


def test_corrected_labels_leave_the_examples_as_they_were(provider):
    options = {"model": "openai:m", "methods": "random", "test": tickets.coded(10)}
    rows = tickets.worded(100, seed=1)  # no corrected text is itself drawn as an example
    uncttp.fit(noisy(rows), out="fit", **options)
    calls = provider.counts.calls
    uncttp.fit(rows, out="again", **options)
    assert provider.counts.calls < 1.1 * calls


def test_an_audit_says_when_its_run_holds_only_some_of_the_rows(provider, cli):
    cli(f"probe {save('d.csv', tickets.worded(100))} --model openai:m --limit 40 --out run")
    assert "40 of its file's 100 rows" in cli("audit run").stderr
    assert "always a CSV" in cli("audit run --out audit.xlsx").stderr


def test_the_texts_to_label_are_doubtful_and_unlike_each_other(cli):
    cli(f"fit {save('d.csv', tickets.worded(100))} --out fit --methods tfidf")
    kinds = ["zz zx zq xz", "кошка на окне", "ψάρι και ψωμί"]  # with nothing of the labelled texts in them
    pool = [(f"{kind} {'!' * n}", n) for kind in kinds for n in range(1, 11)] + tickets.worded(30, seed=1)
    cli(f"predict fit {save('pool.csv', pool, ('text', 'n'))} --out p.csv --to-label to_label.csv")
    rows = list(read_csv(Path("to_label.csv")))
    assert {row["text"].rpartition(" ")[0] for row in rows[:3]} == set(kinds) and len(rows) == 60
    assert list(rows[0]) == ["rank", "id", "text", "model_answer", "confidence", "label", "n"]
    for taken in ("pool.csv", "p.csv", "d.csv"):
        assert "--to-label" in cli(f"predict fit pool.csv --out p.csv --to-label {taken}", 2).stderr
