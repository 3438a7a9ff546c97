"""What is sent with each call: the schema, sampling parameters, and the user's own fields and headers."""

from pathlib import Path

import openai
import pytest

import uncttp
from tests.helpers import LABELS, pairs, save, stored
from uncttp.engine.providers.openai.dialect import Dialect
from uncttp.engine.request import Decoding, Job, Message, Request

PROBE = "probe data.csv --model openai:m --out run"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(20))


def test_choice_holds_every_answer_to_the_labels(serve, probe):
    provider = serve(lambda *_: "Well, it depends.")
    result = probe(pairs(5), answers="choice")
    assert result.summary["failed"] == 0 and result.summary["sampling_expected"]
    assert {row["replies"]["no_label"] for row in result} <= set(LABELS)
    assert all(seen.body["response_format"]["json_schema"]["strict"] for seen in provider.seen)


@pytest.mark.parametrize("options", [{"answers": "choice"}, {"logprobs": True}])
@pytest.mark.parametrize(
    "thinking", [{}, {"reasoning_tokens": 3}, {"reasoning_tokens": 3, "thinking": ("<think>", "</think>")}]
)
def test_probabilities_are_those_at_the_answer_also_for_labels_that_begin_alike(serve, probe, options, thinking):
    serve(lambda *_: "card lost", **thinking)
    labels = ("card lost", "card stolen", "refund")
    row = next(iter(probe(pairs(3, labels=labels), temperature=1, **options)))
    stays = 0.817574  # at each of two forks: the softmax of -0.2 and -1.7
    expected = [stays**2, stays * (1 - stays), 1 - stays]
    assert [row["probabilities"][label] for label in labels] == pytest.approx(expected, abs=1e-5)


def test_the_longest_label_fits_in_the_schemas_cap(serve, probe):
    labels = ("short", " ".join(["very"] * 39))
    serve(lambda *_: labels[1])
    assert next(iter(probe(pairs(2, labels=labels), answers="choice")))["answers"]["no_label"] == labels[1]


@pytest.mark.parametrize("batch", ["", "--batch"])
@pytest.mark.parametrize(
    ("behaviour", "said"), [({"refuses": ("response_format",)}, "refuses"), ({"schema": "ignore"}, "ignores")]
)
def test_a_server_that_does_not_keep_to_the_schema_is_named(serve, cli, behaviour, said, batch):
    provider = serve(**behaviour)
    stop = cli(f"{PROBE} --answers choice {batch}", 2 if said == "refuses" else 3)
    assert f"{said} the JSON schema" in stop.stderr and provider.counts.calls <= 3
    cli(f"{PROBE} --answers free")


def test_fewer_top_logprobs_are_asked_for_where_that_is_the_limit(serve, probe):
    provider = serve(top_logprobs=5)
    assert all(row["probabilities"] for row in probe(pairs(5), logprobs=True))
    assert [seen.body["top_logprobs"] for seen in provider.seen if "logprobs" in seen.body] == [20, *[5] * 5]


def test_a_403_for_logprobs_is_not_blamed_on_the_key(serve, cli):
    serve(forbids=("logprobs",))
    said = cli(f"{PROBE} --logprobs").stderr
    assert "not allowed to request logprobs" in said and "key" not in said


def test_samples_are_untrimmed(serve, probe):
    serve(trims=True)
    assert probe(pairs(40)).summary["sampling_groups"]["uncertain"] > 20


@pytest.mark.parametrize("how", ["refuses", "dislikes"])
def test_sampling_fields_that_a_server_does_not_know_are_left_out(serve, probe, how):
    provider = serve(**{how: ("top_k", "min_p")})
    assert probe(pairs(30)).summary.items() >= {"rejected": 0, "errors": 0}.items()
    assert {"top_p", "seed", "n"} <= [seen.body for seen in provider.seen if seen.body["temperature"]][-1].keys()


def test_extra_fields_are_sent_and_are_part_of_the_cache_key(provider, probe):
    probe(pairs(2))
    off = {"chat_template_kwargs": {"enable_thinking": False}, "user": "x"}
    assert probe(pairs(2), extra_body=off, model_id=None).summary["requests"] == 8
    assert provider.seen[-1].body.items() >= off.items()
    reordered = '{"user": "x",  "chat_template_kwargs": {"enable_thinking": false}}'
    assert probe(pairs(2), extra_body=reordered, out="other").summary["requests"] == 0
    assert probe(pairs(2), extra_body="{}", out="plain").summary["requests"] == 0
    with pytest.raises(uncttp.InputError, match="another model"):
        uncttp.resume("other", extra_body={"user": "y"})


