"""Outages, slow servers and bad texts, on the defaults and with injected time."""

import pytest

import uncttp
from tests.helpers import pairs, save

BAD = [*pairs(10), ("zzz", "good"), *pairs(10, "other")]


@pytest.mark.parametrize("fault", ["overload", "drop", "hang", "404", "html", "empty"])
@pytest.mark.parametrize(("call", "seconds"), [(1, 600), (40, 2), (40, 40), (40, 600), (118, 600)])
def test_after_one_good_reply_a_run_outlives_an_outage(night, caplog, fault, call, seconds):
    provider = night.serve(outage=(call, seconds), faults=(fault,), latency=0.3)
    summary = night.probe(pairs(30)).summary
    assert (summary["errors"], summary["rejected"], summary["failed"]) == (0, 0, 0)
    assert provider.counts.faults and night.loop.time() < seconds + 300
    assert "Waiting for up to 900" in caplog.text or seconds < 600


def test_an_outage_within_the_patience_leaves_no_error_and_a_longer_one_is_a_stop(night):
    night.serve(outage=(40, 40), faults=("overload",), latency=0.3)
    assert night.probe(pairs(30), patience=60).summary["complete"]
    night.serve(outage=(40, 10**6), faults=("overload",), latency=0.3)
    started = night.loop.time()
    with pytest.raises(uncttp.Stopped, match="server is up"):
        night.probe(pairs(30))
    assert 900 < night.loop.time() - started < 960


@pytest.mark.parametrize("wrong", ["port", "path", "key", "account"])
def test_a_wrong_url_or_key_fails_in_seconds(night, wrong):
    provider = night.serve(key="right" if wrong == "key" else None, filtered="", wording="xai", latency=0.1)
    if wrong == "port":
        night.stop_serving()
    with pytest.raises(uncttp.UncttpError):
        night.probe(pairs(500), base_url=provider.url + "/x" * (wrong == "path"))
    assert night.loop.time() < 6


def test_a_text_that_ran_out_of_attempts_is_asked_again_before_the_pass_ends(night):
    provider = night.serve(filtered="zzz", wording="crash", latency=0.3)
    night.loop.call_later(3, setattr, provider.behaviour, "filtered", None)
    summary = night.probe([("zzz", "good"), *pairs(20)], samples=0).summary
    assert (summary["errors"], summary["rejected"]) == (0, 0) and provider.counts.calls > 63 + 4


def test_a_server_with_one_slow_slot_is_not_swamped(night):
    provider = night.serve(slots=1, latency=10)
    assert night.probe(pairs(40)).summary["complete"]
    assert provider.counts.calls == 160 and night.loop.time() < 1610


def test_a_server_that_becomes_slow_is_given_less(night):
    provider = night.serve(slots=1, latency=0.01)
    night.loop.call_later(0.5, setattr, provider.behaviour, "latency", 20)
    assert night.probe(pairs(40)).summary["complete"]
    assert provider.counts.calls < 160 + 80  # the 64 that were in flight at the change are lost, and few more


@pytest.mark.parametrize("concurrency", [None, 1])
@pytest.mark.parametrize("wording", ["azure", "sglang", "deepseek", "xai", "gemini", "flagged", "unknown", "crash"])
def test_one_bad_text_is_rejected_whatever_the_words(night, wording, concurrency):
    provider = night.serve(filtered="zzz", wording=wording, latency=0.3)
    result = night.probe(BAD, concurrency=concurrency, out="run")
    assert [row["id"] for row in result if row["rejected"]] == [10] and result.summary["complete"]
    calls = provider.counts.calls
    assert night.run(uncttp.aresume("run")).summary["rejected"] == 1
    assert (provider.counts.calls > calls) == (wording == "crash")  # a 5xx is never cached


@pytest.mark.parametrize(
    "rows", [[("zzz", "good"), *pairs(2)], [*pairs(2), ("zzz", "good")], pairs(40, "zzz") + pairs(2)]
)
def test_bad_texts_are_rejected_also_when_they_come_first_or_last(night, rows):
    night.serve(filtered="zzz", wording="deepseek")
    assert [bool(row["rejected"]) for row in night.probe(rows)] == ["zzz" in text for text, _ in rows]


@pytest.mark.report
def test_a_whole_run_goes_on_past_a_bad_text(serve, cli):
    serve(filtered="number 7\n", wording="xai")
    save("data.csv", pairs(60))
    assert "The report" in cli("run data.csv --model openai:m --out run --methods random").stdout


@pytest.mark.parametrize("after", [0, 1])
@pytest.mark.parametrize("wording", ["flagged", "unknown"])
def test_a_bad_account_is_a_stop_and_rejects_no_text(night, wording, after):
    provider = night.serve(wording=wording, filtered=None if after else "", latency=0.3)
    night.loop.call_later(after, setattr, provider.behaviour, "filtered", "")
    with pytest.raises(uncttp.UncttpError, match=r"refuses every request.*(flagged|Nein)"):
        night.probe(pairs(200), out="run")
    provider.behaviour.filtered = None
    assert night.run(uncttp.aresume("run")).summary["rejected"] == 0


def test_a_run_in_which_every_text_is_rejected_is_a_stop_and_caches_nothing(night):
    provider = night.serve(filtered="number", wording="flagged")
    with pytest.raises(uncttp.Stopped, match="Every text was rejected"):
        night.probe(pairs(30), out="run")
    provider.behaviour.filtered = None
    assert night.run(uncttp.aresume("run")).summary["rejected"] == 0


def test_a_pool_goes_on_without_a_member_that_refuses_everything(night, caplog):
    urls = [night.serve(filtered="", wording="flagged").url, night.serve(latency=0.3).url]
    assert night.probe(pairs(50), base_url=urls).summary["rejected"] == 0
    assert "Going on without" in caplog.text


def test_a_model_that_the_key_may_not_use_is_named(night):
    night.serve(forbids=("model",))
    with pytest.raises(uncttp.InputError, match="does not have access to model"):
        night.probe(pairs(5))


def test_a_4xx_that_comes_at_random_rejects_no_text(night):
    night.serve(fault_rate=0.1, faults=("400",), latency=0.3)
    assert night.probe(pairs(200)).summary["rejected"] == 0


def test_a_text_that_always_gets_a_429_blocks_nothing(night):
    night.serve(filtered="zzz", wording="429", latency=0.3)
    assert [row["id"] for row in night.probe(BAD, concurrency=1) if row["rejected"]] == [10]


def test_empty_replies_are_not_paid_for_at_full_speed(night):
    provider = night.serve(outage=(300, 10**6), faults=("empty",), latency=0.3)
    with pytest.raises(uncttp.Stopped, match="empty"):
        night.probe(pairs(300))
    assert provider.counts.answered < 1200


@pytest.mark.parametrize("batch", [False, True])
def test_a_cap_that_makes_every_text_too_long_caches_no_rejection(night, batch):
    provider = night.serve(longest=1)
    with pytest.raises(uncttp.UncttpError, match=r"refuses every request.*too long"):
        night.probe(pairs(30), out="run", batch=batch)
    provider.behaviour.longest = None
    assert night.run(uncttp.aresume("run")).summary["rejected"] == 0
