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


def test_a_local_model_is_tried_in_each_weight_format(cli, tiny, monkeypatch, tmp_path):
    monkeypatch.setattr("uncttp.engine.providers.local.llama.quantize.default_cache", lambda: tmp_path)
    line = f"bench --model llama:{tiny['llama']} --answers choice --levels 24 --instances 8 --threads 1"
    summary = json.loads(cli(f"{line} --json").stdout)
    given, *copies = summary["setups"]
    assert [one["format"] for one in copies] == ["q8_0", "q4_0"] and summary["fastest"] in summary["setups"]
    assert (given["changed"], given["answers"]) == (0, 24) and all(Path(one["model"][6:]).exists() for one in copies)
    assert "answers changed" in cli(f"{line} --formats Q4_0").stdout
    assert "q8_0 or q4_0" in cli(f"{line} --formats q5", 2).stderr
