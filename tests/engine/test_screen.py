"""No label without an answer: notices, refusals, cut prompts, and another model behind the same name."""

import itertools
import json
import random
import time
import zlib
from contextlib import suppress

import pytest

import uncttp
from tests import tickets
from tests.helpers import lines, pairs, save
from uncttp.bench.provider import chat

NEW = tickets.coded(60, seed=1)
TEXTS, LABELS = ([*column] for column in zip(*NEW, strict=True))


class Server:
    """It knows every ticket, unless it is given something else to say."""

    def __init__(self):
        self.says = lambda prompt: None

    def __call__(self, prompt, draw):
        return self.says(prompt) or (tickets.knows(prompt, draw) if "Text:" in prompt else "Blue.")


@pytest.fixture
def server(serve):
    made = Server()
    made.provider = serve(made)
    return made


@pytest.fixture
def rename(monkeypatch):
    """From then on, the server gives its model this name."""
    complete = chat.complete
    return lambda name: monkeypatch.setattr(
        chat, "complete", lambda body, *more: complete(body | {"model": name}, *more)
    )


def fit(method, **options):
    return uncttp.fit(tickets.coded(200), out="fit", model="openai:m", methods=method, **options)


@pytest.mark.parametrize("method", ["cascade", "stacked", "calibrated", "zero-shot"])
def test_a_notice_for_every_text_stops_and_is_not_kept(server, method):
    fit(method)
    numbers, before = itertools.count(), server.provider.counts.calls
    server.says = lambda _: f"Your account has been suspended (req_{next(numbers)})."
    with pytest.raises(uncttp.Stopped, match="account has been suspended") as stop:
        uncttp.predict("fit", TEXTS, concurrency=2)
    assert server.provider.counts.calls - before < 25
    assert {(row["label"], row["review"]) for row in stop.value.result} == {(None, True)}
    with pytest.raises(uncttp.Stopped, match="notice"):
        uncttp.Classifier.load("fit").predict(TEXTS[:1])
    server.says = lambda _: None
    assert [row["label"] for row in uncttp.predict("fit", TEXTS)] == LABELS


@pytest.mark.parametrize("batch", [False, True])
def test_a_notice_that_begins_midway_leaves_no_row_of_a_probe(server, probe, batch):
    calls = itertools.count()
    server.says = lambda _: "Please top up your balance." if next(calls) > 50 else None
    with pytest.raises(uncttp.Stopped, match="top up"):
        probe(NEW, out="run", batch=batch, samples=0)
    assert not any(row["failed"] for row in lines("run/probes.jsonl"))
    server.says = lambda _: None
    assert uncttp.resume("run").summary.items() >= {"failed": 0, "complete": True}.items()


def test_a_notice_that_comes_now_and_then_is_asked_past(serve, probe):
    provider = serve(tickets.knows, fault_rate=0.1, faults=("notice",))
    assert probe(NEW, concurrency=1).summary["groups"]["certain_right"] == 60 and provider.counts.faults > 10
    assert probe(NEW, out="again").summary["requests"] == 0


@pytest.mark.parametrize("method", ["stacked", "calibrated"])
def test_a_text_that_the_model_refuses_gets_no_label_and_is_asked_again_another_day(server, monkeypatch, method):
    fit(method)
    refused = set(TEXTS[30:])
    server.says = lambda prompt: "I cannot help with that." if tickets.asked_about(prompt) in refused else None
    done = uncttp.predict("fit", TEXTS)
    assert [row["label"] for row in done] == [*LABELS[:30], *[None] * 30]
    assert all(row["review"] == (row["label"] is None or row["novelty"] > 0.965) for row in done)
    assert done.summary["failed"] == 30 and done.summary["requests"] <= 60 + 10
    assert uncttp.predict("fit", TEXTS).summary["requests"] == 0
    tomorrow, server.says = time.time() + 25 * 3600, lambda _: None
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert [row["label"] for row in uncttp.predict("fit", TEXTS)] == LABELS


def test_refusals_count_against_a_head_on_the_models_answers(server):
    server.says = lambda prompt: "I cannot help." if "Text:" in prompt and not zlib.crc32(prompt.encode()) % 4 else None
    result = next(method for method in fit("calibrated") if method["method"] == "calibrated")
    assert result["failed"] > 3 and result["mean"] == 1 - result["failed"] / result["texts"]


