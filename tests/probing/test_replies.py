"""Replies as real models give them: cut off, thinking, refusing, empty, or other each time."""

import json
import re
import shutil
from pathlib import Path

import pytest

import uncttp
from tests.helpers import LABELS, lines, pairs, save, stored
from uncttp.engine.providers.openai.wire import outcome_of
from uncttp.engine.request import Decoding, Job, Reply, Request, Step
from uncttp.probing.parse import LabelReader
from uncttp.probing.probabilities import Chances

PROBE = "probe data.csv --model openai:m --out run"
THINKING = [
    None,
    ("<think>", "</think>"),
    ("", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]


@pytest.fixture(autouse=True)
def _data(_isolated):
    save("data.csv", pairs(20))


def gold(prompt):
    return LABELS[int(re.findall(r"number (\d+)", prompt)[-1]) % 2]


def objecting(prompt, _):
    """A model that never wavers, and says at length when a given label is wrong."""
    if "Text:" not in prompt:  # the check question
        return "Blue."
    given = re.search(r"Given label: (\w+)", prompt)
    if not given or given[1] == gold(prompt):
        return gold(prompt)
    return f'The given label "{given[1]}" is incorrect. The text clearly expresses a view that is {gold(prompt)}.'


def read_from(choice, **decoding):
    body = json.dumps({"choices": [choice]}).encode()
    return outcome_of(200, body, Job(Request((), Decoding(16, **decoding)), [b""]), 16).replies[0]


def test_a_label_that_a_cut_reply_only_mentions_is_no_answer_and_the_cause_is_named(serve, cli):
    serve(objecting)
    shown = cli(PROBE)
    assert {row["answers"]["wrong_label"] for row in lines("run/probes.jsonl")} == {None}
    assert stored("run/summary.json")["cut_off"] == 20 and "20 replies were cut off" in shown.stdout
    assert "20 text(s) are uncertain for that reason alone. 20 were cut off" in shown.stderr
    assert "--answers choice, or a larger --max-tokens" in shown.stderr


def test_replies_that_end_with_no_label_get_other_advice(serve, cli):
    serve(lambda prompt, _: "Hard to say." if "Text:" in prompt else "Blue.")
    assert "--max-tokens" not in (said := cli(PROBE).stderr) and "Read `replies`" in said


def test_a_refusal_gives_no_label():
    for refusal in ("I must decline, to keep this conversation safe.", "Safe. I will not go on."):
        assert LabelReader(("safe", "toxic")).of_reply(read_from({"message": {"refusal": refusal}})) is None


def test_only_the_text_parts_of_a_reply_are_read():
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "good"}]
    assert read_from({"message": {"content": parts}}).text == "good"


def test_the_default_cap_fits_the_longest_label_whatever_the_cache_holds(serve, probe):
    labels = ("late", "late " + " ".join(["again"] * 19))
    serve(lambda prompt, _: labels["number 1" in prompt])
    rows = pairs(4, labels=labels)
    assert [row["answers"]["no_label"] for row in probe(rows, max_tokens=16, out="old")][:2] == ["late", None]
    assert [row["answers"]["no_label"] for row in probe(rows, out="new")][:2] == list(labels)


@pytest.mark.parametrize("thinking", THINKING)
def test_a_model_that_thinks_past_the_cap_is_stopped_early_and_is_read_with_a_larger_one(serve, cli, thinking):
    provider = serve(lambda prompt, _: gold(prompt), reasoning_tokens=100, thinking=thinking)
    assert "--max-tokens" in cli(PROBE, 3).stderr and provider.counts.calls < 32
    cli(f"{PROBE} --max-tokens 200")
    assert stored("run/summary.json")["categories"]["111"] == 20


@pytest.mark.parametrize("at_the_cap", ["no_choices", "400"])
def test_other_ways_of_running_out_get_the_same_advice(serve, cli, at_the_cap):
    serve(reasoning_tokens=100, at_the_cap=at_the_cap)
    assert "a larger --max-tokens" in cli(PROBE, 3).stderr


