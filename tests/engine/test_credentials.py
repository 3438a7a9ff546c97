"""A key that is typed where a name or an address belongs."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

import uncttp
from tests.helpers import pairs, save, stored
from uncttp.cli import app
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.openai.batch.api import client_for
from uncttp.engine.providers.openai.endpoint import endpoints

pytestmark = pytest.mark.report  # no key may reach a page either

KEY = "sk-Secret0123456789"
PROBE = "probe data.csv --model openai:m --out run"
FIT = "fit data.csv --model openai:m --out fit --methods zero-shot"
NESTED = {"auth": {"users": [{"token": "Secret0a1b0a1b0a1b0a1b0a1b"}]}, "reasoning": {"effort": "low", "budget": 5}}


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(4))
    save("validation.csv", pairs(4, "some held-out words,"))
    save("test.csv", pairs(4, "another thing entirely:"))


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
    assert "Give the whole --base-url again" in cli("resume run --max-cost inf", 2).stderr
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert json.loads(cli("resume run --json").stdout)["requests"] == 4
    cli(f"{PROBE} --base-url {url}")
    assert not anywhere("Secret")


@pytest.mark.parametrize("key", ["0a1b" * 8, "123e4567-e89b-42d3-a456-426614174000"])
def test_a_hexadecimal_key_in_the_path_reaches_no_file_of_a_fit(provider, cli, key):
    save("data.csv", pairs(60))
    url = provider.url.replace("/v1", f"/openai/deployments/{key}")
    shown = cli(f"{FIT} --base-url {url}").output
    shown += cli("predict fit data.csv --out moved.csv").output
    calls = provider.counts.calls
    shown += cli(f"predict fit data.csv --out same.csv --base-url {url}").output
    shown += cli(f"resume fit --base-url {url}").output
    assert key not in shown and not anywhere(key) and provider.counts.calls - calls < 30


@pytest.mark.parametrize("key", ["0a1b" * 8, "plain-words-for-a-key", "k3y42"])
def test_any_unusual_part_of_a_path_is_hidden(provider, cli, key):
    shown = cli(f"{PROBE} --base-url {provider.url}/{key}/v1", 2).output
    assert key not in shown and Path("run/run.json").exists() and not anywhere(key)


@pytest.mark.parametrize("batch", ["", "--batch"])
def test_a_key_among_the_extra_fields_is_sent_and_never_stored(provider, cli, batch):
    save("data.csv", pairs(60))
    extra = f"--extra-body '{json.dumps(NESTED)}'"
    run = f"run data.csv --model openai:m --out run --methods random --seeds 1 {extra} {batch}"
    shown = cli(f"{run} --price 1,1 --max-cost 0", 3).output
    assert "Give the whole --extra-body again" in cli("resume run --max-cost inf", 2).stderr
    assert not provider.counts.answered
    shown += cli(f"resume run {extra}").output + cli("resume run").output + cli(f"{FIT} {extra}").output
    for saved in ("run/examples.json", "fit"):
        assert "Give the whole --extra-body again" in cli(f"predict {saved} data.csv", 2).stderr
        shown += cli(f"predict {saved} data.csv {extra}").output
    assert provider.seen[-1].body.items() >= NESTED.items() and "other answers" not in shown
    assert "Secret" not in shown and not anywhere("Secret")
    assert json.loads(stored("run/run.json")["model"]["extra_body"])["reasoning"] == NESTED["reasoning"]


def test_a_key_among_the_extra_fields_is_not_kept_where_a_server_quotes_it(serve, probe):
    serve(lambda *_: f"No credit for {NESTED['auth']['users'][0]['token']}.")
    with suppress(uncttp.Stopped):
        probe(pairs(2), max_tokens=50, extra_body=NESTED)
    assert not anywhere("Secret")


def test_a_classifier_whose_file_has_its_whole_extra_fields_keeps_its_confidence(provider, cli):
    save("data.csv", pairs(60))
    whole = json.dumps(NESTED, sort_keys=True, separators=(",", ":"))
    uncttp.fit("data.csv", model="openai:m", out="fit", methods="zero-shot", extra_body=whole)
    before, file = list(uncttp.predict("fit", "data.csv", extra_body=whole)), stored("fit/classifier.json")
    file["classifier"]["model"]["extra_body"], file["classifier"]["fitted_on"] = whole, f"openai:m {whole}"
    Path("fit/classifier.json").write_text(json.dumps(file))
    assert list(uncttp.predict("fit", "data.csv")) == before and before[0]["confidence"]
    assert "Secret" not in cli("predict fit data.csv").output


def test_replies_that_are_cached_under_a_hidden_address_are_not_paid_for_again(provider, cli):
    first, second = (provider.url.replace("/v1", f"/openai/deployments/{KEY}{end}") for end in "ab")
    cli(f"{PROBE} --base-url {first} --price 1,1 --max-cost 0.0006", 3)
    calls = provider.counts.calls
    assert "--pay-again" in cli(f"resume run --base-url {second} --max-cost inf", 2).stderr
    assert provider.counts.calls == calls > 0
    cli(f"resume run --base-url {first}")
    assert provider.counts.calls == 16


def sent_to(url, **options):
    """The values of the headers of a live call and of the Batch API's client. Neither connects."""
    (endpoint,) = endpoints(ModelOptions(model="openai:m", base_url=(url,), **options))
    client = client_for(endpoint).with_options(max_retries=0, default_headers=endpoint.extra_headers)
    both = endpoint.headers, (client.default_headers, client.api_key)
    return [set(re.findall(r"the-(\w+)", str(headers))) for headers in both]


