"""Runs and results find their own files after a change of directory, a move or a copy."""

import shutil
from pathlib import Path

import pytest

import uncttp
from tests.helpers import pairs, save
from uncttp.outputs import read_csv

SOURCES = ["data/train.csv", "data", "data/tr*.csv"]


def fitted(cli, monkeypatch, project, source):
    Path(project, "data").mkdir(parents=True)
    save(f"{project}/data/train.csv", pairs(30))
    save("reviewed.csv", [(0, "text number 0", "good", "bad")], ("id", "text", "label", "decision"))
    with monkeypatch.context() as within:
        within.chdir(project)
        cli(f"fit {source} --methods tfidf --out fits/first")


def corrected(cli, run):
    said = cli(f"audit {run} --apply reviewed.csv --out corrected.csv")
    assert "reading texts" not in said.stderr
    return [(row["text"], row["label"]) for row in read_csv(Path("corrected.csv"))], said.stdout


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_project_that_is_carried_off_whole_corrects_its_own_data(cli, monkeypatch, source, carry):
    fitted(cli, monkeypatch, "old", source)
    carry("old", "new")
    save("new/data/train.csv", [*pairs(30), ("only in the new one", "good")])
    rows, said = corrected(cli, "new/fits/first")
    assert rows == [("text number 0", "bad"), *pairs(30)[1:], ("only in the new one", "good")]
    assert str(Path("new", source).resolve()) in said


@pytest.mark.parametrize("source", SOURCES)
def test_a_run_that_is_moved_alone_finds_its_data_where_it_was(cli, monkeypatch, source):
    fitted(cli, monkeypatch, "old[1]", source)
    shutil.move("old[1]/fits/first", "first")
    save("old[1]/data/train.csv", [*pairs(30), ("added", "good")])
    assert corrected(cli, "first")[0][-1] == ("added", "good")


def test_a_result_keeps_its_rows_when_the_program_changes_its_directory(provider, monkeypatch):
    def results(stem):
        Path(stem).mkdir()
        monkeypatch.chdir(stem)
        fit = uncttp.fit(pairs(60, stem), methods="tfidf", out="fit", no_report=True)
        made = [
            uncttp.probe(pairs(2, stem), model="openai:m"),
            uncttp.probe(pairs(3, stem), model="openai:m", out="run"),
            uncttp.load("run"),
            uncttp.predict(fit, [stem], out="labels.csv"),
        ]
        return made, [list(one) for one in made]

    first, rows = results("first")
    results("second")
    assert [list(one) for one in first] == rows
    assert all(one.path.exists() and "second" not in one.path.parts for one in first)


def test_an_unchanged_file_is_not_said_to_have_changed(provider, cli):
    save("data.csv", pairs(8))
    cli("probe data.csv --model openai:m --out run")
    assert "is the same file, but the options" in cli("probe data.csv --model openai:m --out run --limit 4", 2).stderr
    save("data.csv", pairs(9))
    assert "is not what the run was started with" in cli("probe data.csv --model openai:m --out run", 2).stderr
