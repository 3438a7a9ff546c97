import json
import random
import re
import statistics
from pathlib import Path

import pytest

import uncttp
from tests.helpers import pairs, save, stored
from uncttp.engine.prices import Price, Usage
from uncttp.engine.providers.openai.billing import Bounds, Size


def billed(provider):
    return (provider.counts.input_tokens * 10 + provider.counts.output_tokens * 30) / 1e6


@pytest.fixture
def no_sudden_growth(monkeypatch):
    """As on OpenAI's hosts. Only what the replies show then protects the cap, and tight batches stay few."""
    monkeypatch.setattr("uncttp.engine.providers.openai.billing.SUDDEN_TOKENS", 0, raising=False)


@pytest.mark.parametrize("batch", ["", "--batch"])
def test_max_cost_holds_with_calls_in_flight_and_a_resume_goes_on(serve, cli, batch, no_sudden_growth):
    provider = serve(latency=0.02)
    save("data.csv", pairs(100))
    share = 0.5 if batch else 1
    stop = cli(f"probe data.csv --model openai:m --out run --price 10,30 --max-cost 0.05 --concurrency 64 {batch}", 3)
    assert "uncttp resume run --max-cost 0.05" in stop.stderr
    assert 0.04 < share * billed(provider) <= 0.05
    assert stored("run/summary.json")["cost_usd"] == pytest.approx(share * billed(provider))
    cli("resume run --max-cost inf")
    assert provider.counts.answered == 400


def test_max_cost_holds_when_the_server_bills_a_hidden_prompt(serve, probe):
    provider = serve(latency=0.02, hidden_tokens=2000)
    with pytest.raises(uncttp.Stopped):
        probe(pairs(100), price="10,30", max_cost=0.3, concurrency=64)
    assert 0.25 < billed(provider) <= 0.3


def test_max_cost_asks_for_a_price(provider, probe):
    with pytest.raises(uncttp.InputError, match="price="):
        probe(pairs(2), max_cost=1)
    assert provider.counts.calls == 0


def test_a_dry_run_sends_nothing_and_counts_what_is_cached(provider, probe):
    probe(pairs(4), out="run")
    plan = probe(pairs(10), dry_run=True, price="1,2", rpm=60, out="dry").summary
    assert (plan["requests"], plan["cached"], plan["seconds"], provider.counts.calls) == (24, 16, 24, 16)
    assert plan["cost_usd"] == pytest.approx((plan["input_tokens"] + 2 * plan["output_tokens"]) / 1e6)
    assert not Path("dry").exists()


@pytest.mark.parametrize("search", ["full", "race"])
def test_a_dry_run_of_the_whole_brackets_the_real_one(provider, cli, search):
    save("data.csv", pairs(260))
    command = "run data.csv --model openai:m --out run --sizes 80,120,20 --methods random,ttp-uncertain --json"
    ends = json.loads(cli(f"{command} --dry-run").stdout)["search"][search]
    assert provider.counts.calls == 0
    cli(f"{command} --search {search}")
    assert ends["low"]["requests"] <= provider.counts.calls <= ends["high"]["requests"]
    assert json.loads(cli(f"{command} --search {search} --dry-run").stdout)["requests"] == 0


def test_reasoning_that_only_the_total_shows_is_billed_and_capped(night):
    provider = night.serve(hidden_reasoning=(400, 400), latency=0.5)
    with pytest.raises(uncttp.Stopped) as stop:
        night.probe(pairs(100), price="1,3", max_cost=0.05)
    assert 0.04 < billed(provider) / 10 <= 0.05
    assert stop.value.result.summary["cost_usd"] == pytest.approx(billed(provider) / 10)


def test_a_server_that_ignores_the_token_cap_is_found_out_before_calls_fan_out(night):
    provider = night.serve(lambda *_: "good. " + "And so on. " * 100, ignores_cap=True, latency=0.5)
    with pytest.raises(uncttp.Stopped):
        night.probe(pairs(100), price="1,3", max_cost=0.05, concurrency=64)
    assert 0.04 < billed(provider) / 10 <= 0.05


def test_the_cap_holds_when_reasoning_begins_in_the_midst_of_a_run(night):
    provider = night.serve(latency=0.5)
    night.loop.call_later(4, setattr, provider.behaviour, "hidden_reasoning", (1000, 1000))
    with pytest.raises(uncttp.Stopped):
        night.probe(pairs(2000), price="1,3", max_cost=0.5)
    assert provider.counts.answered > 100 and 0.4 < billed(provider) / 10 <= 0.5