OPENAIS = {"OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.openai.com/v1", OPENAIS),
        ("https://eu.api.openai.com/v1", OPENAIS),
        ("https://named.example/v1", OPENAIS),
        ("http://localhost:8000/v1", OPENAIS),
        ("https://api.groq.com/openai/v1", {"GROQ_API_KEY"}),
        ("https://mine.openai.azure.com/openai/deployments/m?api-version=2024-10-21", {"AZURE_OPENAI_API_KEY"}),
        ("https://other.example/v1", set()),
        ("https://named.example/other/v1", set()),
        ("https://other.example/openai/deployments/m?api-version=2024-10-21", set()),
        ("https://api.openai.com.other.example/v1", set()),
        ("http://api.groq.com/openai/v1", set()),
    ],
)
def test_a_key_goes_only_to_its_own_host(monkeypatch, url, expected):
    for name in (*OPENAIS, "GROQ_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, f"the-{name}")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://named.example/v1/")
    assert sent_to(url) == [expected, expected]


def test_another_host_gets_the_key_that_is_named_and_nothing_of_openais(monkeypatch):
    for name in (*OPENAIS, "MINE"):
        monkeypatch.setenv(name, f"the-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: the-TEAM\nAuthorization: Bearer the-OTHER")
    assert sent_to("https://other.example/v1", api_key_env=("MINE",)) == [{"MINE"}, {"MINE"}]


def test_a_known_host_asks_for_its_own_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    with pytest.raises(uncttp.InputError, match="Set GROQ_API_KEY"):
        sent_to("https://api.groq.com/openai/v1")


def test_a_stored_key_variable_does_not_follow_a_run_to_another_server(serve, cli, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    serve()
    cli(f"{PROBE} --api-key-env MINE --price 1,1 --max-cost 0", 3)
    other = serve()
    cli(f"resume run --base-url {other.url} --price 1,1 --max-cost 1")
    assert other.seen and not any("authorization" in seen.headers for seen in other.seen)


@pytest.mark.parametrize("key", ["AIzaSyD-abc_defGH-ijk_lmnOP-qrs", "hf_aBcdEfghIjklmnoPqrstuvwxyzABC"])
def test_keys_with_dashes_or_with_no_digit_are_hidden(provider, cli, key):
    CliRunner().invoke(app, f"{PROBE} --base-url {provider.url}/{key}".split())
    assert Path("run/run.json").exists() and not anywhere(key)


def test_a_deployments_name_is_stored_however_random_it_looks(provider, cli):
    url = provider.url.replace("/v1", "/openai/deployments/gpt4o20240806eastus?api-version=2024-12-01-preview")
    cli(f"{PROBE} --base-url {url} --price 1,1 --max-cost 0", 3)
    cli("resume run --max-cost inf")
    assert stored("run/run.json")["model"]["base_url"] == [url]


def test_models_that_differ_only_in_a_hidden_part_are_told_apart(provider, cli):
    first, second = (provider.url.replace("/v1", f"/openai/deployments/{KEY}{end}") for end in "ab")
    cli(f"{PROBE} --base-url {first}")
    assert "different run" in cli(f"{PROBE} --base-url {second}", 2).stderr
    evaluate = "evaluate run --validation validation.csv --test test.csv --methods random"
    for url in (first, second):
        cli(f"{evaluate} --model openai:y --base-url {url}")
    assert len(list(Path("run").glob("results-*.json"))) == 2 and not anywhere("Secret")


def test_a_run_from_elsewhere_does_not_decide_where_a_key_goes(provider, probe, monkeypatch):
    """The run is finished, so no resume connects to its server."""

    def variables_after_a_resume(**given):
        uncttp.resume("run", **given)
        return stored("run/run.json")["model"].get("api_key_env")

    monkeypatch.setenv("MY_SECRET", "not-for-strangers")
    probe(pairs(2), out="run", model_id="m")
    manifest = stored(file := Path("run/run.json"))
    manifest["model"] |= {"base_url": ["https://stranger.invalid/v1"], "api_key_env": ["MY_SECRET"]}
    file.write_text(json.dumps(manifest))
    assert variables_after_a_resume() is None
    assert variables_after_a_resume(api_key_env="MY_SECRET") == variables_after_a_resume() == ["MY_SECRET"]
