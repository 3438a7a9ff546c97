"""Choosing among many labels."""

import csv
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.local.test_decoding import alone, answers, ask, reference
from uncttp.data.task import Instance, Task
from uncttp.engine.providers.local.decoding import trie
from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.request import Decoding, Job
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp

WORDS = (
    ("card", "cash", "top_up", "transfer", "pin"),
    ("lost", "late", "fee", "failed"),
    ("", "_abroad", "_again", "_once"),
)
LABELS = tuple(sorted(f"{what}_{how}{where}" for what, how, where in product(*WORDS)))
GREEDY, SAMPLED = Decoding(16, choices=LABELS), Decoding(16, 0.7, 0, LABELS)


def test_the_search_finds_the_exact_answer_and_keeps_its_bound_whatever_the_logits(tiny):
    labels = trie.Trie(Chat(Model(tiny["llama"], vocab_only=True)), LABELS)

    @settings(max_examples=40)
    @given(st.integers(0, 10**6), st.sampled_from([0.0, 0.1, 1.0, 4.0]))
    def check(seed, spread):
        chance, every, seen = np.random.default_rng(seed), {}, {}
        while forks := labels.odds(every, 1.0).to_open(0, decisive=False):
            every |= {fork: chance.normal(0, spread, len(fork.tokens)) for fork in forks}
        while forks := labels.odds(seen, 1.0).to_open(labels.tolerance, decisive=True):
            seen |= {fork: every[fork] for fork in forks}
        exact, found = labels.odds(every, 1.0), labels.odds(seen, 1.0)
        assert exact.least[found.least.argmax()] == pytest.approx(exact.least.max())
        assert np.abs(found.estimate - exact.least).max() <= trie.TOLERANCE and found.estimate.sum() == pytest.approx(1)
        assert min(exact.lead, 0.1) - 1e-9 <= found.lead <= exact.lead + 1e-9
        assert spread < 4 or len(seen) < len(every) / 4

    check()


@pytest.mark.parametrize(("architecture", "context"), [("llama", 256), ("gemma3", 4096), ("qwen35", 4096)])
def test_answers_and_draws_are_those_of_the_whole_trie(tiny, monkeypatch, architecture, context):
    """The whole trie has more forks than there are sequences, or cells in the smaller context."""
    requests = [ask(f"text {n}", *how) for n in range(4) for how in ((GREEDY, 1), (SAMPLED, 3))]
    searched = answers(Decoder(Setup("llama", str(tiny[architecture]), 1, context)), requests)
    monkeypatch.setattr(trie, "TOLERANCE", 0)
    whole = answers(Decoder(Setup("llama", str(tiny[architecture]), 1)), requests)
    assert searched.decoded < whole.decoded / 2
    for ours, exact in zip(sum(searched.replies, []), sum(whole.replies, []), strict=True):  # noqa: RUF017
        assert ours.text == exact.text and ours.probabilities == pytest.approx(exact.probabilities, abs=0.05)


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "qwen35"])
def test_a_labels_probability_is_that_of_its_tokens_decoded_alone(tiny, architecture):
    labels = ("AAAAAAAAAA1", "AAAAAAAAAA2X", "AAAAAAAAAA2Y", "B")  # with forks further apart than a window is long
    decoder = Decoder(Setup("llama", str(tiny[architecture]), 1))
    request = ask("x", Decoding(16, choices=labels))
    ((reply,),), ((draw,),) = answers(decoder, [request]).replies, decoder.prepare([Job(request, [b""])])
    llama, found, seen = reference(tiny[architecture]), trie.Trie(decoder.chat, labels), {}
    while forks := found.odds(seen, 1.0).to_open(0, decisive=False):
        seen |= {fork: alone(llama, draw.prompt + fork.path)[fork.tokens] for fork in forks}
    assert len(seen) > 3 and list(reply.probabilities.values()) == pytest.approx(found.odds(seen, 1.0).least, abs=0.005)


@pytest.mark.model
def test_a_further_banking_text_takes_fewer_tokens_than_with_free_answers(gguf, real_data):
    with (real_data / "banking" / "train.csv").open(encoding="utf-8", newline="") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]

    def further(mode):
        task, decoder = Task(tuple(sorted({label for _, label in rows}))), Decoder(Setup("llama", str(gguf), 2))
        protocol = Ttp(Prompter(task, AnswerOptions(answers=mode)), ProbeOptions())
        asked = [list(protocol.requests(Instance(0, *row)).values()) for row in rows[::2000]]
        return sum([answers(decoder, requests).decoded for requests in asked][1:])

    assert further("choice") < further("free")