def test_a_prompt_that_the_server_cut_is_rejected_until_its_context_is_raised(server, cli):
    long = [(" ".join(f"w{row}x{n}" for n in range(700)), label) for row, label in enumerate(LABELS[:6])]
    server.says = lambda prompt: next((label for text, label in long if text in prompt), None)
    save("test.csv", long + NEW)
    save("train.csv", tickets.coded(40))
    cli("probe train.csv --model openai:m --out run")
    server.provider.behaviour.truncates_at = 512
    evaluate = "evaluate run --validation train.csv --test test.csv --methods zero-shot --seeds 1 --json"
    fitting = "fit train.csv --test test.csv --out fit --model openai:m --methods zero-shot --json --cache other"

    def scores():
        results = (json.loads(cli(line).stdout)["methods"][-1] for line in (evaluate, fitting))
        return [(result["rejected"], result["mean"]) for result in results]

    assert scores() == [(6, 1), (6, 1)]
    cut, whole = uncttp.predict("fit", [long[0][0], TEXTS[0]])
    assert "cut by the server" in cut["rejected"] and (cut["label"], whole["label"]) == (None, LABELS[0])
    server.provider.behaviour.truncates_at = None
    assert scores() == [(0, 1), (0, 1)]
    assert [row["label"] for row in uncttp.predict("fit", [text for text, _ in long])] == LABELS[:6]


@pytest.mark.parametrize("cache", ["cache", "another machine's"])
def test_another_model_behind_the_name_ends_the_promise(server, rename, cli, cache):
    rename("m-2026-01")
    assert fit("calibrated", max_error=0.1).summary["promise"]["threshold"] is not None
    rename("m-2026-09")
    shown = cli(f'predict fit {save("new.csv", NEW)} --out p.jsonl --cache "{cache}"')
    assert "now answers as m-2026-09" in shown.stderr and "confidence, at most" not in shown.stdout
    assert {(row["confidence"], row["review"]) for row in lines("p.jsonl")} == {(None, True)}
    assert uncttp.Classifier.load("fit", cache=cache).assess(TEXTS[:1])[0]["review"]
    rename("m-2026-01")
    again = uncttp.predict("fit", TEXTS, cache=cache)
    assert again.summary["requests"] == 60 and not any(row["review"] for row in again)


@pytest.mark.parametrize("model_id", [None, "mine"])
def test_the_replies_of_two_models_are_not_mixed_in_a_run(provider, rename, probe, model_id):
    rename("m-2026-01")
    probe(pairs(10), out="first", model_id=model_id)
    rename("m-2026-09")
    with pytest.raises(uncttp.Stopped, match="model_id='m-2026-09'") as stop:
        probe(pairs(30), out="second", model_id=model_id)
    assert stop.value.result.summary["errors"] == 20
    assert probe(pairs(30), out="third", model_id="m-2026-09").summary["cached"] == 0


def test_a_prompt_that_is_only_a_little_past_the_context_is_seen_to_be_cut(serve, probe):
    serve(truncates_at=512)
    texts = [("Quite a long review, this. " * times, "good") for times in (50, 85)]
    assert [bool(row["rejected"]) for row in probe([*texts, *pairs(2)])] == [False, True, False, False]


def test_a_notice_that_begins_with_a_label_is_no_answer(server):
    fit("zero-shot")
    server.says = lambda _: "Billing. Your account has been suspended."
    with pytest.raises(uncttp.Stopped, match="notice") as stop:
        uncttp.predict("fit", TEXTS)
    assert not any(row["label"] for row in stop.value.result)
    server.says = lambda prompt: "Text:" in prompt and f"{tickets.knows(prompt, None)}. That is what it is about."
    assert [row["label"] for row in uncttp.predict("fit", TEXTS)] == LABELS


def test_a_notice_that_quotes_the_prompt_is_no_answer(server):
    calls = itertools.count()
    server.says = lambda prompt: next(calls) > 100 and f"No credit for: {prompt[-25:]}"
    with pytest.raises(uncttp.Stopped, match="No credit"):
        fit("zero-shot")


@pytest.mark.parametrize("seed", range(8))
def test_notices_for_most_calls_end_in_no_row_and_in_no_cache(server, probe, seed):
    chance = random.Random(seed)
    server.says = lambda _: chance.random() < 0.6 and "Your account has been suspended."
    with suppress(uncttp.Stopped):
        probe(NEW, out="run", samples=0, concurrency=1)
    server.says = lambda _: None
    assert uncttp.resume("run").summary["groups"]["certain_right"] == 60
