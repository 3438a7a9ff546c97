"""A new run whose replies are cached makes its rows in one pass, which must give what filling and reading give."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import uncttp
from tests import tickets
from tests.helpers import pairs, save, stored
from uncttp.engine.cache import open_replies, open_unreadable
from uncttp.engine.engine import Engine

TEXTS = tickets.coded(300)


@pytest.fixture
def both_ways(probe, monkeypatch):
    """It probes on two copies of the cache, holds the outcomes equal, and returns the summary."""

    def outcome(name, data, options):
        shutil.copytree("cache", cache := Path(f"{name}-cache"))
        probe(data, out=name, cache=cache, **options)
        with closing(open_replies(cache)) as replies, closing(open_unreadable(replies)) as unreadable:
            keys = [{key for key, _, _ in store.rows()} for store in (replies, unreadable)]
        return stored(f"{name}/summary.json"), Path(name, "probes.jsonl").read_bytes(), keys

    def call(data, **options):
        quick = outcome("quick", data, options)
        monkeypatch.setattr(Engine, "read_while_cached", lambda *_: iter(()))
        assert quick == outcome("plain", data, options)
        return quick[0]

    return call


@pytest.mark.parametrize("cached", [TEXTS, TEXTS[:200], TEXTS[1:], TEXTS[:150] + TEXTS[151:]])
def test_the_rows_and_counts_are_the_same_wherever_the_cache_ends(provider, probe, both_ways, cached):
    probe(cached)
    summary = both_ways(TEXTS)
    assert (summary["requests"], summary["cached"]) == (4 * (len(TEXTS) - len(cached)), 4 * len(cached))


@pytest.mark.parametrize("options", [{"selfcheck": True}, {"repeats": 10}, {"logprobs": True}, {"samples": 5}])
def test_further_calls_are_still_made(provider, probe, both_ways, options):
    probe(pairs(20))
    assert both_ways(pairs(20), **options)["requests"]


@pytest.mark.parametrize(("hours", "calls"), [(0, 0), (25, 4)])
def test_a_reply_with_no_label_serves_for_a_day(serve, probe, both_ways, monkeypatch, hours, calls):
    refused = {TEXTS[200][0]}
    serve(lambda prompt, draw: "I cannot." if tickets.asked_about(prompt) in refused else tickets.knows(prompt, draw))
    assert probe(TEXTS).summary["failed"] == 1
    later = time.time() + hours * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    refused.clear()
    summary = both_ways(TEXTS)
    assert (summary["requests"], summary["failed"]) == (calls, not calls)


def test_each_prompt_is_looked_up_once(provider, probe, monkeypatch):
    probe(TEXTS)
    monkeypatch.delattr(Engine, "fill")
    assert uncttp.probe(TEXTS, model="openai:m", cache="cache", out="again").summary["complete"]


def test_it_imports_no_http_client(provider, probe):
    probe(save("data.csv", pairs(4)))
    words = ["-X", "importtime", "-m", "uncttp", "probe", "data.csv", "--model", "openai:m", "--out", "again"]
    said = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", said))
    assert "typer" in imported and not imported & {"httpx", "numpy"}
