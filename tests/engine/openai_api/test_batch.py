from pathlib import Path

import pytest

import uncttp
from tests.helpers import LABELS, ROOT, pairs, save, start, stored, until
from uncttp.engine.providers.openai.batch import backend


def test_batches_fill_the_cache_of_live_calls_at_half_the_price(provider, probe, monkeypatch):
    monkeypatch.setattr(backend, "MAX_LINES", 30)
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
def test_a_fault_while_collecting_never_sends_the_batch_again(night, path, fault):
    provider = night.serve(batch_faults=[(path, fault)] * 100)
    with pytest.raises(uncttp.Stopped, match="Open batches are noted"):
        night.probe(pairs(20), batch=True, out="run")
    provider.behaviour.batch_faults.clear()
    assert night.run(uncttp.aresume("run")).summary["complete"] and provider.counts.answered == 80


def test_polling_waits_out_the_patience(night, caplog):
    provider = night.serve(batch_seconds=7200, batch_faults=[("/batch-0", "overload")] * 100)
    assert night.probe(pairs(20), batch=True, patience=3600).summary["complete"]
    assert len(provider.batches.made) == 1 and "Waiting for up to 3600" in caplog.text


@pytest.mark.parametrize("fault", ["lost", "500"])
def test_a_creation_that_fails_makes_one_batch_whether_or_not_it_was_made(night, fault):
    provider = night.serve(batch_faults=[("/batches", fault)])
    assert night.probe(pairs(20), batch=True).summary["complete"]
    assert len(provider.batches.made) == 1


def test_batches_keep_near_the_room_in_the_queue_and_grow_with_it(night):
    provider = night.serve(batch_queue=330, batch_seconds=3600)
    night.loop.call_later(5.5 * 3600, setattr, provider.behaviour, "batch_queue", 1500)
    assert night.probe(pairs(1000), batch=True).summary["complete"]
    assert provider.counts.answered == 4000
    assert night.loop.time() < 10 * 3600  # 1 hour for the first batch, 5 for 1,650 lines, and 2 for the rest, at best


def test_a_queue_that_others_fill_is_waited_for(night):
    provider = night.serve(batch_queue=-1)
    night.loop.call_later(300, setattr, provider.behaviour, "batch_queue", None)
    assert night.probe(pairs(100), batch=True).summary["complete"]
    assert len(provider.batches.lines) < 15


def test_batches_work_on_azure_and_leave_no_file(night):
    provider = night.serve(deployment="mine", batch_queue=150, batch_seconds=60)
    url = provider.url.replace("/v1", "/openai/deployments/mine?api-version=2025-04-01")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "key")
        assert night.probe(pairs(100), batch=True, base_url=url).summary["complete"]
    assert provider.counts.answered == 400 and not provider.batches.files


def test_creation_keeps_to_its_fixed_limit(night, monkeypatch):
    monkeypatch.setattr(backend, "MAX_LINES", 1)
    provider = night.serve()
    night.probe(pairs(50), batch=True)
    assert len(provider.batches.made) == 200 and night.loop.time() > 100 * 3600 / 2000


@pytest.mark.parametrize(("wording", "said"), [("line", "An odd thing"), ("deepseek", "Risk"), ("crash", "went wrong")])
def test_the_error_of_one_line_reaches_its_row(night, wording, said):
    night.serve(filtered="zzz", wording=wording)
    result = night.probe([*pairs(5), ("zzz", "good")], batch=True)
    assert said in list(result)[5]["rejected"] and result.summary["complete"]


def test_bad_texts_that_fill_the_first_batch_block_nothing(night):
    night.serve(filtered="zzz", wording="deepseek")
    assert night.probe(pairs(40, "zzz") + pairs(50), batch=True).summary["rejected"] == 40


@pytest.mark.parametrize("after", [0, 30])
def test_an_account_whose_every_line_is_refused_stops_with_nothing_cached(night, after):
    provider = night.serve(filtered=None if after else "", wording="flagged", batch_seconds=60)
    night.loop.call_later(after, setattr, provider.behaviour, "filtered", "")
    with pytest.raises(uncttp.UncttpError, match="refuses every request"):
        night.probe(pairs(50), batch=True, out="run")
    provider.behaviour.filtered = None
    assert night.run(uncttp.aresume("run")).summary["rejected"] == 0


def test_answers_are_held_to_the_labels_in_a_batch_that_is_picked_up(night):
    night.serve(batch_faults=[("/content", "404")])
    with pytest.raises(uncttp.Stopped):
        night.probe(pairs(5), batch=True, answers="choice", out="run")
    rows = list(night.run(uncttp.aresume("run")))
    assert all(row["replies"]["no_label"] in LABELS and row["probabilities"] for row in rows)


def test_a_server_that_makes_no_batch_leaves_none_open(serve, cli):
    serve(batch_faults=[("/files", "html"), ("/batches", "404")])
    save("data.csv", pairs(2))
    assert "no Batch API" in cli("probe data.csv --model openai:m --out run --batch", 2).stderr
    cli("probe data.csv --model openai:m --out run")


def test_a_model_that_reasons_past_the_cap_stops_after_a_small_first_batch(serve, cli):
    provider = serve(reasoning_tokens=100)
    save("data.csv", pairs(500))
    assert "--max-tokens" in cli("probe data.csv --model openai:m --out run --batch", 3).stderr
    assert provider.counts.answered == 100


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
    process = start("run", "grid.toml", "--out", "grid", "--price", "10,0", "--max-cost", "0.05", "--patience", "1")
    try:
        assert process.wait(60) == 3  # only a hang takes that long
    finally:
        process.kill()
        process.communicate()
