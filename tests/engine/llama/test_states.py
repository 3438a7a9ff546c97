"""Hidden states, as a head reads them."""

import numpy as np
import pytest

import uncttp
from tests.engine.llama.test_decoding import answers, ask
from tests.helpers import pairs
from tests.tiny_models import ARCHITECTURES
from uncttp.engine.providers.llama.chat import Chat
from uncttp.engine.providers.llama.decoder import Decoder
from uncttp.engine.providers.llama.model import Model
from uncttp.engine.providers.llama.worker_api import Setup
from uncttp.engine.request import Decoding

STATE = Decoding(1, depths=(50, 100))


def states(decoded):
    return np.array([np.frombuffer(reply.state, "<f2") for (reply,) in decoded.replies if reply.state], np.float32)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("reply", [Decoding(3), Decoding(3, choices=("x", "y"))])
def test_a_state_comes_from_the_pass_that_answers_and_is_that_of_its_prompt_alone(tiny, architecture, reply):
    texts = ["b" * 700, "a short one", "a short one too", "c"]

    def fresh():
        return Decoder(Setup(str(tiny[architecture]), 1))

    plain = answers(fresh(), [ask(text, reply) for text in texts])
    both = answers(fresh(), [ask(text, decoding) for text in texts for decoding in (reply, STATE)])
    assert both.decoded == plain.decoded or reply.choices  # here every label begins with the same token
    assert [one.text for (one,) in both.replies[::2]] == [one.text for (one,) in plain.replies]
    alone = np.vstack([states(answers(fresh(), [ask(text, STATE)])) for text in texts])
    assert alone.shape == (4, 128) and np.abs(alone[1] - alone[3]).max() > 0.01
    np.testing.assert_allclose(states(both), alone, atol=0.01)


@pytest.mark.model
def test_a_choice_and_a_state_take_one_pass(gguf):
    decoded = answers(Decoder(Setup(str(gguf), 1)), [ask("Hi", d) for d in (Decoding(3, choices=("Yes", "No")), STATE)])
    assert decoded.decoded == decoded.replies[0][0].input_tokens and len(states(decoded)) == 1


@pytest.mark.model
def test_states_are_those_that_transformers_gives(gguf):
    import torch
    from transformers import AutoModel

    requests = [ask(text, STATE) for text in ("What a day!", "Never again, thank you.")]
    found, chat = states(answers(Decoder(Setup(str(gguf), 1)), requests)), Chat(Model(gguf, vocab_only=True))
    model = AutoModel.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32)
    for ours, request in zip(found, requests, strict=True):
        layers = model(torch.tensor([chat.tokens(request.messages)]), output_hidden_states=True).hidden_states
        for part, layer in zip(np.split(ours, 2), (layers[15], layers[30]), strict=True):
            theirs = layer[0, -1].detach().numpy()
            assert np.linalg.norm(part - theirs) < 0.03 * np.linalg.norm(theirs)


def test_evaluate_learns_from_a_local_models_states_and_probabilities(tiny, probe):
    run = probe(pairs(12), model=f"llama:{tiny['llama']}", samples=0, max_tokens=2)
    splits = {"validation": pairs(4, "held"), "test": pairs(4, "new")}
    assert uncttp.evaluate(run, **splits, methods="hidden,calibrated", seeds=1, dry_run=True).summary["requests"]
    results = list(uncttp.evaluate(run, **splits, methods="hidden,calibrated", seeds=1))
    assert [(row["answered"], row["failed"], row["tokens_per_text"] > 50) for row in results] == [([4], 0, True)] * 2
