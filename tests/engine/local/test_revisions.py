"""Cached replies to prompts that a model is now given in another way."""

from contextlib import closing
from pathlib import Path

import pytest

from tests.tiny_models import TEMPLATE, write_tiny
from uncttp.data.task import Instance, Task
from uncttp.engine.cache import encoded, open_replies
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.local.llama.models import content_hash
from uncttp.engine.providers.table import provider_for
from uncttp.engine.request import Decoding, Reply, keys_of
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp

ROWS = [("plain", "good"), ("with <think> in it", "bad")]


def cache_under_the_bare_identity(gguf):
    protocol = Ttp(Prompter(Task(labels=("bad", "good")), AnswerOptions(max_tokens=4)), ProbeOptions(samples=0))
    requests = [one for at, row in enumerate(ROWS) for one in protocol.requests(Instance(at, *row)).values()]
    keys = [key for request in requests for key in keys_of(f"gguf:{content_hash(gguf)}", request)]
    with closing(open_replies(Path("cache"))) as store:
        store.put(encoded(keys, [Reply("good")] * len(keys)))


@pytest.mark.parametrize(
    ("ending", "asked_again"), [("", 3), ("<think>", 6), ("{# <|channel|> #}<|start|>assistant", 6)]
)
def test_only_the_replies_to_prompts_that_changed_are_asked_for_again(probe, monkeypatch, ending, asked_again):
    gguf = write_tiny(Path("model.gguf").absolute(), "llama", template=TEMPLATE + ending)
    cache_under_the_bare_identity(gguf)
    options = {"model": f"llama:{gguf}", "samples": 0, "max_tokens": 4, "threads": 1}
    assert probe(ROWS, out="first", **options).summary["requests"] == asked_again
    monkeypatch.delattr("uncttp.engine.providers.local.llama.model.Model")  # a run that is all cached loads nothing
    assert probe(ROWS, out="second", **options).summary["requests"] == 0


@pytest.mark.parametrize(("turn_end", "free"), [("</s>", False), ("<|user|>", True)])
def test_choices_of_sentencepiece_and_replies_that_now_end_sooner_get_new_keys(turn_end, free):
    gguf = write_tiny(Path("model.gguf").absolute(), "llama", template=TEMPLATE.replace("</s>", turn_end))
    revision = provider_for(ModelOptions(model=f"llama:{gguf}")).revision
    assert (bool(revision(Decoding(4))), bool(revision(Decoding(1, depths=(50,))))) == (free, False)
    assert revision(Decoding(4, choices=("a", "b"))) != revision(Decoding(4))
