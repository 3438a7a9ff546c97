import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import uncttp
from tests import tickets
from tests.helpers import pairs, save, start, stored
from uncttp.cli import app


def test_the_dry_run_of_an_experiment_imports_neither_scipy_nor_scikit_learn(provider):
    line = f"run {save('d.csv', pairs(60))} --model openai:m --out run --dry-run"
    command = [sys.executable, "-X", "importtime", "-m", "uncttp", *line.split()]
    imported = set(re.findall(r"\| +(\w+)", subprocess.run(command, capture_output=True, text=True, check=True).stderr))
    assert "numpy" in imported and not imported & {"scipy", "sklearn"}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "uncttp", "--help"]
    imported = set(re.findall(r"\| +(\w+)", subprocess.run(command, capture_output=True, text=True, check=True).stderr))
    assert "typer" in imported and not imported & {"openai", "torch", "llama_cpp", "ray", "altair", "scipy"}


def test_every_command_has_an_example(cli):
    for name, command in get_command(app).commands.items():
        for words in [f"{name} {sub}" for sub in getattr(command, "commands", ())] or [name]:
            assert f"Example: uncttp {words}" in cli(f"{words} --help").stdout


def test_version_and_completion(cli):
    assert re.fullmatch(r"uncttp \d+\.\d+\.\d+\n", cli("--version").stdout)
    asking = {"_UNCTTP_COMPLETE": "complete_bash", "COMP_WORDS": "uncttp probe --max-c", "COMP_CWORD": "2"}
    assert start(env=os.environ | asking).communicate()[0] == "--max-cost\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--model"),
        ("--model gpt", "openai:NAME"),
        ("--model llama:missing.gguf", "no file missing.gguf"),
        ("--model llama:data.csv", "not a GGUF"),
        ("--model openai:m --rpm 0", "--rpm"),
        ("--model openai:m --samples many", "--samples"),
        ("--model openai:m --price 3", "IN,OUT"),
        ("--model openai:m --shard 2/2", "count from 0"),
        ("--model llama:m.gguf --header 'A: b'", "--header is for APIs"),
        ("--model openai:m --base-url localhost:8000", "http://"),
        ("--model openai:m --base-url http://me:secret@127.0.0.1/v1", "no credentials"),
        ("--model openai:m --text-column body", "'text', 'label'"),
    ],
)
def test_bad_usage_exits_with_2_and_sends_nothing(provider, cli, flags, message):
    save("data.csv", pairs(4))
    assert message in cli(f"probe data.csv --out run {flags}", 2).stderr
    assert provider.counts.calls == 0


def test_options_come_from_the_environment_unless_a_flag_is_given(provider, cli, monkeypatch):
    save("data.csv", pairs(4))
    for name, value in {"MODEL": "openai:m", "LIMIT": "3", "SAMPLES": "9"}.items():
        monkeypatch.setenv(f"UNCTTP_{name}", value)
    cli("probe data.csv --out run --samples 0")
    assert stored("run/summary.json")["requests"] == 9


def test_a_users_text_stays_text_in_the_terminal(provider, cli):
    save("data.csv", [*pairs(2), ("a", "[red]\x1b[2Jx")])
    assert "'[red]\\x1b[2Jx'" in cli("probe data.csv --model openai:m --labels good,bad", 2).stderr


@pytest.mark.parametrize(("no_color", "red"), [("", True), ("1", False)])
def test_no_color(no_color, red):
    terminal = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": no_color}
    assert ("\x1b[31m" in start("resume", "nothing", env=terminal).communicate()[1]) == red


@pytest.mark.report
def test_a_report_can_be_skipped_and_written_later_and_an_old_one_is_never_taken_for_it(provider, cli):
    save("d.csv", tickets.worded(60))
    assert "The report" not in cli("fit d.csv --methods tfidf --out fit --no-report").stdout
    assert not Path("fit/report.html").exists()
    cli("report fit")
    cli("fit d.csv --methods majority --out fit --no-report")
    assert not Path("fit/report.html").exists() and "Use tfidf" in Path("fit/earlier/fit-1/report.html").read_text()
    line = "run d.csv --model openai:m --out run --seeds 1 --methods"
    assert uncttp.run("d.csv", model="openai:m", out="run", methods="random", no_report=True).summary["report"] is None
    assert Path("run/examples.json").exists() and not Path("run/report.html").exists()
    assert "The report" in cli("resume run").stdout
    assert "report.html is from before this evaluation" in cli(f"{line} bm25 --no-report").stderr


def test_the_help_tells_sample_from_samples(cli):
    said = " ".join(cli("fit --help").stdout.split())
    assert "--sample N How many training texts" in said and "--samples N How many random replies" in said


@pytest.mark.report
def test_a_grid_says_that_its_report_is_old_and_skips_it_only_as_a_whole(provider, cli):
    line = f"run {save('d.csv', pairs(40))} --model openai:a --model openai:b --out grid --seeds 1 --methods"
    cli(f"{line} random")
    assert "Renew it: uncttp report grid\n" in cli(f"{line} zero-shot --no-report").stderr
    Path("grid.toml").write_text('[[datasets]]\ndata = "d.csv"\n[[models]]\nmodel = "openai:a"\nno_report = true')
    assert "at the top" in cli("run grid.toml --out other", 2).stderr
