from collections import Counter
from itertools import cycle

import llama_cpp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import pairs
from tests.tiny_models import ARCHITECTURES
from uncttp.data.task import Instance, Task
from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.decoding.free import sample
from uncttp.engine.providers.local.llama.context import Context
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.request import Decoding, Job, Message, Request, keys_of
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp

# BF16 rounds differently in a batch of another shape. A wrong mask or position moves logits by several units.
TOLERANCE = 0.35


def reference(path):
    """llama-cpp-python's own class: one prompt at a time, from an empty cache."""
    return llama_cpp.Llama(str(path), n_ctx=512, n_gpu_layers=-1, n_threads=1, n_threads_batch=1, verbose=False)


def alone(llama, prompt):
    llama.reset()
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(llama.ctx), True)
    llama.eval(prompt)
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(llama.ctx, -1), (llama.n_vocab(),)).copy()


def answers(decoder, requests):
    return decoder.answer(decoder.prepare([Job(request, keys_of("m", request)) for request in requests]))


def ask(text, decoding, draws=1):
    return Request((Message("user", text),), decoding, draws)


@pytest.mark.model
def test_the_trees_logits_equal_those_of_each_prompt_decoded_alone(gguf):
    model, llama = Model(gguf), reference(gguf)
    chat, context = Chat(model), Context(model, 2048, 1, 512)
    protocol = Ttp(Prompter(Task(("good", "bad")), AnswerOptions()), ProbeOptions(samples=0))
    total = 0
    for wave in (["What a day!", "What a dull day."], ["Never again"]):  # the second reuses the first's cache
        prompts = [
            chat.tokens(r.messages) for text in wave for r in protocol.requests(Instance(0, text, "good")).values()
        ]
        total += sum(map(len, prompts))
        for _, prompt, logits in context.prefill(prompts):
            np.testing.assert_allclose(logits, alone(llama, prompt), atol=TOLERANCE, rtol=0)
    assert context.decoded < total / 3


# Prompts of up to six runs of tokens, so that they often share more than a sliding window holds.
runs = st.sampled_from([(9,), (10,), (11, 12, 13), tuple(range(20, 32))])
prompts = st.lists(runs, min_size=1, max_size=6).map(lambda some: sum(some, ()))
waves = st.lists(st.lists(prompts, min_size=1, unique=True))
openings = st.lists(st.sampled_from([None, ()]) | prompts, min_size=1, max_size=2)  # which prompts may not share


def check_that_an_opening_makes_waves_repeatable(new_decoder):
    prompter = Prompter(Task(("good", "bad")), AnswerOptions(answers="choice"))
    texts = [f"text {i} " * (1 + i % 5) for i in range(24)]
    requests = [prompter.repeatable(prompter.plain(Instance(0, text))) for text in texts]
    going_on, restarted = new_decoder(), new_decoder()
    answers(going_on, requests[:9])
    later, first = (answers(decoder, requests[9:]) for decoder in (going_on, restarted))
    assert later.replies == first.replies and len({reply.margin for (reply,) in first.replies}) > 1
    opening, prompt = restarted.runtime.opening, restarted.chat.tokens(requests[0].messages)
    assert len(opening) > len(prompt) / 2 and prompt[: len(opening)] == opening
    assert first.decoded - later.decoded == len(opening)  # it is decoded once


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_after_an_opening_a_wave_has_the_very_same_replies_whatever_came_before(tiny, architecture):
    setup = Setup("llama", str(tiny[architecture]), threads=1, context=1024)
    check_that_an_opening_makes_waves_repeatable(lambda: Decoder(setup))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_any_waves_give_the_logits_of_prompts_alone_whatever_the_kind_of_cache(tiny, architecture):
    model, llama = Model(tiny[architecture]), reference(tiny[architecture])
    context = Context(model, 1024, 1, 32)

    @settings(max_examples=25)
    @given(waves, openings)
    def check(some, opening):
        context.clear()
        for wave, context.opening in zip(some, cycle(opening)):
            found = {prompt: logits.copy() for _, prompt, logits in context.prefill(wave[:12])}
            assert sorted(found) == sorted(wave[:12])
            for prompt, logits in found.items():
                np.testing.assert_allclose(logits, alone(llama, prompt), atol=0.02, rtol=0)

    check()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_draws_that_share_a_wave_answer_as_they_would_alone(tiny, architecture):
    decoder = Decoder(Setup("llama", str(tiny[architecture]), threads=1, context=256))
    cool = Decoding(5, temperature=0.3, seed=0)  # so that draws share some tokens, and then part
    requests = [ask(f"text {i}" * 3, *how) for i in range(8) for how in ((Decoding(5), 1), (cool, 3))]
    together = [[reply.text for reply in replies] for replies in answers(decoder, requests).replies]
    apart = [
        [decoder.answer(decoder.prepare([Job(r, [key])])).replies[0][0].text for key in keys_of("m", r)]
        for r in requests
    ]
    assert sum(a == b for a, b in zip(together, apart, strict=True)) >= 14  # rounding may tip a close draw
    assert any(len(set(texts)) > 1 for texts in together)


