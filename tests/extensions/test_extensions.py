"""A provider, a method, a command and a protocol are each one module, and one line in a table."""

import json
from pathlib import Path

import pytest

import uncttp
from tests.extensions import toy_command
from tests.extensions.toy_protocol import FourSettings
from tests.helpers import lines, pairs, save, stored
from tests.methods import scripted
from tests.methods.test_every_method import check_in_a_fit
from uncttp import cli as shell
from uncttp.engine.providers.table import PROVIDERS
from uncttp.methods import LEARNERS, SELECTORS
from uncttp.probing.protocols import PROTOCOLS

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


def test_a_new_selector_asks_the_model_under_the_cache_and_the_cap(serve, cli, monkeypatch):
    monkeypatch.setitem(SELECTORS, "still-wrong", "tests.extensions.toy_selector:METHOD")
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


@pytest.mark.report
def test_a_method_with_no_linear_head_is_fitted_saved_loaded_estimated_evaluated_and_reported(cli, monkeypatch):
    monkeypatch.setitem(LEARNERS, "knn", "tests.extensions.toy_learner:METHOD")
    monkeypatch.setitem(PROVIDERS, "local", scripted.PROVIDERS["local"])
    check_in_a_fit("knn")
    assert list(stored("fit/classifier.json")["classifier"]["recipe"]["heads"]) == ["neighbours"]
    assert "The nearest training texts vote." in Path("fit/report.html").read_text()
    save("tickets.csv", scripted.texts(120, "train", clear=1))
    said = cli("run tickets.csv --model local:m --out run --methods random,knn --sizes 60,12,30").stdout
    assert stored("run/results.json")["methods"][1]["mean"] > 0.9 and "knn" in said
    assert "knn" in Path("run/report.html").read_text()


@pytest.mark.report
def test_a_command_with_its_own_kind_of_run_is_estimated_capped_resumed_loaded_and_reported(serve, cli, monkeypatch):
    monkeypatch.setattr(shell.app, "registered_commands", list(shell.app.registered_commands))
    shell.add(toy_command.COMMAND, "Working with runs")
    provider = serve(lambda prompt, draw: "good" if "number 1" in prompt else "bad")
    line = "tally data.csv --model openai:m --price 1,1 --out tally"
    assert json.loads(cli(f"{line} --dry-run --json").stdout)["requests"] == 40 and not Path("tally").exists()
    assert "uncttp resume tally" in cli(f"{line} --max-cost 0.001", 3).stderr and provider.counts.calls < 40
    assert "The tally" in cli("resume tally --max-cost inf").stdout and provider.counts.calls == 40
    assert uncttp.load("tally").summary["counts"] == {"good": 11, "bad": 29}
    assert "<td>good</td><td>11</td>" in Path("tally/report.html").read_text()
    for other in ("probe data.csv --model openai:m --out tally", "evaluate tally", "select tally"):
        assert "is a tally" in cli(other, 2).stderr


@pytest.mark.report
def test_a_protocol_with_four_settings_is_probed_evaluated_and_reported(provider, cli, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "four", FourSettings)
    cli(f"run data.csv --model openai:m --out run --protocol four --repeats 0 --methods ttp-uncertain {SMALL}")
    for row in lines("run/probes.jsonl"):
        assert list(row["answers"]) == list(FourSettings.settings)
        assert row["category"] == "".join(str(int(answer == row["label"])) for answer in row["answers"].values())
    assert sum("Given label: unknown" in seen.body["messages"][0]["content"] for seen in provider.seen) == 20
    assert len(stored("run/summary.json")["categories"]) == 16
    assert len(stored("run/results.json")["methods"][0]["category"]) == 4
    shown = cli("probe data.csv --model openai:m --out probed --protocol four --limit 4").stdout
    assert "unknown label" in shown and "unknown label" in Path("run/report.html").read_text()
    assert json.loads(cli("resume run --json").stdout)["requests"] == 0
