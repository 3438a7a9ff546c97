"""Hidden states, as a head reads them."""

import numpy as np
import pytest

import uncttp
from tests.engine.local.test_decoding import answers, ask
from tests.helpers import pairs, stored
from tests.tiny_models import ARCHITECTURES, OPAQUE, write_tiny
from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.llama import states as tap
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.request import Decoding

STATE = Decoding(1, depths=(50, 100))


def states(decoded):
    return np.array([np.frombuffer(reply.state, "<f2") for (reply,) in decoded.replies if reply.state], np.float32)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("reply", [Decoding(3), Decoding(3, choices=("x", "y"))])
def test_a_state_comes_from_the_pass_that_answers_and_is_that_of_its_prompt_alone(tiny, architecture, reply):
    texts = ["b" * 700, "a short one", "a short one too", "c"]

    def fresh():
        return Decoder(Setup("llama", str(tiny[architecture]), 1))

    plain = answers(fresh(), [ask(text, reply) for text in texts])
    both = answers(fresh(), [ask(text, decoding) for text in texts for decoding in (reply, STATE)])
    assert both.decoded == plain.decoded or reply.choices  # here every label begins with the same token
    assert [one.text for (one,) in both.replies[::2]] == [one.text for (one,) in plain.replies]
    alone = np.vstack([states(answers(fresh(), [ask(text, STATE)])) for text in texts])
    assert alone.shape == (4, 128) and np.abs(alone[1] - alone[3]).max() > 0.01
    np.testing.assert_allclose(states(both), alone, atol=0.01)


@pytest.mark.model
def test_a_choice_and_a_state_take_one_pass(gguf):
    decoded = answers(
        Decoder(Setup("llama", str(gguf), 1)), [ask("Hi", d) for d in (Decoding(3, choices=("Yes", "No")), STATE)]
    )
    assert decoded.decoded == decoded.replies[0][0].input_tokens and len(states(decoded)) == 1


@pytest.mark.model
def test_states_are_those_that_transformers_gives(gguf):
    import torch
    from transformers import AutoModel

    requests = [ask(text, STATE) for text in ("What a day!", "Never again, thank you.")]
    found, chat = states(answers(Decoder(Setup("llama", str(gguf), 1)), requests)), Chat(Model(gguf, vocab_only=True))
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


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_pass_for_a_middle_layer_stops_there_and_spoils_no_later_answer(tiny, architecture, monkeypatch):
    texts, middle = [f"a long shared beginning, and then {n}" for n in range(6)], Decoding(1, depths=(50,))
    decoder, full = (Decoder(Setup("llama", str(tiny[architecture]), 1, gpu_layers=0)) for _ in range(2))
    expected = answers(full, [ask(text, how) for text in texts for how in (Decoding(3), middle)])
    names, name_of = set(), tap._name
    monkeypatch.setattr(tap, "_name", lambda tensor: names.add(name := name_of(tensor)) or name)
    found = [answers(decoder, [ask(text, middle) for text in some]) for some in (texts[:2], texts[2:4], texts[4:])]
    np.testing.assert_allclose(np.vstack(list(map(states, found))), states(expected), atol=0.01)
    assert (b"result_norm" not in names) == Model(tiny[architecture], gpu_layers=0).on_one_device
    later = answers(decoder, [ask(text, Decoding(3)) for text in texts])
    assert [one.text for (one,) in later.replies] == [one.text for (one,) in expected.replies[::2]]


@pytest.mark.parametrize("architecture", ["gemma3", *OPAQUE])
def test_a_classifier_asks_only_for_the_depths_that_its_head_reads_and_takes_deeper_states_from_the_cache(architecture):
    def texts(count, mark):
        return [(f"{mark} {n} " + "ab"[n % 2] * 30, ("good", "bad")[n % 2]) for n in range(count)]

    test, model = texts(10, "test"), f"llama:{write_tiny('model.gguf', architecture)}"
    fitted = uncttp.fit(texts(60, "train"), test=test, model=model, methods="hidden", prefer="speed", out="fit")
    seen, new = (uncttp.predict(fitted, [text for text, _ in some]) for some in (test, texts(10, "new")))
    assert (seen.summary["requests"], new.summary["requests"]) == (0, 10)
    assert [row["label"] for row in seen] == [row["label"] for row in new] == [label for _, label in test]
    assert stored("fit/classifier.json")["classifier"]["recipe"]["depths"] == [100 if architecture in OPAQUE else 50]
