"""Many rows, many labels and long texts."""

import signal
from contextlib import closing
from pathlib import Path

import anyio
import pytest

import uncttp
from tests.helpers import lines, pairs, save, start, stored, until
from uncttp.engine.cache import Keys, Store
from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter
from uncttp.engine.request import Decoding, Message, Request
from uncttp.probing.parse import LabelReader
from uncttp.probing.spelling import Spellings


def test_an_early_stop_writes_no_row_for_most_texts_that_were_never_asked_about(serve):
    provider = serve(latency=0.05)
    process = start("probe", save("d.csv", pairs(60_000)), "--model", "openai:m", "--out", "run", "--concurrency", 2)
    until(lambda: provider.counts.calls > 20)
    process.send_signal(signal.SIGTERM)
    process.communicate()
    rows, summary = lines("run/probes.jsonl"), stored("run/summary.json")
    assert process.returncode == 130 and rows[0]["category"] and len(rows) < 20_000
    assert (summary["instances"], summary["complete"], summary["unasked"]) == (60_000, False, 60_000 - len(rows))
    assert summary["errors"] == 60_000 - sum(bool(row["category"]) for row in rows)


def test_such_a_run_keeps_its_later_rows_and_resumes_to_the_rows_of_a_clean_one(provider, probe, monkeypatch, caplog):
    monkeypatch.setattr("uncttp.steps.probing._MOST_UNASKED", 5)
    monkeypatch.setattr("uncttp.engine.feed._LOOKAHEAD", 4)
    with pytest.raises(uncttp.Stopped):
        probe(pairs(60), out="run", price="1,1", max_cost=0.003, concurrency=1)
    assert stored("run/summary.json")["unasked"] > 20
    uncttp.resume("run", max_cost=1)
    clean = lines(probe(pairs(60), out="clean").path / "probes.jsonl")
    assert lines("run/probes.jsonl") == clean and "damaged" not in caplog.text
    Path("run/probes.jsonl").write_bytes(Path("run/probes.jsonl").read_bytes().partition(b"\n")[2])
    with pytest.raises(uncttp.Stopped):
        uncttp.resume("run", cache="empty", pay_again=True, max_cost=0)
    assert lines("run/probes.jsonl")[1:] == clean[1:]


def test_the_look_ahead_is_bounded_by_bytes():
    made = []

    def requests():
        for number in range(1000):
            made.append(number)
            yield Request((Message("user", f"{number} " + "x" * 1_500_000),), Decoding(1))

    with closing(Store(Path("a"))) as cache, closing(Store(Path("b"))) as failures:
        assert anyio.run(Feed(requests, Keys("m"), cache, failures, Meter()).next)
    assert len(made) <= 3


def test_a_sentence_takes_no_more_look_ups_with_a_thousand_labels_than_with_ten(monkeypatch):
    looked, whole = [], Spellings.whole
    monkeypatch.setattr(Spellings, "whole", lambda self, text: looked.append(len(self._exact)) or whole(self, text))
    for count in (10, 1000):
        read = LabelReader([f"topic_{n:04}" for n in range(count)])
        assert read("The label is topic_0007. It asks about a card that came late, so it fits.") == "topic_0007"
    assert 0 < looked.count(1000) == looked.count(10) < 100
