"""No command replaces a file that it did not write, or good work with less."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.helpers import ROOT, pairs, save

PREDICT = f"predict {ROOT}/tests/runs/format-1/run new.csv --out"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("new.csv", pairs(30))


def test_a_cache_export_replaces_neither_another_file_nor_a_fuller_export(provider, cli):
    cli("probe new.csv --model openai:m --limit 5")
    cli("cache export backup.gz")
    cli("probe new.csv --model openai:m")
    cli("cache export backup.gz")
    before = {name: Path(name).read_bytes() for name in ("new.csv", "backup.gz")}
    cli("cache export new.csv", 2)
    cli("cache prune --older-than 0")
    assert "Import it first" in cli("cache export backup.gz", 2).stderr
    assert {name: Path(name).read_bytes() for name in before} == before


@pytest.mark.parametrize(("name", "old", "new"), [("p.csv", "\r\n", ",mine\r\n"), ("p.jsonl", "}\n", ',"mine":1}\n')])
def test_predictions_with_a_column_added_are_refused_before_any_call(provider, cli, name, old, new):
    cli(f"{PREDICT} {name}")
    Path(name).write_bytes(typed := Path(name).read_bytes().replace(old.encode(), new.encode()))
    assert "--out" in cli(f"{PREDICT} {name} --model openai:other", 2).stderr
    assert Path(name).read_bytes() == typed and provider.counts.calls == 30


def test_a_capped_prediction_leaves_finished_ones_in_place(provider, cli):
    cli(f"{PREDICT} p.csv")
    finished = Path("p.csv").read_bytes()
    cli(f"{PREDICT} p.csv --model openai:other --price 10,10 --max-cost 0.008", 3)
    assert provider.counts.calls > 30 and Path("p.csv").read_bytes() == finished


def test_corrected_or_fuller_predictions_are_set_aside_and_others_replaced(provider, cli):
    for model in ("a", "b"):
        cli(f"{PREDICT} p.csv --model openai:{model}")
    assert not Path("p.1.csv").exists()
    Path("p.csv").write_bytes(typed := Path("p.csv").read_bytes().replace(b",bad,", b",good,"))
    cli(f"{PREDICT} p.csv")
    fuller = Path("p.csv").read_bytes()
    save("new.csv", pairs(2))
    cli(f"{PREDICT} p.csv")
    assert (Path("p.1.csv").read_bytes(), Path("p.2.csv").read_bytes()) == (typed, fuller)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("run/report.html", "report run"),
        ("out/table-1.tex", "report run --export out"),
        ("run/examples.json", "select run"),
        ("plot.svg", "bench --levels 1 --instances 1 --plot plot.svg"),
    ],
)
def test_a_users_file_is_kept_beside_the_one_that_takes_its_name(cli, name, command):
    shutil.copytree(ROOT / "tests/runs/format-1/run", "run")
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text("mine")
    cli(command)
    cli(command)
    assert [kept.read_text() for kept in path.parent.glob(f"{path.stem}.?{path.suffix}")] == ["mine"]


def test_notes_typed_into_a_report_are_kept(cli):
    shutil.copytree(ROOT / "tests/runs/format-1/run", "run")
    cli("report run")
    Path("run/report.html").write_bytes(typed := Path("run/report.html").read_bytes() + b"<p>mine</p>")
    cli("report run")
    assert typed in [path.read_bytes() for path in Path("run").glob("report.?.html")]


def test_a_run_in_the_working_folder_leaves_its_data_and_hidden_files_alone(provider, cli):
    Path("data").mkdir()
    for name in ("data/test.jsonl", ".draft.tmp"):
        Path(name).write_text("mine")
    cli("probe new.csv --model openai:m --out .")
    save("v.csv", pairs(8, "checked"))
    save("t.csv", pairs(8, "unseen"))
    assert "would be overwritten" in cli("evaluate . --validation v.csv --test t.csv --methods random", 2).stderr
    assert Path("data/test.jsonl").read_text() == Path(".draft.tmp").read_text() == "mine"


def test_a_damaged_cache_does_not_replace_its_backup(provider, cli):
    cli("probe new.csv --model openai:m")
    cli("cache export backup.gz")
    backup = Path("backup.gz").read_bytes()
    with closing(sqlite3.connect("cache/replies-v1/cache.db")) as database, database:
        database.execute("UPDATE Cache SET value = x'00ff' WHERE rowid <= 10")
    cli("cache export backup.gz", 2)
    assert Path("backup.gz").read_bytes() == backup
    cli("cache prune")
    assert "Added 10" in cli("cache import backup.gz").stdout
    cli("cache export backup.gz")


def test_labels_are_set_aside_for_rejections(serve, cli):
    serve()
    cli(f"{PREDICT} p.csv")
    finished = Path("p.csv").read_bytes()
    serve(longest=60)
    assert "Every text was rejected" in cli(f"{PREDICT} p.csv", 3).stderr
    assert Path("p.1.csv").read_bytes() == finished


def test_a_stopped_prediction_sets_aside_only_the_labels_of_other_texts(provider, cli):
    save("new.csv", pairs(2, "earlier"))
    cli(f"{PREDICT} p.csv")
    finished = Path("p.csv").read_bytes()
    save("new.csv", pairs(60))
    for _ in range(2):
        cli(f"{PREDICT} p.csv --price 10,10 --max-cost 0.008", 3)
    assert [kept.read_bytes() for kept in Path().glob("p.?.csv")] == [finished]


def test_a_plot_does_not_take_the_place_of_data(cli):
    assert "Give another --plot" in cli("bench --levels 1 --instances 1 --plot new.csv", 2).stderr
