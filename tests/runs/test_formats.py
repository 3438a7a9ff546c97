"""What a release stored must open in every later one. The files in format-1/ are never made again."""

import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import lines, save, stored

STORED = Path(__file__).parent / "format-1"
NEVER_CALLED = "--model-id planted --base-url http://127.0.0.1:9/v1 --cache cache"


@pytest.fixture(autouse=True)
def _copied(_isolated):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("from_export", [False, True])
def test_a_run_and_its_cache_give_the_same_results_with_no_call(cli, from_export):
    if from_export:
        shutil.rmtree("cache")
        cli("cache import export.jsonl.gz")
    Path("run/probes.jsonl").unlink()
    assert json.loads(cli(f"resume run --json {NEVER_CALLED}").stdout)["requests"] == 0
    assert lines("run/probes.jsonl") == lines(STORED / "run/probes.jsonl")
    now, then = (stored(folder / "run/results.json")["methods"] for folder in (Path(), STORED))
    assert [result["accuracy"] for result in now] == [result["accuracy"] for result in then]


def test_a_finished_run_needs_neither_a_call_nor_its_cache(provider, cli):
    shutil.rmtree("cache")
    assert json.loads(cli(f"resume run --json --base-url {provider.url}").stdout)["requests"] == 0
    assert Path("run/probes.jsonl").read_bytes() == (STORED / "run/probes.jsonl").read_bytes()
    now, then = (stored(folder / "run/results.json") for folder in (Path(), STORED))
    for kind in ("methods", "validation"):
        assert all(new.items() >= old.items() for new, old in zip(now[kind], then[kind], strict=True))
    assert provider.counts.calls == 0


def test_a_resume_stores_the_answers_behind_older_results_from_the_cache(cli):
    cli(f"resume run {NEVER_CALLED}")
    right = [row["answer"] == row["label"] for row in lines("run/answers.jsonl") if row["method"] == "random"]
    assert sum(right) / len(right) == stored(STORED / "run/results.json")["methods"][0]["mean"]


def test_a_run_is_reported_and_its_example_file_predicts(cli):
    cli("report run")
    assert json.loads(cli("select run --out again.json --json").stdout) == stored("run/examples.json")
    save("new.csv", [("test 011 good 0",)], ["text"])
    cli(f"predict run/examples.json new.csv --out new.jsonl {NEVER_CALLED}")
    assert lines("new.jsonl")[0]["label"] == "good"


def test_a_newer_format_asks_for_an_upgrade(cli):
    Path("run/run.json").write_text(json.dumps(stored("run/run.json") | {"format": 99}))
    assert "newer uncttp" in cli("report run", 2).stderr
