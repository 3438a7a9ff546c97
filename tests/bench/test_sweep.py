import json
from pathlib import Path


def test_a_sweep_says_what_it_will_spend_and_measures_each_level(serve, cli):
    provider = serve(latency=0.02)
    result = cli("bench --model openai:m --levels 4,1 --instances 5 --price 1,2 --json")
    summary = json.loads(result.stdout)
    assert "about 48 requests" in result.stderr and provider.counts.calls == 48
    assert [level["level"] for level in summary["levels"]] == [1, 4]
    assert all(0.02 <= m["p50"] <= m["p99"] and m["cost_a_thousand"] > 0 for m in summary["levels"])
    assert Path(summary["plot"]).read_text().startswith("<svg")


def test_a_sweep_obeys_max_cost_and_shows_the_levels_it_finished(provider, cli):
    result = cli("bench --model openai:m --price 10,10 --max-cost 0.06", 3)
    assert "Use: --concurrency" in result.stdout
    assert (provider.counts.input_tokens + provider.counts.output_tokens) * 10 / 1e6 <= 0.06


def test_with_no_model_it_uses_the_simulated_provider(cli):
    assert "Use: --concurrency 8" in cli("bench --levels 8 --instances 4").stdout
