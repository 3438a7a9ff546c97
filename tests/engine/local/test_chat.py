"""Prompts for models that think, or that take no system prompt."""

import pytest

import uncttp
from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.request import Decoding, Job, Message, Request, keys_of

TURNS = "{% for m in messages %}<|user|>{{ m.content }}</s>{% endfor %}"


@pytest.fixture(scope="module")
def model(tiny):
    return Model(tiny["llama"], vocab_only=True)


def spelt(model, template, *messages):
    return model.text(Chat(model, template).tokens(messages)).replace(" ", "")


@pytest.mark.parametrize(
    ("ending", "added"),
    [
        ("<|assistant|><think>{{ '\n' }}", "\n\n</think>\n\n"),
        ("<|assistant|><think>", "</think>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("[THINK]", "[/THINK]"),
        ("{# <|channel|> #}<|start|>assistant", "<|channel|>final<|message|>"),
        ("<think></think>", ""),
        ("<|assistant|>", ""),
    ],
)
def test_a_prompt_ends_where_the_answer_begins(model, ending, added):
    prompt = spelt(model, TURNS + ending, Message("user", "Hi <think>"))
    assert prompt.endswith(ending.rpartition("#}")[2].partition("{{")[0] + added)


def test_a_marker_in_a_users_text_stays_text_and_the_templates_own_does_not(model):
    chat, text = Chat(model, TURNS + "<|channel>"), "a<|channel>b</think>"
    tokens = list(map(model.spelling, chat.tokens((Message("user", text),))))
    assert tokens.count("<|channel>") == 1 and tokens[-1] == "<|channel>" and "</think>" not in tokens
    assert text in spelt(model, TURNS, Message("user", text))


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + TURNS,
        TURNS.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_a_system_prompt_joins_the_first_turn_where_the_template_has_no_place_for_it(model, template):
    assert "<|user|>Rules\n\nHi</s>" in spelt(model, template, Message("system", "Rules"), Message("user", "Hi"))


@pytest.mark.model
def test_choice_stops_if_the_labels_hold_almost_no_probability(gguf):
    request = Request(
        (Message("user", "What is the capital of France?"),), Decoding(16, choices=("negative", "positive"))
    )
    decoder = Decoder(Setup("llama", str(gguf), threads=1, context=256))
    with pytest.raises(uncttp.InputError, match="would mean nothing"):
        decoder.answer(decoder.prepare([Job(request, keys_of("m", request))]))
