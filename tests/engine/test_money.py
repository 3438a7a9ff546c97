import json
from pathlib import Path

import pytest

import uncttp
from tests.helpers import pairs, save, stored
from uncttp.engine.prices import listed_price


def billed(provider):
    return (provider.counts.input_tokens * 10 + provider.counts.output_tokens * 30) / 1e6


@pytest.mark.parametrize("batch", ["", "--batch"])
def test_max_cost_holds_with_calls_in_flight_and_a_resume_goes_on(serve, cli, batch):
    provider = serve(latency=0.02)
    save("data.csv", pairs(100))
    share = 0.5 if batch else 1
    stop = cli(f"probe data.csv --model openai:m --out run --price 10,30 --max-cost 0.05 --concurrency 64 {batch}", 3)
    assert "uncttp resume run --max-cost 0.05" in stop.stderr
    assert 0.04 < share * billed(provider) <= 0.05
    assert stored("run/summary.json")["cost_usd"] == pytest.approx(share * billed(provider))
    cli("resume run")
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


def test_a_known_model_has_a_price():
    price = listed_price("gpt-4o-mini", "http://localhost/v1")
    assert (price.input, price.output) == pytest.approx((0.15, 0.6))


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