def test_a_null_removes_a_field(night):
    night.serve(dies_on="seed")
    with pytest.raises(uncttp.Stopped):
        night.probe(pairs(5))
    night.serve(dies_on="seed")
    assert night.probe(pairs(5), extra_body={"seed": None}).summary["complete"]


def test_predictions_are_made_with_the_extra_fields_of_their_examples(provider, cli):
    save("data.csv", pairs(60))
    cli("""run data.csv --model openai:m --out run --methods random --extra-body '{"think": false}'""")
    cli(f"predict run/examples.json {save('new.csv', pairs(2, 'new'))}")
    assert "new number" in str(provider.seen[-1].body) and provider.seen[-1].body["think"] is False


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--extra-body '{seed: 1}'", "takes a JSON object"),
        ("--extra-body '[1]'", "takes a JSON object"),
        ("""--extra-body '{"stream": true}'""", "cannot set `stream`"),
        ("--header secret", "takes 'Name: value'"),
        ("--header 'A: secret\r\nB: c'", "takes 'Name: value'"),
        ("--header 'Content-Length: 1'", "cannot set content-length"),
    ],
)
def test_bad_fields_and_headers_are_refused_before_any_call(provider, cli, flags, said):
    refused = cli(f"{PROBE} {flags}", 2).stderr
    assert said in refused and "secret" not in refused and not provider.counts.calls


def test_a_header_is_sent_and_never_stored_or_shown(serve, cli):
    provider = serve(key="gateway-secret")
    shown = cli(f"{PROBE} --header 'authorization: Bearer gateway-secret' --header 'X-Team: a b'").output
    assert provider.seen[-1].headers["x-team"] == "a b" and "secret" not in shown
    assert not any(b"secret" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


def test_a_users_client_sends_fields_and_headers_too(provider, probe):
    client = openai.AsyncOpenAI(base_url=provider.url, api_key="key")
    probe(pairs(2), client=client, extra_body={"think": False}, header=["X-Team: a"], answers="choice")
    assert all(seen.body["think"] is False and seen.headers["x-team"] == "a" for seen in provider.seen)


def test_a_model_that_refuses_temperature_0_is_probed_if_the_user_says_so(serve, cli):
    serve(refuses=("temperature",))
    advice = """--extra-body '{"temperature": null}'"""
    assert advice in cli(PROBE, 2).stderr
    assert "Of 50 greedy prompts asked twice" in cli(f"{PROBE} {advice}").stdout
    assert stored("run/summary.json")["repeat_flip_rate"] > 0.2


@pytest.mark.parametrize("model", ["claude-opus-4-7", "anthropic/claude-sonnet-5", "us.anthropic.claude-opus-4.8-v1"])
def test_a_claude_that_takes_no_temperature_is_sent_none(serve, cli, model):
    provider = serve(refuses=("temperature", "top_p", "top_k"))
    shown = cli(f"probe data.csv --model openai:{model} --out run")
    assert "takes no temperature" in shown.stderr and "Of 50 greedy prompts asked twice" in shown.stdout
    assert provider.counts.calls == provider.counts.answered


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "claude-sonnet-4-20250514", "claude-3-7-sonnet-latest"])
def test_an_earlier_claude_is_sent_a_temperature_and_no_top_p(serve, probe, model):
    provider = serve(refuses=("top_p",))
    probe(pairs(2), model=f"openai:{model}")
    assert [seen.body["temperature"] for seen in provider.seen].count(0) == 6 and provider.counts.calls == 8


def test_a_label_with_a_quote_is_not_put_in_a_strict_schema(serve, probe):
    provider, labels = serve(lambda *_: '5" nail'), ('5" nail', "screw")
    result = probe(pairs(4, labels=labels), answers="choice")
    assert {row["answers"]["no_label"] for row in result} == {'5" nail'}
    assert not any(seen.body["response_format"]["json_schema"]["strict"] for seen in provider.seen)


def test_a_word_that_a_refusal_quotes_from_the_text_is_not_taken_for_a_field():
    request = Request((Message("user", "Keep the seed at room temperature."),), Decoding(16, 0.7, seed=1))
    assert not {"seed", "temperature"} & {
        *Dialect("m", "max_tokens").doubtful(Dialect("m", "c").body(Job(request, [b""])))
    }


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("key", ["a-very-long-gateway-secret", "abc123def456"])
def test_a_key_that_a_reply_quotes_is_not_stored(serve, probe, key, batch):
    serve(lambda prompt, _: f"The token {key} has no credit." if "Text:" in prompt else "Blue.")
    row = next(iter(probe(pairs(2), max_tokens=50, header={"X-Token": key}, batch=batch)))
    assert row["replies"]["no_label"] == "The token [key] has no credit."
