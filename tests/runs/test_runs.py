import shutil
from pathlib import Path

import pytest

from tests.helpers import lines, pairs, save, start, stored, until
from uncttp.bench.provider.behaviour import arbitrary_answer

PROBE = "probe data.csv --model openai:m"
QUICK = "--methods random,ttp-uncertain --seeds 2 --sizes 20,10,10"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(41))


def test_merged_shards_equal_the_whole_run(provider, cli):
    cli(f"{PROBE} --out whole")
    for index in range(3):
        cli(f"{PROBE} --out s{index} --shard {index}/3 --cache c{index}")
    assert "0/3, 2/3" in cli("merge s0 s2 --out merged", 2).stderr
    cli("merge s2 s0 s1 --out merged")
    assert lines("merged/probes.jsonl") == lines("whole/probes.jsonl")
    assert stored("merged/summary.json")["categories"] == stored("whole/summary.json")["categories"]


def test_a_folder_can_be_moved_and_needs_no_source_file(provider, cli):
    cli(f"{PROBE} --out run")
    rows = lines("run/probes.jsonl")
    shutil.move("run", "moved")
    Path("data.csv").unlink()
    cli("resume moved")
    assert lines("moved/probes.jsonl") == rows and provider.counts.calls == 164


def test_another_run_or_a_users_file_is_never_overwritten(provider, cli):
    cli(f"{PROBE} --out run")
    assert "--seed is 0, not 1" in cli(f"{PROBE} --out run --seed 1", 2).stderr
    assert "another model" in cli("resume run --model openai:other", 2).stderr
    Path("summary.json").write_text("mine")
    assert "would be overwritten" in cli(f"{PROBE} --out .", 2).stderr


def test_a_folder_takes_one_invocation_at_a_time(serve, cli):
    provider = serve(latency=30)
    process = start(*PROBE.split(), "--out", "run")
    try:
        until(lambda: provider.counts.calls)
        assert "Another uncttp" in cli("resume run", 2).stderr
    finally:
        process.kill()
        process.communicate()


@pytest.mark.report
def test_a_grid_runs_models_side_by_side_with_their_own_settings_and_resumes(serve, cli):
    weak = serve(refusal="billing", refusal_span=(100, 10**6))
    strong = serve(lambda *asked: until(lambda: weak.counts.calls) and arbitrary_answer(*asked))  # only side by side
    save("other.csv", pairs(41, "other"))
    Path("grid.toml").write_text(f"""
        [[datasets]]
        data = "data.csv"
        [[datasets]]
        data = "other.csv"
        [[models]]
        model = "openai:strong"
        base_url = "{strong.url}"
        [[models]]
        model = "openai:weak"
        base_url = "{weak.url}"
        examples_from = "strong"
    """)
    cli(f"run grid.toml --out grid {QUICK}", 3)
    assert stored("grid/other/strong/results.json")["complete"]
    calls, weak.behaviour.refusal = strong.counts.calls, None
    assert cli("resume grid").stdout.endswith("grid/report.html\n")
    assert strong.counts.calls == calls and Path("grid/data/weak/examples.json").exists()
    page = Path("grid/report.html").read_text()
    assert all(part in page for part in ("<h3>Transfer", "average, weak", "From data, strong to data, weak"))


@pytest.mark.parametrize(("flags", "rows"), [("--selfcheck", "probes"), ("--unlabelled --labels good,bad", "stances")])
def test_finished_rows_outlive_their_cache(provider, cli, flags, rows):
    cli(f"{PROBE} --out run {flags}")
    before, calls = lines(f"run/{rows}.jsonl"), provider.counts.calls
    cli("cache prune --older-than 0")
    cli("resume run")
    assert (lines(f"run/{rows}.jsonl"), provider.counts.calls) == (before, calls)


@pytest.mark.parametrize(
    ("flags", "command", "name"), [("--unlabelled --labels good,bad", "resume", "to_label"), ("", "audit", "audit")]
)
def test_what_a_user_typed_into_a_list_is_kept(provider, cli, flags, command, name):
    cli(f"{PROBE} --out run {flags}")
    cli(f"{command} run")
    cli(f"{command} run")
    Path(f"run/{name}.csv").write_bytes(typed := Path(f"run/{name}.csv").read_bytes() + b"my note")
    assert f"{name}.1.csv" in cli(f"{command} run").stderr
    assert Path(f"run/{name}.1.csv").read_bytes() == typed


def test_an_output_replaces_only_its_own_kind(provider, cli):
    cli(f"run data.csv --model openai:m --out run {QUICK}")
    Path("folder.csv").mkdir()
    calls, predict = provider.counts.calls, f"predict run {save('new.csv', pairs(2, 'new'))}"
    for command in ("select run", "audit run", predict):
        for out in ("data.csv", "run/probes.jsonl", "run/results.json", "folder.csv", "data.csv/x.csv"):
            assert "--out" in cli(f"{command} --out {out}", 2).stderr
    assert provider.counts.calls == calls
    for command in ("select run --out e.json", f"{predict} --out p.csv", f"{predict} --out p.jsonl") * 2:
        cli(command)
    before = lines("p.jsonl")
    cli(f"{predict} --out p.jsonl --model openai:other --price 1,1 --max-cost 0", 3)
    assert lines("p.jsonl") == before
    assert "uncttp select run" in cli("evaluate run --methods zero-shot").stderr


def test_later_files_are_read_from_the_named_column_in_their_own_encoding(provider, cli):
    rows = [(text, f"seen by {text}", label) for text, label in pairs(12, "café")]
    save("notes.csv", rows, ("body", "comment", "y"))
    Path("later.csv").write_text(Path("notes.csv").read_text().replace("café", "maté"))
    Path("old.csv").write_text(Path("notes.csv").read_text().replace("café", "thé"), "cp1252")
    cli("probe old.csv --model openai:m --out run --text-column body --label-column y --encoding cp1252")
    cli("evaluate run --validation later.csv --test notes.csv --methods random")
    cli("select run")
    cli("predict run notes.csv --out p.jsonl")
    assert lines("p.jsonl")[0]["text"] == lines("run/data/test.jsonl")[0]["text"] == "café number 0"


@pytest.mark.report
def test_the_report_does_not_recommend_examples_that_fail(serve, cli):
    serve(lambda prompt, draw: "I cannot say." if "Text:" in prompt else "Blue.")
    cli("run data.csv --model openai:m --out run --methods random --seeds 2 --sizes 20,10,10")
    assert "No examples did better than guessing." in Path("run/report.html").read_text()
