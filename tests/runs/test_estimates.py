"""Dry runs of jobs that are too large to count prompt by prompt."""

import itertools
import logging
import random
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import uncttp
from tests.helpers import pairs, save
from uncttp.engine.prices import by_line, pieces
from uncttp.engine.providers.openai.provider import OpenAI
from uncttp.engine.strata import SAMPLE
from uncttp.messages import heartbeat


def varied(count, seed=0):
    """A few of them are a hundred times as long as most."""
    chance = random.Random(seed)
    words = [f"word{letter}" for letter in "abcdefghij"]
    lengths = (min(round(5 * chance.paretovariate(1.3)), 2000) for _ in range(count))
    return [
        (f"{seed} {n} " + " ".join(chance.choices(words, k=k)), ("good", "bad")[n % 2]) for n, k in enumerate(lengths)
    ]


@pytest.fixture
def counted(monkeypatch):
    """The jobs whose tokens were counted."""
    jobs, estimator = [], OpenAI.estimator

    def counting(provider):
        count = estimator(provider)
        return lambda job: jobs.append(job) or count(job)

    monkeypatch.setattr(OpenAI, "estimator", counting)
    return jobs


def in_full(monkeypatch, work):
    """What a dry run gives when it builds every prompt."""
    with monkeypatch.context() as patch:
        patch.setattr("uncttp.engine.engine.Engine.rough", property(lambda _: False, lambda *_: None), raising=False)
        return work()


def test_a_sample_gives_the_exact_calls_and_nearly_the_tokens_also_with_repeats(provider, probe, counted, monkeypatch):
    texts = varied(8000)
    texts += texts[:1] * 4000 + texts[:500]
    found = probe(texts, dry_run=True, price="1,2").summary
    assert len(counted) < 4 * 1.2 * SAMPLE and (found["requests"], found["cached"]) == (4 * 8000, 4 * 4500)
    exact = in_full(monkeypatch, lambda: probe(texts, dry_run=True, price="1,2").summary)
    assert found == pytest.approx(exact, rel=0.02) and len(counted) > 4 * 8000


def test_the_cached_share_is_within_three_points_wherever_the_cached_texts_stand(provider, probe):
    texts = varied(5000)
    probe(texts[-1500:], samples=0)
    found = probe(texts, samples=0, dry_run=True).summary
    assert found["requests"] + found["cached"] == 15000 and found["cached"] / 15000 == pytest.approx(0.3, abs=0.03)


def test_a_large_run_is_estimated_with_no_index_and_no_embedding(provider, counted, monkeypatch):
    def estimate(methods=None):
        splits = {"validation": varied(300, 1), "test": varied(300, 2)}
        return uncttp.run(pairs(3000), **splits, model="openai:m", methods=methods, out="run", dry_run=True).summary

    with monkeypatch.context() as patch:
        patch.delattr("uncttp.classify.words.bm25.bm25_scores")
        patch.delattr("uncttp.classify.embedding.encoder._open")
        assert estimate()["requests"] > len(counted) / 4 * 2  # it is rehearsed four times
    methods = "zero-shot,bm25,selfcheck-max,ttp-uncertain"
    found, exact = estimate(methods), in_full(monkeypatch, lambda: estimate(methods))
    for figure in ("requests", "input_tokens"):
        assert found[figure] == pytest.approx(exact[figure], rel=0.03)


def test_a_large_run_that_is_all_cached_is_estimated_at_nothing_in_a_new_folder(provider):
    options = {"validation": pairs(150, "held"), "test": pairs(300, "new"), "model": "openai:m", "samples": 0}
    options |= {"methods": "bm25,ttp-uncertain", "seeds": 2}
    paid = uncttp.run(pairs(1100), out="run", **options).summary
    found = uncttp.run(pairs(1100), out="other", dry_run=True, **options).summary
    assert (found["requests"], found["cached"]) == (0, paid["requests"] + paid["cached"])


def test_predict_counts_a_sample(provider, counted):
    splits = {"validation": pairs(4, "held"), "test": pairs(4, "new")}
    uncttp.run(pairs(12), **splits, model="openai:m", methods="random", out="run")
    texts = [text for text, _ in varied(6000)]
    found = uncttp.predict("run/examples.json", [*texts, ""], dry_run=True).summary
    assert (found["instances"], found["requests"]) == (6001, 6000) and len(counted) < 1.2 * SAMPLE


@pytest.mark.model
def test_a_local_models_tokens_are_counted_with_its_own_vocabulary(gguf, probe):
    Path("task.toml").write_text('system = "Be brief."')
    options = {"model": f"llama:{gguf}", "task": "task.toml", "answers": "choice"}
    texts = [("A wonderful meal.\n\nTruly!", "good"), ("Awful, and it broke: 3 times.", "bad")]
    found = probe(texts, dry_run=True, **options).summary
    assert found["input_tokens"] == pytest.approx(probe(texts, **options).summary["input_tokens"], rel=0.01)
    assert found["seconds"] > 0


def test_work_that_takes_long_says_what_it_is_doing(caplog):
    said = threading.Semaphore(0)
    with caplog.at_level(logging.INFO), heartbeat(lambda: said.release() or "estimating", seconds=0.001):
        assert said.acquire(timeout=60) and said.acquire(timeout=60)
    assert "Still estimating." in caplog.text