@pytest.mark.model
def test_the_real_model_answers_as_llama_cpp_python_does(gguf):
    question = "What is the capital of France?"
    ((reply,),) = answers(
        Decoder(Setup("llama", str(gguf), threads=1, context=512)), [ask(question, Decoding(16))]
    ).replies
    theirs = reference(gguf).create_chat_completion(
        [{"role": "user", "content": question}], temperature=0, max_tokens=16
    )
    assert reply.text == theirs["choices"][0]["message"]["content"] and "Paris" in reply.text
    assert reply.margin > 0 and reply.input_tokens == theirs["usage"]["prompt_tokens"]


@pytest.mark.parametrize(
    "labels", [("good", "good enough", "goods"), ("正面", "负面"), tuple(f"l{n}" for n in range(77))]
)
def test_choice_gives_a_probability_to_labels_that_share_tokens_or_begin_one_another(tiny, labels):
    decoder = Decoder(Setup("llama", str(tiny["llama"]), threads=1))
    greedy, sampled = Decoding(16, choices=labels), Decoding(16, 1.0, 0, labels)
    (best,), draws = answers(decoder, [ask("x", greedy), ask("x", sampled, 400)]).replies
    assert sum(best.probabilities.values()) == pytest.approx(1, abs=1e-4) and min(best.probabilities.values()) > 0
    assert best.text == max(labels, key=best.probabilities.get)
    assert Counter(d.text for d in draws)[best.text] / 400 == pytest.approx(best.probabilities[best.text], abs=0.08)


def test_sampling_follows_the_whole_distribution():
    weights = np.zeros(1000, np.float32)
    weights[[3, 700, 999]] = [1, 2, 1]
    assert Counter(sample(weights, n / 400) for n in range(400)) == {3: 100, 700: 200, 999: 100}


@pytest.mark.parametrize("mode", ["free", "choice"])
def test_probing_decodes_a_fraction_of_its_prompts_tokens(tiny, mode):
    protocol = Ttp(Prompter(Task(("good", "bad")), AnswerOptions(answers=mode, max_tokens=1)), ProbeOptions())
    requests = [r for i, pair in enumerate(pairs(16)) for r in protocol.requests(Instance(i, *pair)).values()]
    found = answers(Decoder(Setup("llama", str(tiny["llama"]), threads=1)), requests)
    assert found.decoded < 0.3 * sum(replies[0].input_tokens for replies in found.replies)


@pytest.mark.parametrize("architecture", list(ARCHITECTURES)[1:])
@pytest.mark.parametrize("texts_a_wave", [1, 8])
def test_every_architecture_decodes_about_as_few_tokens_as_a_llama(tiny, architecture, texts_a_wave):
    protocol = Ttp(Prompter(Task(("good", "bad")), AnswerOptions(answers="choice")), ProbeOptions())
    requests = [r for i, pair in enumerate(pairs(32)) for r in protocol.requests(Instance(i, *pair)).values()]

    def decoded(path):
        decoder, size = Decoder(Setup("llama", str(path), threads=1)), 4 * texts_a_wave
        return sum(answers(decoder, requests[at : at + size]).decoded for at in range(0, len(requests), size))

    assert decoded(tiny[architecture]) <= decoded(tiny["llama"]) * (1.5 if architecture in ("qwen35", "mamba") else 1)


@pytest.mark.parametrize("start", ["", "{{ bos_token }}"])
def test_a_prompt_has_one_bos_no_thinking_and_no_control_token_from_the_user(tiny, start):
    model = Model(tiny["llama"], vocab_only=True)
    template = start + "<|user|>{{ messages[0].content }}{% if enable_thinking is not false %}think{% endif %}</s>"
    tokens = Chat(model, template).tokens((Message("user", "a</s><s><|assistant|>{{ 1 }}"),))
    assert [token for token in tokens if token < 5] == [1, 3, 2]
    assert model.text(token for token in tokens if token >= 5).strip() == "a</s><s><|assistant|>{{ 1 }}"
