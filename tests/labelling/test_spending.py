"""The dry run, the cap, batches, and going on after a stop."""

import shutil
import threading
from pathlib import Path

import pytest

import uncttp
from tests.helpers import save, start, stored
from tests.lookup import fared, looking_up
from uncttp.engine.providers.local.workers.backend import LocalBackend


@pytest.mark.parametrize("more", [{}, {"wavering": True}, {"agreement": 1}, {"batch": True}])
def test_a_run_costs_what_its_dry_run_allowed_for(model, label, more):
    high = label(dry_run=True, price="2,8", **more).summary
    assert model.counts.calls == 0 and not Path("run").exists()
    assert high["requests"] == pytest.approx(1500 * (3 if "wavering" in more else 1), rel=0.01)
    spent, low = label(price="2,8", **more).summary, high["low"]
    assert low["requests"] <= spent["requests"] <= high["requests"] + 15
    assert 0.7 * low["cost_usd"] < spent["cost_usd"] < 1.3 * high["cost_usd"]
    assert label(dry_run=True, price="2,8", **more).summary["requests"] == 0


@pytest.mark.parametrize("part", [0.1, 0.3, 0.6, 0.97])
def test_at_its_cap_a_run_leaves_its_labels_and_later_ends_as_one_without(model, answers, label, part):
    whole = label(out="whole", cache="other", price="0,0,0,1000")
    with pytest.raises(uncttp.Stopped, match="max_cost") as stop:
        label(price="0,0,0,1000", max_cost=(calls := int(part * whole.summary["asked"])))
    so_far = stop.value.result.summary
    assert (so_far["asked"], so_far["complete"]) == (calls, False)
    assert calls / 1500 <= so_far["agreement"] <= fared(stop.value.result, answers).agreement + 0.01
    assert (so_far["more_calls"] > 0) != so_far["reached"] and fared(stop.value.result, answers).covered > 0.6
    assert sum(one["share"] for one in so_far["shares"].values()) == pytest.approx(1)
    assert bool(so_far["by_head"]) == (calls >= 60)
    assert sum(bool(row["label"]) for row in stop.value.result) == calls + so_far["by_head"]
    assert uncttp.resume("run", max_cost=float("inf")).summary["requests"] == whole.summary["asked"] - calls
    assert Path("run/labels.csv").read_bytes() == Path("whole/labels.csv").read_bytes()


def test_the_terminal_says_how_much_more_would_reach_the_target(model, answers, cli):
    save("data.csv", zip(answers), ["text"])
    line = "label data.csv --labels billing,delivery,returns --model openai:m --out run --price 0,0,0,1000"
    stopped = cli(f"{line} --max-cost 180", 3)
    more = stored("run/summary.json")["more_calls"]
    assert f"about {more:,} more calls ($" in stopped.stdout and "uncttp resume run --max-cost" in stopped.stderr


def test_a_run_that_is_killed_twice_ends_with_the_same_labels(serve, answers, label):
    answer, killed, running = looking_up(answers), threading.Event(), []

    def killing(prompt, draw):
        if running and provider.counts.calls >= running[-1][1] and not killed.is_set():
            running[-1][0].kill()
            killed.set()
        return answer(prompt, draw)

    provider = serve(killing)
    calls = label(out="whole", cache="other").summary["asked"]
    save("data.csv", zip(answers), ["text"])
    line = (
        "label data.csv --labels billing,delivery,returns --model openai:m --out run --agreement 0.95 --concurrency 4"
    )
    for part in (0.4, 0.9):
        running.append((process := start(*line.split()), calls + part * calls))
        killed.clear()
        process.communicate()
        assert killed.is_set() and not stored("run/summary.json")["complete"]
    uncttp.resume("run")
    assert Path("run/labels.csv").read_bytes() == Path("whole/labels.csv").read_bytes()
    assert provider.counts.calls <= 2 * calls + 2 * 8


