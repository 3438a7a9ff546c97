"""Dry runs of jobs that are too large to count prompt by prompt."""

import logging
import random
import threading
from pathlib import Path

import pytest

import uncttp
from tests.helpers import pairs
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
        patch.delattr("uncttp.selectors.bm25.bm25_scores")
        patch.delattr("uncttp.selectors.encoder._open")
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
