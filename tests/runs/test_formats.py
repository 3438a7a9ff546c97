"""What a release stored must open in every later one. The files in format-*/ are never made again."""

import json
import shutil
from pathlib import Path

import pytest

import uncttp
from tests import planted, tickets
from tests.helpers import lines, save, stored

STORED = Path(__file__).parent / "format-1"
SECOND = STORED.with_name("format-2")
NEVER_CALLED = "--model-id planted --base-url http://127.0.0.1:9/v1 --cache cache"


def rewrite(path, change):
    rows = change(lines(path))
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


@pytest.fixture(autouse=True)
def _copied(_isolated):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


@pytest.mark.parametrize("from_export", [False, True])
def test_a_cache_serves_again_all_but_the_samples_that_a_server_may_have_trimmed(serve, cli, from_export):
    provider = serve(planted.answer)
    if from_export:
        shutil.rmtree("cache")
        cli("cache import export.jsonl.gz")
    Path("run/probes.jsonl").unlink()
    cli(f"resume run --base-url {provider.url}")
    assert [seen.body["top_k"] for seen in provider.seen] == [-1] * 8
    assert lines("run/probes.jsonl") == lines(STORED / "run/probes.jsonl")
    now, then = (stored(folder / "run/results.json")["methods"] for folder in (Path(), STORED))
    assert [result["accuracy"] for result in now] == [result["accuracy"] for result in then]


def test_rows_with_trimmed_samples_are_not_joined_by_whole_ones(serve, cli):
    provider = serve(planted.answer)
    rewrite("run/probes.jsonl", lambda rows: rows[:5])
    cli(f"resume run --base-url {provider.url}")
    assert provider.counts.calls == 8 and len(lines("run/earlier/reread-1/probes.jsonl")) == 5


@pytest.mark.parametrize("use", ["report run", f"resume run {NEVER_CALLED}"])
def test_rows_that_a_lax_parser_read_are_read_again_when_the_run_is_next_used(cli, use):
    def misread(rows):
        row = next(row for row in rows if row["category"] == "011")
        row["replies"]["wrong_label"] = f"It is not {row['label']}."
        return rows

    shutil.rmtree("cache")
    Path("cache").mkdir()
    (manifest := Path("run/run.json")).write_text(
        json.dumps(stored(manifest) | {"evaluation": None, "pipeline": False})
    )
    before = rewrite("run/probes.jsonl", misread)
    assert "1 row(s) of run had been misread" in cli(use).stderr
    changed = [new for old, new in zip(before, lines("run/probes.jsonl"), strict=True) if old != new]
    assert [(row["category"], row["failed"]) for row in changed] == [("010", True)]
    assert lines("run/earlier/reread-1/probes.jsonl") == before
    assert stored("run/earlier/reread-1/results.json") == stored(STORED / "run/results.json")
    assert "misread" not in cli(use).stderr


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
    again, then = json.loads(cli("select run --out again.json --json").stdout), stored("run/examples.json")
    assert all(again[part] == then[part] for part in ("method", "category", "scores", "messages", "examples"))
    save("new.csv", [("test 011 good 0",)], ["text"])
    cli(f"predict run/examples.json new.csv --out new.jsonl {NEVER_CALLED}")
    assert lines("new.jsonl")[0]["label"] == "good"


def test_a_newer_format_asks_for_an_upgrade(cli):
    Path("run/run.json").write_text(json.dumps(stored("run/run.json") | {"format": 99}))
    assert "newer uncttp" in cli("report run", 2).stderr


@pytest.fixture
def second():
    """A run whose results name their examples by id, a fit with a promise, and a cache that holds three notices."""
    for name in ("run", "cache"):
        shutil.rmtree(name)
    shutil.copytree(SECOND, ".", dirs_exist_ok=True)


def test_a_run_of_the_second_release_opens_whole(second, serve, cli):
    provider, then = serve(planted.answer), stored("run/results.json")
    loaded = uncttp.load("run")
    assert list(loaded) == lines(SECOND / "run/probes.jsonl")
    for new, old in zip(loaded.evaluation, then["methods"], strict=True):
        assert [" ".join(str(one["id"]) for one in some) for some in new["examples"]] == old["examples"]
        assert all(new[name] == old[name] for name in old.keys() - {"examples", "conditions"})
        assert new["conditions"].items() >= old["conditions"].items()
    cli(f"resume run --base-url {provider.url}")
    assert provider.counts.calls == 0 and not Path("run/earlier").exists()
    for file in ("bm25.json", "run/examples.json"):
        assert next(iter(uncttp.predict(file, ["test 011 good 0"], model_id="planted")))["label"] == "good"


def test_a_run_that_never_validated_zero_shot_does_so_when_it_is_resumed(second, serve, cli):
    provider, results = serve(planted.answer), stored("run/results.json")
    results["validation"] = [score for score in results["validation"] if score["group"] != "zero-shot"]
    Path("run/results.json").write_text(json.dumps(results))
    Path("run/answers.jsonl").unlink()
    cli(f"resume run --base-url {provider.url}")
    assert "zero-shot" in [score["group"] for score in stored("run/results.json")["validation"]]


def test_a_fit_of_the_second_release_opens_whole_and_its_cached_notices_are_asked_again(second, serve, cli):
    provider, expected = serve(tickets.knows), stored("expected.json")
    assessed = uncttp.Classifier.load("fit", model_id="tickets").assess(list(expected))
    assert assessed == [one | {"novelty": None} for one in expected.values()]
    assert [row["score"] for row in uncttp.load("fit")] == [
        row["score"] for row in stored("fit/results.json")["methods"]
    ]
    cli("report fit")
    assert "may not hold" in Path("fit/report.html").read_text()
    assert "same fit command" in cli(f"resume fit --base-url {provider.url}").stderr and provider.counts.calls == 0
    texts, labels = zip(*tickets.coded(3, seed=2), strict=True)
    assert tuple(row["label"] for row in uncttp.predict("fit", texts, model_id="tickets")) == labels
    assert provider.counts.calls == 3


def test_the_same_command_redoes_an_earlier_releases_fit_from_the_cache(second, serve, caplog):
    provider, options = serve(tickets.knows), {"model": "openai:m", "model_id": "tickets", "max_error": 0.3}
    done = uncttp.fit(tickets.coded(40), out="fit", methods="calibrated,zero-shot", **options)
    assert done.summary["cached"] > provider.counts.calls and stored("fit/run.json")["grouped"]
    for name in ("results.json", "classifier.json", "run.json"):
        assert stored(f"fit/earlier/fit-1/{name}") == stored(SECOND / "fit" / name)
    uncttp.Classifier.load("fit")
    assert "may not hold" not in caplog.text
    uncttp.Classifier.load("fit/earlier/fit-1")
    assert "may not hold" in caplog.text