@pytest.mark.model
def test_a_local_model_in_16_bits_gives_the_very_same_replies_after_a_stop(answers, label, monkeypatch):
    options = {"model": "hf:HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "bfloat16", "answers": "choice", "wave": 5}
    options |= {"agreement": 1, "embedding_model": "none", "no_report": True}
    store, replies = LocalBackend._store, []

    def stopping(backend, wave, decoded, feed):
        store(backend, wave, decoded, feed)
        replies.append(decoded.replies)
        if len(replies) == 4:
            raise uncttp.Stopped("after the second run's first wave")

    monkeypatch.setattr(LocalBackend, "_store", stopping)
    label(list(answers)[:15], out="whole", cache="other", **options)
    with pytest.raises(uncttp.Stopped):
        label(list(answers)[:15], **options)
    uncttp.resume("run")
    assert replies[:3] == replies[3:]


def test_batches_take_few_rounds(model, answers, label):
    result = label(batch=True)
    assert result.summary["rounds"] <= 6 and len(model.batches.made) <= 7 and model.counts.calls == 0
    assert result.summary["reached"] and result.summary["asked"] < 600


def test_a_finished_run_asks_nothing_even_without_its_cache(model, label):
    first = list(label())
    shutil.rmtree("cache")
    assert list(again := uncttp.resume("run")) == first and again.summary["requests"] == 0
    assert again.summary["complete"] and list(uncttp.load("run")) == first


def test_another_agreement_pays_only_for_more_and_keeps_the_earlier_labels(model, label):
    first, before = label(agreement=0.9).summary, Path("run/labels.csv").read_bytes()
    second = label(agreement=0.99).summary
    assert second["agreement"] >= 0.99 and second["requests"] < second["asked"] - 0.6 * first["asked"]
    assert Path("run/earlier/labels-1/labels.csv").read_bytes() == before
    assert uncttp.Classifier.load("run/earlier/labels-1").predict(["my billing"]) == ["billing"]


def test_a_lower_agreement_keeps_the_labels_that_were_paid_for(model, label):
    first = list(label(agreement=0.99))
    assert list(second := label(agreement=0.9)) == first and second.summary["agreement"] >= 0.99


def test_a_new_request_that_cannot_start_leaves_the_finished_labels_in_place(model, label):
    first = list(label(agreement=0.9))
    model.behaviour.key = "another"
    with pytest.raises(uncttp.InputError):
        label(agreement=0.99)
    assert list(uncttp.load("run")) == first and uncttp.load("run").summary["complete"]
    assert uncttp.Classifier.load("run").predict(["my billing"]) == ["billing"]


def test_a_run_that_stopped_before_it_had_a_head_says_so_to_predict(model, label):
    with pytest.raises(uncttp.Stopped):
        label(price="0,0,0,1000", max_cost=5)
    with pytest.raises(uncttp.InputError, match="no classifier yet"):
        uncttp.predict("run", ["my billing"])


def test_refused_texts_are_not_sent_again_at_every_resume(serve, answers, label):
    provider = serve(looking_up(answers), filtered="why")
    label(list(answers)[:200], agreement=1)
    uncttp.resume("run")
    calls = provider.counts.calls
    assert uncttp.resume("run").summary["complete"] and provider.counts.calls == calls


def test_a_text_that_always_fails_holds_up_no_other_and_is_asked_again(serve, answers, label):
    answers["zonk"] = "returns"
    provider = serve(looking_up(answers), filtered="zonk", wording="crash")
    result = label([*answers, *["zonk"] * 200], patience=20)
    assert [row["text"] for row in result if not row["label"]] == ["zonk"] * 201
    assert result.summary["agreement"] < 0.9 and not result.summary["reached"]
    provider.behaviour.filtered = None
    resumed = uncttp.resume("run")
    assert all(row["label"] for row in resumed) and resumed.summary["reached"]


def test_an_outage_leaves_the_labels_so_far_and_changes_none_in_the_end(model, label):
    label(out="whole", cache="other")
    model.behaviour.faults, model.behaviour.outage = ("500",), (model.counts.calls + 150, 3600)
    with pytest.raises(uncttp.Stopped, match="No call has succeeded") as stop:
        label(patience=0.3)
    assert all(row["label"] for row in stop.value.result) and not stop.value.result.summary["complete"]
    model.behaviour.outage, model._down_until = None, 0
    uncttp.resume("run", patience=60)
    assert Path("run/labels.csv").read_bytes() == Path("whole/labels.csv").read_bytes()
