"""Later commands read a user's files as the run's task said, wherever its file has gone."""

from pathlib import Path

import pytest

from tests.helpers import lines, pairs, save, stored
from uncttp.files import write_json
from uncttp.outputs import read_csv

OTHER = {"good": "bad", "bad": "good"}
EVALUATE = "--validation {0}/validation.csv --test {0}/test.csv --methods zero-shot --seeds 1"


@pytest.fixture
def project(provider):
    """Files whose column `label` is a decoy: the task names `gold`."""
    for name in ("train", "validation", "test"):
        rows = [(text, OTHER[label], label) for text, label in pairs(30, name)]
        save(f"{name}.csv", rows, ("text", "label", "gold"))
    Path("task.toml").write_text('label_column = "gold"')
    return Path.cwd()


def change(what, monkeypatch):
    if what == "deleted":
        Path("task.toml").unlink()
    elif what == "edited":
        Path("task.toml").write_text('label_column = "label"')
    else:
        Path("elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")


@pytest.mark.parametrize("what", ["deleted", "edited", "another folder"])
def test_evaluate_reads_the_column_that_the_task_named(cli, project, monkeypatch, what):
    cli("probe train.csv --task task.toml --model openai:m --out run")
    change(what, monkeypatch)
    assert "task file" not in cli(f"evaluate {project}/run {EVALUATE.format(project)}").stderr
    assert [(row["text"], row["label"]) for row in lines(project / "run/data/test.jsonl")] == pairs(30, "test")


@pytest.mark.parametrize("what", ["deleted", "edited", "another folder"])
def test_a_correction_goes_to_the_column_that_the_task_named(cli, project, monkeypatch, what):
    cli("fit train.csv --task task.toml --methods tfidf --out fit")
    change(what, monkeypatch)
    save("reviewed.csv", [(0, "train number 0", "good", "bad")], ("id", "text", "label", "decision"))
    cli(f"audit {project}/fit --apply reviewed.csv --out corrected.csv")
    first, *others = read_csv(Path("corrected.csv"))
    assert (first["label"], first["gold"]) == ("bad", "bad")
    assert others == list(read_csv(project / "train.csv"))[1:]


@pytest.mark.parametrize("later", ['label_column = "gold"', "no TOML"])
def test_a_task_file_that_named_no_column_is_not_read_again_either(cli, project, later):
    Path("task.toml").write_text('system = "Be brief."')
    cli("probe train.csv --task task.toml --model openai:m --out run")
    Path("task.toml").write_text(later)
    cli(f"evaluate run {EVALUATE.format('.')}")
    assert [row["label"] for row in lines("run/data/test.jsonl")] == [OTHER[label] for _, label in pairs(30)]
    save("reviewed.csv", [(0, "train number 0", "bad", "good")], ("id", "text", "label", "decision"))
    cli("audit run --apply reviewed.csv --out corrected.csv")
    first, *_ = read_csv(Path("corrected.csv"))
    assert (first["label"], first["gold"]) == ("good", "good")


def test_a_run_that_kept_no_columns_takes_them_from_its_task_file_or_says_that_it_is_gone(cli, project):
    cli("probe train.csv --task task.toml --model openai:m --out run")
    write_json(Path("run/run.json"), stored("run/run.json") | {"reading": {"task": "task.toml"}})
    cli(f"evaluate run {EVALUATE.format('.')}")
    assert [(row["text"], row["label"]) for row in lines("run/data/test.jsonl")] == pairs(30, "test")
    Path("task.toml").unlink()
    assert "task file task.toml is not there" in cli(f"evaluate run {EVALUATE.format('.')}").stderr


@pytest.mark.parametrize("preset", ["phrasebank", "PhraseBank"])
def test_a_preset_is_known_in_any_letter_case(cli, provider, preset):
    Path("data").mkdir()
    for name in ("All", "75", "50"):
        rows = pairs(12, f"sûr {name}", ("positive", "neutral", "negative"))
        Path(f"data/Sentences_{name}Agree.txt").write_bytes(
            "".join(f"{t}@{label}\n" for t, label in rows).encode("latin-1")
        )
    cli(f"probe data/Sentences_AllAgree.txt --task {preset} --model openai:m --out run")
    held_out = "--validation data/Sentences_75Agree.txt --test data/Sentences_50Agree.txt"
    cli(f"evaluate run {held_out} --methods zero-shot --seeds 1")
    assert lines("run/data/test.jsonl")[0]["text"] == "sûr 50 number 0"
    Path("data/grid.toml").write_text(f'[[datasets]]\ndata = "Sentences_AllAgree.txt"\ntask = "{preset}"')
    cli("run data/grid.toml --model openai:m --sizes 3,3,3 --dry-run --out grid")


def test_a_grids_data_may_have_a_presets_name(cli, provider):
    Path("grid/humor").mkdir(parents=True)
    save("grid/humor/part.csv", pairs(60))
    Path("grid/grid.toml").write_text('[[datasets]]\ndata = "humor"')
    cli("run grid/grid.toml --model openai:m --methods zero-shot --seeds 1 --out run")
    assert stored("run/run.json")["data"]["train"]["source"].endswith("grid/humor")
