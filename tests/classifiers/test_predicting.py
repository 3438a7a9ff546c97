"""Predictions are not lost or paid for twice, and long ones say how far they are."""

import asyncio
import multiprocessing
from pathlib import Path

import pytest

import uncttp
from tests import tickets
from tests.helpers import ROOT, pairs, save

EXAMPLES = ROOT / "tests/runs/format-1/run"


@pytest.mark.parametrize("out", ["o.csv", "o.jsonl"])
@pytest.mark.parametrize("february", [pairs(5, "other"), pairs(5, labels=["February"])], ids=["texts", "cells"])
def test_the_predictions_for_other_data_are_kept_beside_the_new(provider, out, february):
    january = uncttp.predict(EXAMPLES, save("jan.csv", pairs(5)), out=out).path.read_bytes()
    uncttp.predict(EXAMPLES, save("feb.csv", february), out=out)
    uncttp.predict(EXAMPLES, save("feb.csv", [*february, ("one more", "x")]), out=out)
    assert [kept.read_bytes() for kept in Path().glob("o.?.*")] == [january]


def test_two_identical_predictions_at_once_pay_once(serve):
    provider = serve(latency=0.3)
    save("new.csv", pairs(8))

    async def both():
        return await asyncio.gather(*(uncttp.apredict(EXAMPLES, "new.csv", out=out) for out in ("a.csv", "b.csv")))

    first, second = asyncio.run(both())
    assert provider.counts.calls == 8 and list(first) == list(second)


def in_a_fork(work):
    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)

    def child():
        try:
            sending.send(work())
        except uncttp.UncttpError as error:
            sending.send(str(error))

    (process := context.Process(target=child, daemon=True)).start()
    try:
        assert receiving.poll(120)
        return receiving.recv()
    finally:
        process.kill()


def test_a_capped_classifier_spends_nothing_in_a_forked_child(provider):
    with uncttp.Classifier.load(EXAMPLES, price=(1, 1), max_cost=1) as classifier:
        known = classifier.predict(["a known text"])
        assert in_a_fork(lambda: classifier.predict(["a known text"])) == known
        assert "Load it there" in in_a_fork(lambda: classifier.predict(["a new text"]))
        assert provider.counts.calls == 1 and classifier.predict(["a new text"]) != [None]


def test_a_classifier_that_costs_nothing_works_in_a_forked_child(provider):
    uncttp.fit(tickets.worded(60), out="fit", methods="tfidf")
    plain, free = uncttp.Classifier.load("fit", max_cost=1), uncttp.Classifier.load(EXAMPLES, price=(0, 0), max_cost=1)
    assert in_a_fork(lambda: plain.predict(["my billing"])) == ["billing"]
    assert in_a_fork(lambda: free.predict(["a new text"])) == free.predict(["a new text"])


@pytest.mark.parametrize("terminal", [False, True])
def test_a_prediction_with_no_model_shows_its_progress(cli, monkeypatch, terminal):
    from uncttp.reports.console import stderr

    uncttp.fit(tickets.worded(60), out="fit", methods="tfidf")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(stderr, "_force_terminal", terminal)
    monkeypatch.setattr(stderr, "is_interactive", terminal)
    monkeypatch.setattr("uncttp.reports.progress._LINE_SECONDS", 0)
    said = cli(f"predict fit {save('new.csv', pairs(2500))} --out p.csv").stderr
    assert "labelling: 2,500/2,500 texts" in said and (" 0/2,500 texts" if terminal else "1,000/2,500 texts") in said