@pytest.mark.parametrize(
    ("batch", "tokens", "cap"), [(False, 4000, 0.1), (False, 32_000, 3), (True, 4000, 0.3), (True, 32_000, 3)]
)
def test_replies_that_suddenly_grow_pass_the_cap_by_one_call_at_most(night, batch, tokens, cap):
    def answer(prompt, draw):
        if provider.counts.answered == 200:
            provider.behaviour.hidden_reasoning = (tokens, tokens)
        return "good"

    provider = night.serve(answer, latency=0.5)
    with pytest.raises(uncttp.Stopped, match="max_cost"):
        night.probe(pairs(600), price="1,3", max_cost=cap, batch=batch, samples=0, concurrency=64)
    share = 0.5 if batch else 1
    assert provider.counts.answered > 200
    assert 0.25 * cap < share * billed(provider) / 10 <= cap + share * 3 * tokens / 1e6


def test_a_roomy_cap_does_not_slow_a_run(night):
    seconds = []
    for cap in (None, 20):
        night.serve(latency=0.5)
        started = night.loop.time()
        night.probe(pairs(500), price="0.15,0.6", max_cost=cap)
        seconds.append(night.loop.time() - started)
    assert seconds[1] <= 1.05 * seconds[0]


def test_a_dry_run_allows_for_the_calls_that_a_tight_cap_keeps_waiting(provider, probe):
    tight, free = (probe(pairs(50), dry_run=True, price="1,3", max_cost=cap).summary for cap in (0.05, None))
    assert tight["seconds"] == pytest.approx(64 * free["seconds"], rel=0.05)


def test_a_host_that_keeps_to_the_token_cap_gets_large_batches_under_a_small_cap():
    def margin(url):
        bounds, size = Bounds(Price(1, 3), [url]), Size(100, 16, 1)
        for _ in range(100):
            bounds.learn(size, Usage(50, 3))
        return bounds.margin(size)

    assert margin("https://api.openai.com/v1") < 0.001
    assert margin("https://openrouter.ai/api/v1") == pytest.approx(3 * 32_000 / 1e6)


def test_a_dry_run_covers_reasoning_up_to_the_cap(serve, probe, cli):
    provider = serve(reasoning_tokens=1500)
    options = {"reasoning_effort": "medium", "max_tokens": 2000, "price": "10,30"}
    plan = probe(pairs(5), dry_run=True, **options).summary
    probe(pairs(5), **options)
    assert plan["low"]["cost_usd"] < billed(provider) / 10 and billed(provider) < plan["cost_usd"] < 1.5 * billed(
        provider
    )
    save("data.csv", pairs(60))
    for command in ("probe", "run --out run --methods random"):
        shown = cli(f"{command} data.csv --model openai:m --price 1,1 --max-tokens 2000 --dry-run").stdout
        assert re.search(r"cost +\$[\d.]+ to \$", shown) and "reasons up to its token cap" in shown


def mixed_faults(chance):
    most = chance.choice([50, 400, 2000])
    behaviour = {
        "latency": chance.choice([0.1, 2]),
        "hidden_reasoning": (chance.choice([0, most // 2]), most),
        "fault_rate": chance.choice([0, 0.05, 0.3]),
        "faults": tuple(chance.sample(["drop", "hang", "500", "cut", "inside", "empty", "notice", "lost"], 3)),
    }
    possible = {
        "hidden_tokens": 1500,
        "cached_share": 0.9,
        "n": "ignore",
        "rpm": 600,
        "slots": 2,
        "outage": (chance.randrange(1, 30), 200),
        "filtered": "number 3",
    }
    behaviour |= {name: value for name, value in possible.items() if chance.random() < 0.3}
    if chance.random() < 0.3:
        behaviour |= {"ignores_cap": True, "reasoning_tokens": chance.randrange(20, 300)}
    return behaviour


def test_the_bill_never_passes_the_cap_in_200_runs_of_mixed_faults(night, no_sudden_growth):
    used = []
    for seed in range(200):
        chance = random.Random(seed)
        provider = night.serve(seed=seed, **(behaviour := mixed_faults(chance)))
        most = behaviour["hidden_reasoning"][1] + behaviour.get("reasoning_tokens", 0)
        cap = chance.choice([5, 20, 60]) * (3 * most + 2000) / 1e6  # so many of its dearest replies
        options = {
            "concurrency": chance.choice([None, 64]),
            "batch": chance.random() < 0.2,
            "answers": chance.choice(["free", "choice"]),
        }
        with pytest.raises(uncttp.Stopped, match="max_cost"):
            night.probe(pairs(600), price="1,3", max_cost=cap, out=f"run-{seed}", model_id=str(seed), **options)
        used.append(billed(provider) / (20 if options["batch"] else 10) / cap)
        assert used[-1] <= 1, (seed, behaviour, options)
        night.stop_serving()
    assert statistics.median(used) > 0.4  # it is not kept by spending nothing