def test_one_text_that_thinks_too_long_stops_no_run_but_many_do_at_any_point(serve, probe):
    def answer(prompt, _):
        return "<think>" + " hm" * 50 if "hard" in prompt else "good"

    provider = serve(answer)
    assert probe([("hard", "good"), *pairs(20)], concurrency=1).summary["failed"] == 1
    with pytest.raises(uncttp.Stopped, match="spent all its tokens"):
        probe([*pairs(50, "easy"), *pairs(500, "hard")], concurrency=4)
    assert provider.counts.calls < 84 + 200 + 100


def test_a_reply_that_stays_empty_is_no_answer_and_is_not_cached(night):
    provider = night.serve(lambda prompt, _: "" if "number 3" in prompt and "Given" in prompt else "good")
    assert night.probe(pairs(10)).summary.items() >= {"failed": 1, "errors": 0}.items()
    assert provider.counts.calls <= 38 + 2 * 6 + 2
    assert night.probe(pairs(10), out="again").summary["requests"] > 0


def test_pruning_failed_replies_frees_those_with_no_label_and_nothing_else(serve, cli):
    serve(lambda prompt, _: "Hard to say." if "number 3" in prompt else "good")
    cli(f"{PROBE} --samples 0")
    assert "Removed 3 replies" in cli("cache prune --failed").stdout
    assert json.loads(cli("probe data.csv --model openai:m --samples 0 --json").stdout)["cached"] == 57


def test_a_text_that_the_server_cut_without_a_word_is_named(serve, probe, caplog):
    serve(truncates_at=512)
    result = probe([*pairs(3), ("Quite a long review. " * 495, "good"), ("-" * 1500, "bad")])
    assert [row["id"] for row in result if row.get("probably_cut")] == [3]
    assert "id 3: cut by the server" in caplog.text and result.summary["probably_cut"] == 1


@pytest.mark.parametrize("end", [["\n", "```", ""], ["<|im_end|>"]])
def test_the_answer_is_found_among_tokens_that_the_server_cut_from_the_text(end):
    words = ["```", "json", '{"', "label", '":', ' "go', "od", '"}', *end]
    tokens = [{"token": word, "top_logprobs": [{"token": word, "logprob": 0}]} for word in words]
    reply = read_from({"message": {"content": '{"label": "good"}'}, "logprobs": {"content": tokens}}, choices=LABELS)
    assert reply.text == "good" and reply.steps[0] == Step("go", {"go": 0})


def test_logprobs_that_hold_only_the_thinking_give_no_probabilities():
    tokens = [{"token": word, "top_logprobs": [{"token": word, "logprob": 0}]} for word in ("good", " or", " not")]
    assert read_from({"message": {"content": "good"}, "logprobs": {"content": tokens}}, logprobs=True).steps is None


@pytest.mark.parametrize(
    ("labels", "reply", "expected"),
    [
        (LABELS, Reply(top_logprobs={"Good": -0.1, " bad": -0.1}), [0.5, 0.5]),
        (LABELS, Reply(top_logprobs={"<think>": -0.1, "Okay": -3}), None),
        (("card lost", "card stolen"), Reply(top_logprobs={"card": -0.1}), None),
        (("ok", "okay"), Reply(steps=[Step("ok", {"ok": 0}), Step('"}', {'"}': -1, "ay": -1})]), [0.5, 0.5]),
        (("a x", "a y", "b"), Reply(steps=[Step("b", {"b": -1, "a": -1})]), [0.25, 0.25, 0.5]),
        (LABELS, Reply(steps=[Step("good", {"good": -1, "The": -1})]), [0.5, 0]),
        (("正", "歹"), Reply(steps=[Step("æ\xad", {"æ\xad": 0}), Step("£", {"£": -1, "¹": -1})]), [0.5, 0.5]),
    ],
)
def test_probabilities_follow_the_tokens_of_the_reply(labels, reply, expected):
    found = Chances(labels, 1.0, held=False).of(reply)
    assert (found and list(found.values())) == expected


