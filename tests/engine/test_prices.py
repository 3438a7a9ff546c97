"""Prices are those of genai-prices, and of the server that is asked. Only dry runs name a real host."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest
from genai_prices import data_snapshot

import uncttp
from tests.helpers import pairs, save

PROBE = "probe data.csv --model openai:m --out run"


@pytest.fixture
def serve_as(serve):
    """A simulated provider that the price list takes for one of its hosts."""

    def start(host, **behaviour):
        provider, listed = serve(**behaviour), data_snapshot.get_snapshot().providers
        own = [replace(one, api_pattern=re.escape(provider.url)) if one.id == host else one for one in listed]
        data_snapshot.set_custom_snapshot(data_snapshot.DataSnapshot(own, from_auto_update=False))
        return provider

    yield start
    data_snapshot.set_custom_snapshot(None)


def listed(model, host, calls, input_tokens, output_tokens, **more):
    """For calls of about one size."""
    usage = genai_prices.Usage(input_tokens=input_tokens / calls, output_tokens=output_tokens / calls)
    return calls * float(genai_prices.calc_price(usage, model, provider_id=host, **more).total_price)


def bill(provider, model, host, **more):
    counts = provider.counts
    return listed(model, host, counts.answered, counts.input_tokens, counts.output_tokens, **more)


def test_a_fee_for_each_call_is_billed_and_capped(serve_as, probe):
    provider = serve_as("perplexity")
    with pytest.raises(uncttp.Stopped) as stop:
        probe(pairs(50), model="openai:sonar", max_cost=0.5)
    assert 0.48 < bill(provider, "sonar", "perplexity") <= 0.5
    assert stop.value.result.summary["cost_usd"] == pytest.approx(bill(provider, "sonar", "perplexity"))


def test_a_fee_for_each_call_is_in_a_dry_run(probe):
    plan = probe(pairs(10), model="openai:sonar", base_url="https://api.perplexity.ai", dry_run=True).summary
    assert plan["cost_usd"] == pytest.approx(
        listed("sonar", "perplexity", 40, plan["input_tokens"], plan["output_tokens"])
    )


def test_a_fee_for_each_call_is_in_the_cost_of_1000_texts_and_rules_a_prompt_out(serve_as):
    provider = serve_as("perplexity")
    options = {"model": "openai:sonar", "methods": "zero-shot,tfidf"}
    uncttp.fit(pairs(60), out="cheap", max_price=5, **options)
    assert not provider.counts.calls
    rows = {row["method"]: row for row in uncttp.fit(pairs(60), out="fit", **options)}
    assert 12 < rows["zero-shot"]["cost_per_1000"] < 12.2


def test_a_fee_can_be_given(provider, probe):
    assert probe(pairs(5), price=(0, 0, 0, 12)).summary["cost_usd"] == pytest.approx(20 * 0.012)


@pytest.mark.parametrize("hidden_tokens", [150_000, 250_000])
def test_each_call_has_the_rates_of_its_prompts_size(serve_as, hidden_tokens):
    provider = serve_as("anthropic", hidden_tokens=hidden_tokens)
    result = uncttp.fit(pairs(60), model="openai:claude-sonnet-4-5", out="fit", methods="zero-shot")
    paid = bill(provider, "claude-sonnet-4-5", "anthropic")
    assert result.summary["cost_usd"] == pytest.approx(paid)
    row = next(row for row in result if row["method"] == "zero-shot")
    assert row["cost_per_1000"] == pytest.approx(1000 * paid / provider.counts.answered, rel=0.001)


@pytest.mark.parametrize("hour", [12, 20])
def test_a_bill_has_the_rates_of_its_hour_and_a_dry_run_the_dearest(serve_as, probe, monkeypatch, hour):
    provider, noon = serve_as("deepseek"), datetime.now(UTC).replace(hour=12)
    monkeypatch.setattr("uncttp.engine.prices.time", noon.replace(hour=hour).timestamp, raising=False)
    plan = probe(pairs(5), model="openai:deepseek-chat", dry_run=True).summary
    tokens = plan["input_tokens"], plan["output_tokens"]
    assert plan["cost_usd"] == pytest.approx(
        listed("deepseek-chat", "deepseek", 20, *tokens, genai_request_timestamp=noon)
    )
    cost = probe(pairs(5), model="openai:deepseek-chat").summary["cost_usd"]
    when = noon.replace(hour=hour)
    assert cost == pytest.approx(bill(provider, "deepseek-chat", "deepseek", genai_request_timestamp=when))


def test_a_service_tier_has_its_own_rates(serve_as, probe):
    provider, tier = serve_as("openai"), {"service_tier": "priority"}
    cost = probe(pairs(5), model="openai:gpt-4.1-mini", extra_body=tier).summary["cost_usd"]
    assert cost == pytest.approx(bill(provider, "gpt-4.1-mini", "openai", price_context=tier))
    assert cost > bill(provider, "gpt-4.1-mini", "openai")


def test_a_batch_has_the_listed_rates_of_batches(serve_as, probe):
    provider = serve_as("openai")
    cost = probe(pairs(5), model="openai:gpt-4.1-mini", batch=True).summary["cost_usd"]
    assert cost == pytest.approx(bill(provider, "gpt-4.1-mini", "openai") / 2)


@pytest.mark.parametrize(("options", "share"), [({}, 1), ({"price": "0.4,1.6,0.1", "batch": True}, 0.5)])
def test_cached_input_is_billed_at_its_discount(serve_as, probe, options, share):
    counts = serve_as("openai", cached_share=0.9).counts
    cost = probe(pairs(5), model="openai:gpt-4.1-mini", **options).summary["cost_usd"]
    paid = 0.4 * (counts.input_tokens - counts.cached_tokens) + 0.1 * counts.cached_tokens + 1.6 * counts.output_tokens
    assert counts.cached_tokens and cost == pytest.approx(share * paid / 1e6)


def test_a_server_of_ones_own_has_no_listed_price(provider, probe):
    assert probe(pairs(2), model="openai:deepseek-r1:7b").summary["cost_usd"] is None


def test_a_gateways_user_is_told_the_makers_price(provider, cli):
    save("data.csv", pairs(4))
    said = " ".join(cli("probe data.csv --model openai:gpt-4o-mini --max-cost 1", 2).stderr.split())
    assert "what OpenAI does, it is --price 0.15,0.6,0.075" in said and not provider.counts.calls


def test_a_price_does_not_follow_a_classifier_to_another_server(serve):
    serve()
    uncttp.fit(pairs(60), model="openai:m", out="fit", methods="zero-shot", price="0,0")
    assert uncttp.predict("fit", ["new"], max_cost=1).summary["cost_usd"] == 0
    serve()
    for use in (lambda: uncttp.predict("fit", ["new"], max_cost=1), lambda: uncttp.Classifier.load("fit", max_cost=1)):
        with pytest.raises(uncttp.InputError, match="needs a price"):
            use()
    assert uncttp.predict("fit", ["new"]).summary["cost_usd"] is None


@pytest.mark.parametrize("command", ["resume run", "evaluate run --validation validation.csv --test test.csv"])
def test_a_price_does_not_follow_a_run_to_another_server(serve, cli, command):
    first = serve()
    save("data.csv", pairs(20))
    save("validation.csv", pairs(4, "some held-out words,"))
    save("test.csv", pairs(4, "another thing entirely:"))
    cli(f"{PROBE} --price 0,0")
    manifest, other = Path("run/run.json").read_bytes(), serve()
    assert "needs a price" in cli(f"{command} --base-url {other.url} --max-cost 1", 2).stderr
    assert Path("run/run.json").read_bytes() == manifest
    cli(f"resume run --base-url {first.url}/ --max-cost 1")
