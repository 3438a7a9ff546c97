"""A provider, a method and a protocol are each one module, and one line in a table."""

import json
from pathlib import Path

import pytest

import uncttp
from tests.extensions.toy_method import STILL_WRONG
from tests.extensions.toy_protocol import FourSettings
from tests.helpers import lines, pairs, save, stored
from uncttp.engine.providers import PROVIDERS
from uncttp.probing.protocols import PROTOCOLS
from uncttp.selectors.methods import METHODS

SMALL = "--sizes 20,10,10 --seeds 2"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", [(f"{'fine' if label == 'good' else 'poor'} {text}", label) for text, label in pairs(40)])


def test_a_new_provider_goes_from_a_dry_run_to_predictions(cli, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "toy", "tests.extensions.toy_provider:Toy")
    command = f"run data.csv --model toy:fine --out run --methods random {SMALL} --json"
    planned = json.loads(cli(f"{command} --dry-run").stdout)["requests"]
    summary = json.loads(cli(command).stdout)
    assert (summary["requests"], summary["categories"]["111"]) == (planned, 20)
    assert stored("run/results.json")["methods"][0]["mean"] == 1
    assert [row["label"] for row in uncttp.predict("run", ["a fine day", "a dull day"])] == ["good", "bad"]
    assert "no Batch API" in cli("resume run --batch", 2).stderr


def test_a_new_method_asks_the_model_under_the_cache_and_the_cap(serve, cli, monkeypatch):
    monkeypatch.setitem(METHODS, "still-wrong", STILL_WRONG)
    provider = serve(lambda prompt, draw: "good" if prompt.rpartition("Text: ")[2].count("number 1") == 0 else "bad")
    cli("probe data.csv --model openai:m --out run")
    command, calls = "evaluate run --validation data.csv --test data.csv --methods still-wrong", provider.counts.calls
    assert json.loads(cli(f"{command} --dry-run --json").stdout)["requests"] > 40
    cli(f"{command} --price 1,1 --max-cost 0", 3)
    assert provider.counts.calls == calls
    cli(f"{command} --max-cost inf")
    (result,) = stored("run/results.json")["methods"]
    assert {example["id"] for example in result["examples"][0]} == {10, 3}  # the first of each label that it gets wrong
    assert json.loads(cli(f"{command} --seeds 2 --json").stdout)["requests"] == 0


def test_a_protocol_with_four_settings_is_probed_evaluated_and_reported(provider, cli, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "four", FourSettings)
    shown = cli(
        f"run data.csv --model openai:m --out run --protocol four --repeats 0 --methods ttp-uncertain {SMALL}"
    ).stdout
    for row in lines("run/probes.jsonl"):
        assert list(row["answers"]) == list(FourSettings.settings)
        assert row["category"] == "".join(str(int(answer == row["label"])) for answer in row["answers"].values())
    assert sum("Given label: unknown" in seen.body["messages"][0]["content"] for seen in provider.seen) == 20
    assert len(stored("run/summary.json")["categories"]) == 16
    assert len(stored("run/results.json")["methods"][0]["category"]) == 4
    assert "unknown label" in shown and "unknown label" in Path("run/report.html").read_text()
    assert json.loads(cli("resume run --json").stdout)["requests"] == 0
