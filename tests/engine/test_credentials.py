"""A key that is typed where a name or an address belongs."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.helpers import pairs, save, stored
from uncttp.cli import app

KEY = "sk-Secret0123456789"
PROBE = "probe data.csv --model openai:m --out run"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(4))


def anywhere(secret):
    return any(secret.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "flags",
    [
        "--api-key-env {key}",
        "--api-key-env gsk_Secret0123456789",
        "--base-url {url}?{key}",
        "--base-url {url}?api-version={key}",
        "--base-url {url}#{key}",
        "--base-url {url}/{key}",
        "--base-url {url}/{key} --batch",
        "--base-url {url}/Secret0123456789abc/v1",
        "--base-url {url}/my-Secret-word/v1",
    ],
)
def test_it_reaches_no_file_and_no_message(provider, monkeypatch, flags):
    monkeypatch.setenv("GATEWAY_TOKEN", "my-Secret-word")
    result = CliRunner().invoke(app, f"{PROBE} {flags.format(key=KEY, url=provider.url)}".split())
    assert result.exit_code in (2, 3) and "Secret" not in result.output and not anywhere("Secret")


def test_a_gateway_that_wants_its_key_in_the_path_works_and_resumes(provider, cli, monkeypatch):
    url = provider.url.replace("/v1", f"/openai/deployments/{KEY}")
    cli(f"{PROBE} --base-url {url} --limit 3 --out earlier")
    cli(f"{PROBE} --base-url {url} --price 1,1 --max-cost 0", 3)
    assert "Give the whole --base-url again" in cli("resume run --cache empty", 2).stderr
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert json.loads(cli("resume run --json").stdout)["requests"] == 4
    cli(f"{PROBE} --base-url {url}")
    assert not anywhere("Secret")


def test_an_accounts_id_in_the_path_is_stored(provider, cli):
    url = provider.url.replace("/v1", f"/openai/deployments/{'0a1b' * 8}")
    cli(f"{PROBE} --base-url {url}")
    assert stored("run/run.json")["model"]["base_url"] == [url]


@pytest.mark.parametrize("key", ["AIzaSyD-abc_defGH-ijk_lmnOP-qrs", "hf_aBcdEfghIjklmnoPqrstuvwxyzABC"])
def test_keys_with_dashes_or_with_no_digit_are_hidden(provider, cli, key):
    CliRunner().invoke(app, f"{PROBE} --base-url {provider.url}/{key}".split())
    assert Path("run/run.json").exists() and not anywhere(key)


def test_a_deployments_name_is_stored_however_random_it_looks(provider, cli):
    url = provider.url.replace("/v1", "/openai/deployments/gpt4o20240806eastus?api-version=2024-12-01-preview")
    cli(f"{PROBE} --base-url {url} --price 1,1 --max-cost 0", 3)
    cli("resume run")
    assert stored("run/run.json")["model"]["base_url"] == [url]


def test_models_that_differ_only_in_a_hidden_part_are_told_apart(provider, cli):
    first, second = (provider.url.replace("/v1", f"/openai/deployments/{KEY}{end}") for end in "ab")
    cli(f"{PROBE} --base-url {first}")
    assert "different run" in cli(f"{PROBE} --base-url {second}", 2).stderr
    for url in (first, second):
        cli(f"evaluate run --validation data.csv --test data.csv --methods random --model openai:y --base-url {url}")
    assert len(list(Path("run").glob("results-*.json"))) == 2 and not anywhere("Secret")