def test_a_model_that_is_not_greedy_is_measured_and_said(serve, cli):
    provider = serve(ignores_temperature=True)
    assert "--repeats 50" in cli(PROBE).stderr and provider.counts.calls == 80
    shown = cli("resume run --repeats 50")
    assert "The model is not greedy" in shown.stderr and "asked twice" in shown.stdout
    assert provider.counts.calls == 130 and 0.3 < stored("run/summary.json")["repeat_flip_rate"] < 0.7
    cli("report run")
    assert "The model is not greedy" in Path("run/report.html").read_text()
    shutil.rmtree("cache")
    cli(PROBE)
    assert provider.counts.calls == 130 and stored("run/summary.json")["repeats"] == 50


def test_a_whole_run_measures_flips_unless_told_not_to(provider, cli):
    save("data.csv", pairs(100))
    command = "run data.csv --model openai:m --methods random --json"
    assert json.loads(cli(f"{command} --out none --repeats 0").stdout)["repeat_flip_rate"] is None
    shown = cli(f"{command} --out run")
    assert json.loads(shown.stdout).items() >= {"requests": 50, "repeats": 50, "repeat_flip_rate": 0}.items()
    assert "not greedy" not in shown.stderr


@pytest.fixture
def misread(serve, cli, monkeypatch):
    """Runs a command with a parser that takes the first label that is mentioned."""

    def run(command, answer):
        provider = serve(answer)
        with monkeypatch.context() as patch:
            patch.setattr(LabelReader, "of_reply", lambda _, reply: re.search("good|bad", reply.text)[0])
            cli(command)
        return provider, provider.counts.calls

    return run


def test_stored_rows_stay_until_they_are_read_again_which_costs_no_call(misread, cli):
    provider, calls = misread(f"{PROBE} --max-tokens 100", lambda *ask: objecting(*ask).replace("that is", ". Answer:"))
    before = Path("run/probes.jsonl").read_bytes()
    cli("resume run")
    assert Path("run/probes.jsonl").read_bytes() == before and stored("run/summary.json")["groups"]["uncertain"] == 20
    assert "20 row(s) changed" in cli("resume run --reread").stderr
    assert stored("run/summary.json")["groups"]["certain_right"] == 20 and provider.counts.calls == calls
    assert Path("run/earlier/reread-1/probes.jsonl").read_bytes() == before
    assert "0 row(s) changed" in cli("resume run --reread").stderr and not Path("run/earlier/reread-2").exists()


def test_results_on_rows_that_changed_are_set_aside_and_not_paid_for_unasked(misread, cli):
    def answer(prompt, draw):
        return objecting(prompt, draw) if re.search(r"number \d*[01]\n", prompt) else gold(prompt)

    save("data.csv", pairs(100))
    provider, calls = misread("run data.csv --model openai:m --out run --methods ttp-uncertain", answer)
    results = Path("run/results.json").read_bytes()
    assert "To make them: uncttp resume run" in cli("resume run --reread").stderr
    assert provider.counts.calls == calls and Path("run/earlier/reread-1/results.json").read_bytes() == results
    cli("resume run")
    assert stored("run/results.json")["complete"]


def test_results_that_a_new_reading_changes_are_made_again_for_free(misread, cli):
    def answer(prompt, _):
        other = LABELS[gold(prompt) == "good"]
        return f"Not {other}. Answer: {gold(prompt)}" if prompt.count("Text:") > 1 else gold(prompt)

    save("data.csv", pairs(60))
    provider, calls = misread("run data.csv --model openai:m --out run --methods random", answer)
    assert stored("run/results.json")["methods"][0]["mean"] == 0
    cli("resume run --reread")
    assert stored("run/results.json")["methods"][0]["mean"] == 1 and provider.counts.calls == calls
    results = Path("run/results.json").read_bytes()
    cli("resume run --reread")
    assert Path("run/results.json").read_bytes() == results and not Path("run/earlier/reread-2").exists()
