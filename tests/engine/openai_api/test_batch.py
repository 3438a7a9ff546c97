from pathlib import Path

import pytest

from tests.helpers import ROOT, pairs, save, start, stored, until
from uncttp.engine.providers.openai import batch


def test_batches_fill_the_cache_of_live_calls_at_half_the_price(provider, probe, monkeypatch):
    monkeypatch.setattr(batch, "MAX_LINES", 30)
    batched = probe(pairs(20), batch=True, price="1,1", out="batched")
    assert (len(provider.batches.made), provider.counts.calls) == (3, 0)
    assert probe(pairs(20), out="again").summary["requests"] == 0
    live = probe(pairs(20), price="1,1", out="live", cache="other")
    assert list(batched) == list(live)
    assert batched.summary["cost_usd"] == pytest.approx(live.summary["cost_usd"] / 2)


@pytest.mark.parametrize("behaviour", [{"fault_rate": 0.1}, {"batch_queue": 25}, {"n": "reject"}, {"n": "ignore"}])
def test_what_a_batch_leaves_unanswered_is_asked_again(serve, probe, behaviour):
    provider = serve(**behaviour)
    assert probe(pairs(20), batch=True).summary["complete"]
    assert provider.counts.answered == (120 if "n" in behaviour else 80)


def test_a_killed_run_picks_its_batch_up_again(serve, cli):
    provider = serve(batch_seconds=600)
    save("data.csv", pairs(20))
    process = start("probe", "data.csv", "--model", "openai:m", "--out", "run", "--batch")
    until(lambda: provider.batches.made)
    process.kill()
    process.communicate()
    Path("run/batches/.receipt.json.0123abcd.tmp").write_text("{")  # as if the kill had come in the midst of a write
    provider.behaviour.batch_seconds = 0
    assert "paid twice" in cli("resume run --no-batch", 2).stderr
    cli("resume run --batch")
    assert (len(provider.batches.made), provider.counts.answered) == (1, 80)
    assert stored("run/summary.json")["complete"] and not list(Path("run/batches").iterdir())


@pytest.mark.parametrize("fault", ["html", "cut", "drop", "404"])
@pytest.mark.parametrize("path", ["/content", "/batch-0"])
def test_a_fault_while_collecting_never_sends_the_batch_again(serve, cli, path, fault):
    provider = serve(batch_faults=[(path, fault)] * (1 if fault == "drop" else 4))
    save("data.csv", pairs(20))
    cli("probe data.csv --model openai:m --out run --batch", 0 if fault == "drop" else 3)
    provider.behaviour.batch_faults.clear()
    cli("resume run")
    assert stored("run/summary.json")["complete"] and provider.counts.answered == 80


def test_a_server_that_makes_no_batch_leaves_none_open(serve, cli):
    serve(batch_faults=[("/files", "html"), ("/batches", "404")])
    save("data.csv", pairs(2))
    assert "no Batch API" in cli("probe data.csv --model openai:m --out run --batch", 2).stderr
    cli("probe data.csv --model openai:m --out run")


def test_a_model_that_reasons_past_the_cap_stops_after_its_first_batch(serve, cli, monkeypatch):
    monkeypatch.setattr(batch, "MAX_LINES", 8)
    monkeypatch.setattr(batch, "_MAX_OPEN", 1)
    provider = serve(reasoning_tokens=100)
    save("data.csv", pairs(20))
    assert "--max-tokens" in cli("probe data.csv --model openai:m --out run --batch", 3).stderr
    assert provider.counts.answered == 8


def test_an_open_batch_of_predictions_is_not_paid_for_again_live(serve, cli):
    provider = serve(batch_faults=[("/content", "404")])
    command = f"predict {ROOT}/tests/runs/format-1/run/examples.json {save('new.csv', pairs(3))}"
    cli(f"{command} --batch", 3)
    assert "paid twice" in cli(command, 2).stderr
    cli(f"{command} --batch --model openai:other")
    cli(f"{command} --batch")
    assert provider.counts.answered == 6


@pytest.mark.parametrize("path", ["/batches", "/batch-0"])
def test_a_failed_batch_frees_a_model_that_waits_for_its_share_of_the_cap(serve, path):
    broken = serve(batch_faults=[(path, "500" if path == "/batches" else "404")] * 9)
    live = serve(lambda *_: until(lambda: len(broken.behaviour.batch_faults) < 9) and "good")
    save("data.csv", pairs(400))
    Path("grid.toml").write_text(f"""
        [[datasets]]
        data = "data.csv"
        [[models]]
        model = "openai:batched"
        base_url = "{broken.url}"
        batch = true
        [[models]]
        model = "openai:live"
        base_url = "{live.url}"
    """)
    process = start("run", "grid.toml", "--out", "grid", "--price", "10,10", "--max-cost", "0.05")
    try:
        assert process.wait(60) == 3  # only a hang takes that long
    finally:
        process.kill()
        process.communicate()
