"""What is finished is never lost, changed or asked for again, and what cannot finish is refused before it starts."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import uncttp
from tests import planted
from tests.helpers import ROOT, lines, pairs, save, start, stored

PROBE = "probe data.csv --model openai:m --out run"
RUN = "run data.csv --model openai:m --out run --sizes 20,10,10 --seeds 2"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(40))


def test_a_selfcheck_that_stops_leaves_the_rows_and_the_folder_as_they_were(provider, cli):
    cli(PROBE)
    rows, categories = Path("run/probes.jsonl").read_bytes(), stored("run/summary.json")["categories"]
    cli(f"{PROBE} --selfcheck --price 1,1 --max-cost 0", 3)
    assert Path("run/probes.jsonl").read_bytes() == rows
    assert stored("run/summary.json").items() >= {"categories": categories, "complete": False}.items()
    assert "different run" in cli("probe data.csv --model openai:other --out run", 2).stderr
    cli("resume run --max-cost inf")
    scored = lines("run/probes.jsonl")
    assert all(row.pop("selfcheck") is not None for row in scored) and scored == list(
        map(json.loads, rows.splitlines())
    )


def test_a_finished_row_is_not_read_again_from_a_cache_that_says_otherwise(serve, cli):
    serve(lambda *_: "good")
    cli(f"{PROBE} --model-id m")
    rows, other = lines("run/probes.jsonl"), serve(lambda *_: "bad")
    cli("probe data.csv --model openai:m --model-id m --out other --cache second")
    cli(f"resume run --cache second --base-url {other.url}")
    assert lines("run/probes.jsonl") == rows


def test_a_finished_run_is_not_asked_for_again_without_its_cache(provider, cli):
    command = f"{RUN} --methods zero-shot,random,selfcheck-max,ttp-uncertain,ttp-mixed"
    cli(command)
    calls, results = provider.counts.calls, stored("run/results.json")
    shutil.rmtree("cache")
    assert json.loads(cli(f"{command} --dry-run --json").stdout)["requests"] == 0
    for again in (command, "resume run"):
        cli(again)
        assert (provider.counts.calls, stored("run/results.json")) == (calls, results)


def test_a_start_that_got_no_reply_gives_way_to_another_kind_of_run(serve, cli):
    serve(key="right")
    cli(f"{PROBE} --unlabelled --labels good,bad", 2)
    serve()
    cli(PROBE)
    assert stored("run/summary.json")["complete"] and not Path("run/stances.jsonl").exists()


def test_merging_again_keeps_what_a_later_pass_added(provider, cli):
    for index in range(2):
        cli(f"probe data.csv --model openai:m --out s{index} --shard {index}/2")
    cli("merge s0 s1 --out run")
    cli(f"evaluate run --validation data.csv --test {save('t.csv', pairs(4, 'new'))} --methods selfcheck-max --seeds 1")
    rows = lines("run/probes.jsonl")
    cli("merge s0 s1 --out run")
    assert lines("run/probes.jsonl") == rows and "selfcheck" in rows[0]


def test_a_limit_that_leaves_a_label_out_is_refused_before_the_first_call(provider, cli):
    save("data.csv", sorted(pairs(200), key=lambda row: row[1]))
    assert "sorted by label" in cli("run data.csv --model openai:m --out run --limit 30", 2).stderr
    assert provider.counts.calls == 0


def test_an_error_after_a_paid_call_is_a_stop_and_not_bad_input(provider, probe):
    run = probe(pairs(4))
    splits = {"validation": pairs(2, "v"), "test": pairs(2, "t")}
    with pytest.raises(uncttp.Stopped, match="must return some of the candidates"):
        uncttp.evaluate(run, **splits, methods="selfcheck-max", selectors={"odd": lambda *_: ["text"]})


def test_a_refused_resume_stores_nothing(serve, cli):
    serve(batch_faults=[("/content", "404")])
    cli(f"{PROBE} --batch", 3)
    cli("resume run --no-batch", 2)
    cli("resume run")


def test_an_interrupted_dry_run_gives_no_advice_to_resume(provider):
    save("data.csv", pairs(100_000))
    process = start(*PROBE.split(), "--dry-run")
    process.stderr.readline()  # it has begun to read the file
    process.send_signal(signal.SIGINT)
    message = process.communicate()[1]
    assert process.returncode == 130 and "Nothing was sent" in message and "resume" not in message


def test_a_dry_run_of_a_finished_race_counts_nothing(serve, cli):
    serve(planted.answer)
    save("train.csv", planted.texts("train", 132))
    save(
        "validation.csv",
        [(text.replace("validation 011", "validation 000"), y) for text, y in planted.texts("validation", 90)],
    )
    save("test.csv", planted.texts("test", 10))
    splits = "train.csv --validation validation.csv --test test.csv"
    command = f"run {splits} --model openai:m --out run --methods random-best,ttp-uncertain --search race"
    cli(command)
    ends = json.loads(cli(f"{command} --dry-run --json").stdout)["search"]["race"]
    assert (ends["low"]["requests"], ends["high"]["requests"]) == (0, 0)


@pytest.mark.parametrize("third", [[], [b"\n"], [b'{"id":2,"te\xff\n']], ids=["deleted", "blank", "cut"])
def test_a_lost_line_costs_its_own_row_and_no_other(provider, cli, third):
    cli(PROBE)
    rows = Path("run/probes.jsonl").read_bytes().splitlines(keepends=True)
    Path("run/probes.jsonl").write_bytes(b"".join(rows[:2] + third + rows[3:]))
    again = cli("resume run --cache empty --pay-again --json")
    assert "1 row(s)" in again.stderr and json.loads(again.stdout)["requests"] == 4
    after = Path("run/probes.jsonl").read_bytes().splitlines(keepends=True)
    assert after[:2] + after[3:] == rows[:2] + rows[3:] and json.loads(after[2])["id"] == 2


def test_rows_in_another_order_are_refused_and_kept(provider, cli):
    cli(PROBE)
    reordered = b"".join(reversed(Path("run/probes.jsonl").read_bytes().splitlines(keepends=True)))
    Path("run/probes.jsonl").write_bytes(reordered)
    assert "Sort them" in cli("resume run --cache empty", 2).stderr
    assert Path("run/probes.jsonl").read_bytes() == reordered


def test_a_shard_that_lacks_a_line_is_not_merged(provider, cli):
    for index in range(2):
        cli(f"probe data.csv --model openai:m --out s{index} --shard {index}/2")
    Path("s1/probes.jsonl").write_bytes(Path("s1/probes.jsonl").read_bytes().partition(b"\n")[2])
    assert "uncttp resume s1" in cli("merge s0 s1 --out run", 2).stderr


def test_a_grid_keeps_its_runs_when_it_gains_a_wording(provider, cli):
    command = f"{RUN} --model openai:other --methods random --json --task {ROOT}/examples/plain.toml"
    save("data.csv", pairs(40, labels=("negative", "positive")))
    cli(command)
    runs = json.loads(cli(f"{command} --task {ROOT}/examples/quoted.toml").stdout)["runs"]
    assert list(runs) == ["m", "other", "quoted/m", "quoted/other"]
    shutil.rmtree("cache")
    again = json.loads(cli(f"{command} --task {ROOT}/examples/quoted.toml").stdout)
    assert again["requests"] == 0 and list(again["runs"]) == list(runs)
