"""Options from the environment."""

import json
from pathlib import Path

import pytest
from typer.main import get_command

import uncttp
from tests.helpers import ROOT, pairs, save, stored
from uncttp.cli import COMMANDS, app, bench


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(40))


@pytest.mark.parametrize(
    "command",
    [
        "probe data.csv",
        "run data.csv --out run --methods random",
        "demo --model openai:m",
        "bench",
        f"predict {ROOT}/tests/runs/format-1/run data.csv",
    ],
)
def test_a_dry_run_from_the_environment_sends_nothing(provider, cli, monkeypatch, command):
    monkeypatch.setenv("UNCTTP_DRY_RUN", "1")
    monkeypatch.setenv("UNCTTP_MODEL", "openai:m")
    monkeypatch.setenv("UNCTTP_METHODS", "random")
    assert "othing was sent" in cli(command).stdout and provider.counts.calls == 0


def test_python_obeys_the_environment_unless_a_keyword_is_given(provider, probe, monkeypatch):
    for name, value in {"MAX_COST": "0", "PRICE": "1,1", "DRY_RUN": "yes"}.items():
        monkeypatch.setenv(f"UNCTTP_{name}", value)
    assert probe("data.csv").summary.get("dry_run")
    with pytest.raises(uncttp.Stopped):
        probe("data.csv", dry_run=False)
    assert provider.counts.calls == 0
    monkeypatch.setenv("UNCTTP_RPM", "fast")
    with pytest.raises(uncttp.InputError, match="UNCTTP_RPM: Expected a number"):
        probe("data.csv")


def test_every_flag_is_read_from_the_environment():
    declared = {one.name: one.options for some in COMMANDS.values() for one in some} | {"bench": bench.OPTIONS}
    commands = get_command(app).commands
    for name, command in (commands | commands["cache"].commands).items():
        for flag in (param for param in command.params if param.opts[0].startswith("--")):
            variable = "UNCTTP_" + flag.opts[0][2:].replace("-", "_").upper()
            assert flag.envvar == variable or flag.name in declared[name]


def test_the_model_in_the_environment_never_turns_an_evaluation_into_a_transfer(provider, cli, monkeypatch):
    given = {"MODEL": "openai:other", "OUT": "run", "JSON": "1", "VALIDATION": "data.csv", "TEST": "test.csv"}
    save("test.csv", pairs(4, "new"))
    for name, value in given.items():
        monkeypatch.setenv(f"UNCTTP_{name}", value)
    assert json.loads(cli("probe data.csv --model openai:m").stdout)["complete"]
    cli("evaluate run --methods zero-shot --seeds 1")
    assert stored("run/results.json")["model"] == "openai:m" and not list(Path("run").glob("results-*"))


def test_a_switch_shows_no_type_in_the_help(cli):
    for words in ("", "run", "cache", "cache prune"):
        assert "bool" not in cli(f"{words} --help").stdout.lower()
