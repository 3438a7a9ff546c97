from pathlib import Path

import pytest

from tests.helpers import pairs, save, start, stored, until
from uncttp.engine.backends.remote import batch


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
    Path("run/batches/.note.json.0.tmp").write_text("{")  # as if the kill had come in the midst of a write
    provider.behaviour.batch_seconds = 0
    assert "paid twice" in cli("resume run --no-batch", 2).stderr
    cli("resume run --batch")
    assert (len(provider.batches.made), provider.counts.answered) == (1, 80)
    assert stored("run/summary.json")["complete"] and not list(Path("run/batches").iterdir())