def test_repeats_that_are_due_do_not_hide_that_all_else_is_cached(provider):
    options = {"validation": pairs(20, "held"), "test": pairs(20, "new"), "model": "openai:m", "samples": 0}
    uncttp.run(pairs(1100), out="run", methods="ttp-uncertain", repeats=0, **options)
    found = uncttp.run(pairs(1100), out="other", methods="ttp-uncertain", repeats=30, dry_run=True, **options)
    assert found.summary["requests"] == 30


def test_seeds_of_a_retrieval_share_calls_in_the_estimate_as_they_do_in_the_run(provider, probe):
    run, options = probe(pairs(30)), {"validation": pairs(4, "held"), "test": pairs(40, "new"), "methods": "bm25"}
    found = uncttp.evaluate(run, dry_run=True, **options).summary
    paid = uncttp.evaluate(run, **options).summary["requests"]
    assert found["requests"] == pytest.approx(paid, abs=3) and paid < 5 * 40  # six sets, of which three retrieve


def test_the_most_that_more_seeds_may_cost_allows_for_another_winner(provider, probe):
    run = probe(pairs(120))
    options = {"validation": pairs(10, "held"), "test": pairs(50, "new"), "methods": "ttp-uncertain"}
    uncttp.evaluate(run, seeds=2, **options)
    ends = uncttp.evaluate(run, seeds=3, dry_run=True, **options).summary["search"]["full"]
    assert ends["high"]["requests"] - ends["low"]["requests"] == 2 * 50
    assert (
        ends["low"]["requests"]
        <= uncttp.evaluate(run, seeds=3, **options).summary["requests"]
        <= ends["high"]["requests"]
    )


MANY = tuple(f"request about subject {number}" for number in range(20))


@pytest.fixture
def evaluate_many(provider, probe):
    """With twenty labels, and some texts repeated."""
    run = probe(pairs(60, labels=MANY), samples=0)
    held, new = pairs(200, "held", MANY), pairs(400, "new", MANY)
    usual = {"validation": held, "test": new + new[:20], "methods": "zero-shot,bm25,ttp-uncertain", "price": "1,2"}
    return lambda **options: uncttp.evaluate(run, **usual | options).summary


def test_with_many_labels_a_small_sample_gives_what_a_large_one_does(evaluate_many, counted, monkeypatch):
    found, few = evaluate_many(dry_run=True)["search"], len(counted)
    monkeypatch.setattr("uncttp.classify.scoring.small_sample", lambda *_: None)
    large = evaluate_many(dry_run=True)["search"]
    assert few < (len(counted) - few) / 3
    for search, end in itertools.product(("full", "race"), ("low", "high")):
        assert found[search][end]["requests"] == large[search][end]["requests"]
        assert found[search][end] == pytest.approx(large[search][end], rel=0.005)


@pytest.mark.parametrize("reason", ["some are cached", "texts are long"])
def test_the_large_sample_is_taken_where_it_tells_more(evaluate_many, monkeypatch, reason):
    options = {"methods": "random", "validation": pairs(20, "held", MANY)}
    if reason == "some are cached":
        evaluate_many(**options, test=pairs(400, "new", MANY)[:60])
    else:
        options["test"] = [(text, MANY[n % 20]) for n, (text, _) in enumerate(varied(400))]
    found = evaluate_many(**options, dry_run=True)
    monkeypatch.setattr("uncttp.classify.scoring.small_sample", lambda *_: None)
    assert found == evaluate_many(**options, dry_run=True)


@pytest.mark.parametrize("selfcheck", [False, True])
def test_probing_and_selfcheck_are_counted_once_and_are_in_every_range(provider, counted, selfcheck):
    options = {"validation": pairs(2, "held"), "test": pairs(2, "new"), "model": "openai:m", "repeats": 0}
    options |= {"methods": "selfcheck-max", "selfcheck": selfcheck}
    found = uncttp.run(pairs(40), **options, out="run", dry_run=True).summary
    probed = uncttp.probe(pairs(40), model="openai:m", selfcheck=True, dry_run=True).summary
    assert len(counted) <= 2 * probed["requests"] + 4 * 12
    for ends in found["search"].values():
        for end in ends.values():  # two methods with three sets each, on two test texts
            assert end["requests"] + end["cached"] == probed["requests"] + probed["cached"] + 12


@given(st.lists(st.text("ab 1.\n\r\u2028é")))
def test_tokens_that_are_counted_by_line_are_those_of_the_whole_text(texts):
    count = by_line(pieces)
    assert [count(text) for text in texts * 2] == [pieces(text) for text in texts * 2]


@pytest.mark.parametrize("methods", ["zero-shot,random", "zero-shot,random,ttp-uncertain"])
def test_the_range_of_a_grid_holds_its_calls_though_a_transfer_shares_some(provider, methods):
    save("data.csv", pairs(40))
    Path("grid.toml").write_text("""
        [[datasets]]
        data = "data.csv"
        [[models]]
        model = "openai:strong"
        [[models]]
        model = "openai:weak"
        examples_from = "strong"
    """)
    options = {"methods": methods, "seeds": 2, "sizes": "20,10,10", "out": "grid", "no_report": True}
    ends = uncttp.run("grid.toml", dry_run=True, **options).summary["search"]["full"]
    uncttp.run("grid.toml", **options)
    assert ends["low"]["requests"] <= provider.counts.calls <= ends["high"]["requests"]
