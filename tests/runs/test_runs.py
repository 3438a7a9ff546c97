import shutil
from pathlib import Path

import pytest

from tests.helpers import lines, pairs, save, start, stored, until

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


def test_a_grid_runs_models_side_by_side_with_their_own_settings_and_resumes(serve, cli):
    strong, weak = serve(latency=0.005), serve(latency=0.005, refusal="billing", refusal_span=(100, 10**6))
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
    assert weak.counts.first_at < strong.counts.last_at and stored("grid/other/strong/results.json")["complete"]
    calls, weak.behaviour.refusal = strong.counts.calls, None
    assert cli("resume grid").stdout.endswith("grid/report.html\n")
    assert strong.counts.calls == calls and Path("grid/data/weak/examples.json").exists()
    page = Path("grid/report.html").read_text()
    assert all(part in page for part in ("Table 2. Transfer", "average, weak", "From data, strong to data, weak"))
