"""Whatever is shared, every result is that of its prompt run alone by transformers."""

from itertools import cycle

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.local.test_decoding import answers, ask, check_that_an_opening_makes_waves_repeatable, openings, waves
from tests.engine.local.test_states import states
from tests.helpers import pairs
from tests.tiny_transformers import ANY, ARCHITECTURES, ATTENDING, LLAMA, RECURRENT, SLOW, write_tiny
from uncttp.data.task import Instance, Task
from uncttp.engine.providers.local.decoding import trie
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.hf import attention
from uncttp.engine.providers.local.hf.blocks import lay_out
from uncttp.engine.providers.local.hf.folder import pull
from uncttp.engine.providers.local.hf.packing import can_pack
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.request import Decoding
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp

DEPTHS = Decoding(1, depths=(50, 100))


def decoder_of(model, **setup):
    return Decoder(Setup("hf", str(model), 1, **{"dtype": "float32"} | setup))


def reference(model):
    return transformers.AutoModelForCausalLM.from_pretrained(
        pull(str(model)), dtype=torch.float32, attn_implementation="eager"
    )


@torch.inference_mode()
def alone(model, prompt):
    """The logits, and the states halfway and at the end."""
    found = model(torch.tensor([prompt], device=model.device), output_hidden_states=True, use_cache=False)
    layers, count = found.hidden_states, model.config.num_hidden_layers
    halfway = layers[count // 2 - (model.config.model_type == "mamba")]  # Mamba's lack the embedding
    return found.logits[0, -1].numpy(), torch.cat([halfway[0, -1], layers[-1][0, -1]]).numpy()


def probing(rows, **how):
    protocol = Ttp(Prompter(Task(("good", "bad")), AnswerOptions(**how)), ProbeOptions())
    return [request for at, row in enumerate(rows) for request in protocol.requests(Instance(at, *row)).values()]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_any_waves_give_the_logits_of_prompts_alone(tiny_hf, architecture):
    runtime, model = decoder_of(tiny_hf(architecture), batch=32).runtime, reference(tiny_hf(architecture))

    @settings(max_examples=8)
    @given(waves, openings)
    def check(some, opening):
        runtime.clear()
        for wave, runtime.opening in zip(some[:4], cycle(opening)):
            found = {prompt: logits.copy() for _, prompt, logits in runtime.prefill(wave[:12])}
            assert sorted(found) == sorted(wave[:12])
            for prompt, logits in found.items():
                np.testing.assert_allclose(logits, alone(model, prompt)[0], atol=2e-4, rtol=0)

    check()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_after_an_opening_a_wave_has_the_very_same_replies_whatever_came_before(tiny_hf, architecture):
    check_that_an_opening_makes_waves_repeatable(lambda: decoder_of(tiny_hf(architecture)))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_states_are_those_of_prompts_alone_and_come_with_the_answers(tiny_hf, architecture):
    decoder, model = decoder_of(tiny_hf(architecture), batch=32), reference(tiny_hf(architecture))
    texts = ["b" * 70, "a short one", "a short one too", "c"]
    both = answers(decoder, [ask(text, how) for text in texts for how in (Decoding(3), DEPTHS)])
    expected = [alone(model, decoder.chat.tokens(ask(text, DEPTHS).messages))[1] for text in texts]
    np.testing.assert_allclose(states(both), expected, rtol=2e-3, atol=2e-3)
    assert (
        both.decoded
        == answers(decoder_of(tiny_hf(architecture), batch=32), [ask(t, Decoding(3)) for t in texts]).decoded
    )


@pytest.mark.model
@pytest.mark.parametrize("repo", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_a_real_models_logits_and_states_are_those_of_prompts_alone(repo):
    decoder, model = decoder_of(repo), reference(repo)
    decoder.runtime.read_states(DEPTHS.depths)
    total = 0
    for texts in (["What a day!", "What a dull day."], ["Never again"]):  # the second reuses the first's cache
        prompts = sorted({decoder.chat.tokens(one.messages) for one in probing((text, "good") for text in texts)})
        total += sum(map(len, prompts))
        for _, prompt, logits in decoder.runtime.prefill(prompts):
            expected_logits, expected_state = alone(model, prompt)
            np.testing.assert_allclose(logits, expected_logits, atol=2e-3, rtol=0)
            state = np.frombuffer(decoder.runtime.states[prompt], "<f2")
            np.testing.assert_allclose(state, expected_state, rtol=2e-3, atol=2e-3)
    assert decoder.runtime.decoded < 0.5 * total


@pytest.mark.model
def test_a_real_model_passes_the_check_in_16_bits_and_is_asked_as_transformers_would_ask_it():
    repo, question = "HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of France?"
    decoder, request = decoder_of(repo, dtype="bfloat16"), ask(question, Decoding(16))
    ((reply,),) = answers(decoder, [request]).replies
    tokenizer = transformers.AutoTokenizer.from_pretrained(pull(repo))
    theirs = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
    assert list(decoder.chat.tokens(request.messages)) == theirs["input_ids"]
    assert (reply.text, reply.finish) == ("The capital of France is Paris.", "stop")
    assert not any("check" in note for note in decoder.ready.notes)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_greedy_replies_are_those_of_prompts_alone_beside_samples_that_part_from_them(tiny_hf, architecture):
    decoder, model = decoder_of(tiny_hf(architecture)), reference(tiny_hf(architecture))
    warm = Decoding(5, temperature=1.0, seed=0)
    requests = [ask(f"text {i}" * i, *how) for i in range(1, 4) for how in ((Decoding(5), 1), (warm, 3))]
    replies = answers(decoder, requests).replies
    for request, (reply,) in zip(requests[::2], replies[::2], strict=True):
        prompt, tokens = decoder.chat.tokens(request.messages), ()
        while len(tokens) < 5 and (token := int(alone(model, prompt + tokens)[0].argmax())) != 2:
            tokens += (token,)
        assert reply.text == decoder.chat.vocabulary.text(tokens)
    assert any(len({draw.text for draw in draws}) > 1 for draws in replies)


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text", "qwen3_5_text", "bloom"])
def test_a_labels_probability_is_that_of_its_tokens_decoded_alone(tiny_hf, architecture):
    labels = ("AAAAAAAAAA1", "AAAAAAAAAA2X", "AAAAAAAAAA2Y", "B")  # with forks further apart than a window is long
    decoder, model = decoder_of(tiny_hf(architecture)), reference(tiny_hf(architecture))
    ((reply,),) = answers(decoder, [request := ask("x", Decoding(16, choices=labels))]).replies
    prompt, found, seen = decoder.chat.tokens(request.messages), trie.Trie(decoder.chat, labels), {}
    while forks := found.odds(seen, 1.0).to_open(0, decisive=False):
        seen |= {fork: alone(model, prompt + fork.path)[0][fork.tokens] for fork in forks}
    assert len(seen) > 3 and list(reply.probabilities.values()) == pytest.approx(found.odds(seen, 1.0).least, abs=1e-4)


@pytest.mark.parametrize("architecture", [*ATTENDING, *RECURRENT, "mamba"])
def test_windows_and_hybrids_share_their_prefixes_within_waves_and_between_them(tiny_hf, architecture):
    decoder, requests = decoder_of(tiny_hf(architecture)), probing(pairs(12), answers="choice")
    found = [answers(decoder, requests[at : at + 16]) for at in range(0, len(requests), 16)][1:]
    asked = sum(replies[0].input_tokens for wave in found for replies in wave.replies)
    assert sum(wave.decoded for wave in found) < 0.2 * asked


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_only_an_architecture_that_needs_a_slower_path_is_said_to(tiny_hf, architecture):
    assert any("right but slower" in note for note in decoder_of(tiny_hf(architecture)).ready.notes) == (
        architecture in SLOW
    )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_check_catches_a_layer_that_sees_across_branches(tiny_hf, monkeypatch, dtype):
    monkeypatch.setattr("uncttp.engine.providers.local.hf.recurrence.Recurrence.slots", lambda *_: [])
    assert "its logits differ" in decoder_of(tiny_hf("lfm2"), dtype=dtype).ready.notes[0]


@pytest.mark.parametrize("architecture", ["gemma3", "mistral3"])
def test_a_model_that_also_reads_images_is_run_for_its_text(architecture):
    folder, sizes = write_tiny("model", "llama"), ANY | LLAMA | {"head_dim": 8}
    config = transformers.AutoConfig.for_model(architecture, text_config=sizes, vision_config=sizes)
    (model := transformers.AutoModelForImageTextToText.from_config(config).eval()).save_pretrained(folder)
    decoder = decoder_of(folder)
    for _, prompt, logits in decoder.runtime.prefill([(5, 6, 7, 8), (5, 6, 9)]):
        np.testing.assert_allclose(logits, model(torch.tensor([prompt])).logits[0, -1].detach(), atol=2e-4)
    assert not decoder.ready.notes


@pytest.mark.parametrize(
    ("architecture", "trims", "packed"), [("llama", True, True), ("gpt_oss", False, True), ("mamba", True, False)]
)
def test_a_shortcut_is_taken_only_where_the_architecture_bears_it(tiny_hf, architecture, trims, packed):
    network = decoder_of(tiny_hf(architecture)).runtime.network
    assert network.trims == trims
    assert any(one.is_mkldnn for one in network.module.parameters()) == (
        packed and can_pack(network.device, network.dtype)
    )


@pytest.mark.parametrize(("architecture", "drops_it"), [("mamba", True), ("qwen3_5_text", False), ("falcon_h1", False)])
def test_the_check_catches_a_state_that_is_dropped_even_where_rounding_is_as_large(tiny_hf, architecture, drops_it):
    notes = decoder_of(tiny_hf(architecture), dtype="bfloat16").ready.notes
    assert any("one token at a time" in note for note in notes) == drops_it


def test_a_window_that_is_longer_than_the_check_still_holds():
    folder = write_tiny("model", "mistral", sliding_window=100)
    prompt = tuple(range(5, 250))
    ((_, _, logits),) = decoder_of(folder).runtime.prefill([prompt])
    np.testing.assert_allclose(logits, alone(reference(folder), prompt)[0], atol=2e-4)


def test_a_text_is_refused_past_the_length_at_which_all_its_positions_would_change():
    factors = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
    decoder = decoder_of(write_tiny("model", "phi3", rope_parameters=factors, original_max_position_embeddings=64))
    (short,), (long,) = answers(decoder, [ask("a" * length, Decoding(1)) for length in (50, 70)]).replies
    assert short.answered and "in a context of 64" in long.rejected and "larger" not in long.rejected


@pytest.mark.parametrize("architecture", ["llama", "qwen3_5_text"])
def test_a_pass_for_a_middle_layer_stops_there_and_spoils_no_later_answer(tiny_hf, architecture, monkeypatch):
    texts, middle = [f"a long shared beginning, and then {n}" for n in range(6)], Decoding(1, depths=(50,))
    decoder, full = (decoder_of(tiny_hf(architecture)) for _ in range(2))
    expected = answers(full, [ask(text, how) for text in texts for how in (Decoding(3), middle)])
    with monkeypatch.context() as patch:
        patch.setattr(decoder.runtime.network.module.model.layers[2], "forward", None)
        found = [answers(decoder, [ask(text, middle) for text in some]) for some in (texts[:2], texts[2:4], texts[4:])]
    np.testing.assert_allclose(np.vstack(list(map(states, found))), states(expected), rtol=2e-3, atol=2e-3)
    later = answers(decoder, [ask(text, Decoding(3)) for text in texts])
    assert [one.text for (one,) in later.replies] == [one.text for (one,) in expected.replies[::2]]


def test_a_small_context_gives_the_same_replies_and_its_cells_are_used_again(tiny_hf):
    requests = probing(pairs(30), max_tokens=3)
    small, large = (answers(decoder_of(tiny_hf("llama"), context=cells), requests) for cells in (512, 8192))
    assert small.decoded > 3 * 512 and all(draws[0].answered for draws in small.replies)
    assert [[one.text for one in draws] for draws in small.replies] == [
        [one.text for one in draws] for draws in large.replies
    ]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 40)), min_size=1, max_size=20))
def test_each_token_of_a_block_sees_its_own_path_and_nothing_else(branches):
    paths = [np.r_[:shared, 100 * at : 100 * at + own] for at, (shared, own) in enumerate(branches, 1)]
    path_of = np.repeat(range(len(paths)), [own for _, own in branches])
    positions = np.concatenate([np.arange(shared, shared + own) for shared, own in branches])
    blocks = lay_out(paths, path_of, positions)
    assert list(dict.fromkeys(blocks.tokens.ravel())) == list(range(len(positions)))
    for (block, at), token in np.ndenumerate(blocks.tokens):
        seen = blocks.visible[block, at]
        assert sorted(blocks.cells[block, seen]) == list(paths[path_of[token]][: positions[token] + 1])
        assert sorted(blocks.key_positions[block, seen]) == list(range(positions[token] + 1))


def test_attention_refuses_a_term_that_it_does_not_know():
    with pytest.raises(NotImplementedError, match="position_bias"):
        attention._attend(None, *[torch.zeros(1, 1, 1, 1)] * 3, None, position_bias=torch.zeros(1))
