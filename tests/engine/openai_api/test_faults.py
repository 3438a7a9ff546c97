import json
import socket
from pathlib import Path

import pytest

import uncttp
from tests.helpers import lines, pairs, save, stored
from uncttp.engine.providers.openai.faults import Kind, classify

PROBE = "probe data.csv --model openai:m --out run"


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(20))


@pytest.mark.parametrize("fault", ["drop", "hang", "500", "overload", "cut", "html", "inside", "empty"])
def test_no_row_is_lost_or_wrong_when_one_call_in_five_fails(night, fault):
    night.serve()
    clean = list(night.probe(pairs(25), model_id="m", cache="clean", out="clean-run"))
    provider = night.serve(fault_rate=0.2, faults=(fault,), latency=0.2)
    assert list(night.probe(pairs(25), model_id="m")) == clean
    assert provider.counts.faults > 10


@pytest.mark.parametrize("kind", ["pace", "ramp"])
def test_a_passing_429_is_waited_out(serve, probe, kind):
    provider = serve(refusal=kind, refusal_span=(5, 9))
    assert probe(pairs(10)).summary["complete"]
    assert provider.counts.calls == 44


@pytest.mark.parametrize(
    ("kind", "reason"), [("daily", "daily cap"), ("gemini_daily", "daily cap"), ("billing", "out of quota")]
)
def test_a_spent_quota_stops_at_once_and_resumes(serve, cli, kind, reason):
    provider = serve(refusal=kind, refusal_span=(30, 10**6))
    assert reason in cli(f"{PROBE} --concurrency 4", 3).stderr
    assert provider.counts.refused <= 4 and not stored("run/summary.json")["complete"]
    assert lines("run/probes.jsonl")[-1]["category"] is None
    provider.behaviour.refusal = None
    cli("resume run")
    assert provider.counts.answered == 80


def test_a_request_too_large_for_the_limit_fails_alone_and_is_asked_again(serve, cli):
    serve(refusal="too_large", refusal_span=(0, 1))
    assert "id 0: too large" in cli(PROBE).stderr
    cli("resume run")
    assert stored("run/summary.json")["rejected"] == 0


@pytest.mark.parametrize(("behaviour", "why"), [({"longest": 600}, "too long"), ({"filtered": "zzz"}, "filtered")])
def test_a_text_that_cannot_be_answered_fails_alone_by_name(serve, cli, behaviour, why):
    serve(**behaviour)
    save("data.csv", [*pairs(3), ("zzz " * 200, "good")])
    assert f"id 3: {why}" in cli(PROBE).stderr
    assert [row["category"] is None for row in lines("run/probes.jsonl")] == [False, False, False, True]
    assert stored("run/summary.json").items() >= {"rejected": 1, "errors": 0, "complete": True}.items()


@pytest.mark.parametrize("field", ["seed", "max_tokens", "logprobs"])
def test_a_refused_parameter_is_adapted_with_one_notice(serve, cli, field):
    provider = serve(refuses=(field,))
    assert cli(f"{PROBE} --logprobs").stderr.count(f"refuses `{field}`") == 1
    assert provider.counts.answered == 80 and provider.counts.calls < 90


def test_a_refused_temperature_stops_the_experiment(serve, cli):
    provider = serve(refuses=("temperature",))
    assert "change the experiment" in cli(PROBE, 2).stderr
    assert provider.counts.calls == 1


def test_a_key_reaches_no_file_and_no_message(serve, cli, monkeypatch):
    provider = serve(key="sk-right-secret")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-secret")
    refused = cli(PROBE, 2).output
    assert "OPENAI_API_KEY" in refused and provider.counts.calls == 1
    monkeypatch.setenv("OPENAI_API_KEY", "sk-right-secret")
    assert "secret" not in refused + cli(PROBE).output
    assert not any(b"secret" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


@pytest.fixture
def dead_url():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"


def test_a_server_that_is_down_ends_in_a_stop_with_rows(probe, dead_url):
    with pytest.raises(uncttp.Stopped, match="server is up") as stop:
        probe(pairs(50), base_url=dead_url, patience=1)
    assert stop.value.result.summary["errors"] == 50


def test_a_pool_shares_the_work_with_a_key_each_and_sets_a_dead_member_aside(serve, probe, dead_url, monkeypatch):
    first, second = serve(key="one", latency=0.01), serve(key="two", latency=0.01)
    monkeypatch.setenv("A", "one")
    monkeypatch.setenv("B", "two")
    summary = probe(pairs(100), base_url=[dead_url, first.url, second.url], api_key_env=["A", "A", "B"]).summary
    assert first.counts.answered + second.counts.answered == 400
    assert min(first.counts.answered, second.counts.answered) > 100 and summary["requests"] < 430


def test_a_member_that_recovers_is_used_again(serve, probe):
    flaky = serve(fault_rate=1, faults=("500",))

    def steady(*_):
        flaky.behaviour.fault_rate = flaky.counts.faults < 3
        return "good"

    probe(pairs(60), base_url=[serve(steady, latency=0.02).url, flaky.url], patience=2, concurrency=2)
    assert flaky.counts.faults >= 3 and flaky.counts.answered > 10


@pytest.mark.parametrize(
    ("status", "headers", "body", "kind", "wait"),
    [
        (429, {"retry-after-ms": "250", "retry-after": "1"}, {}, Kind.PACE, 0.25),
        (429, {}, {"error": {"message": "Please try again in 1m2.5s."}}, Kind.PACE, 62.5),
        (429, {"retry-after": "86400"}, {"error": {"code": "429"}}, Kind.SPENT, None),
        (429, {}, [{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}], Kind.PACE, None),
        (429, {}, {"error": {"code": "project_spend_limit_exceeded"}}, Kind.SPENT, None),
        (429, {}, [{"error": {"code": 429, "details": [{"retryDelay": "37s"}]}}], Kind.PACE, 37),
        (500, {}, {"error": {"message": "1 validation error: ('body', 'seed')"}}, Kind.FIELD, None),
        (402, {}, {"error": {"code": 402}}, Kind.SPENT, None),
        (403, {}, {"error": {"message": "Your input was flagged"}}, Kind.REFUSED, None),
        (400, {}, {"error": {"type": "exceed_context_size_error"}}, Kind.REJECTED, None),
        (400, {}, [{"error": {"message": 'Unknown name "seed"'}}], Kind.FIELD, None),
        (503, {}, {"error": {"code": 503, "message": "Loading model"}}, Kind.TRANSIENT, None),
        (500, {}, {"error": {"message": "Context size has been exceeded."}}, Kind.TRANSIENT, None),
        (400, {}, {"message": "'max_tokens' is too large: 8000. The maximum context length"}, Kind.SETUP, None),
        (400, {}, {"message": "'max_tokens' is too large: 16. The maximum context length"}, Kind.REJECTED, None),
        (500, {"x-should-retry": "false"}, {}, Kind.REFUSED, None),
    ],
)
def test_other_providers_errors_are_understood(status, headers, body, kind, wait):
    fault = classify(status, headers, json.dumps(body).encode(), ["seed", "temperature"])
    assert (fault.kind, fault.wait) == (kind, wait)


def test_a_long_error_is_never_cut_within_a_key():
    body = json.dumps({"message": "word " * 78 + "sk-0123456789abcdef"}).encode()
    assert "sk-" not in str(classify(500, {}, body, []))
