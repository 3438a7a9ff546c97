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
