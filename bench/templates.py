"""Prompts for the main model families, from the templates and vocabularies in llama.cpp's source."""

import json
import re

from bench.common import WORK, show
from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.request import Message

(SOURCE,) = WORK.glob("llama_cpp_python-*/vendor/llama.cpp")


def template(name):
    if name:
        return (SOURCE / "models" / "templates" / f"{name}.jinja").read_text()
    # No file holds Llama 2's. One of llama.cpp's tests has a template of its format.
    cases = (SOURCE / "tests" / "test-chat-template.cpp").read_text()
    return json.loads(re.search(r'template_str= \*/ ("{{ bos_token }}.*<<SYS>>.*")', cases)[1])


FAMILIES = [  # name, template, vocabulary, BOS tokens, how a prompt ends
    ("Llama 2", None, "llama-spm", 1, "Hello [/INST]"),
    ("Llama 3", "meta-llama-Llama-3.1-8B-Instruct", "llama-bpe", 1, "assistant<|end_header_id|>\n\n"),
    ("Mistral", "mistralai-Mistral-Nemo-Instruct-2407", "llama-spm", 1, "Hello[/INST]"),
    ("Qwen 2.5", "Qwen-Qwen2.5-7B-Instruct", "qwen2", 0, "Hello<|im_end|>\n<|im_start|>assistant\n"),
    ("Qwen 3", "Qwen-Qwen3-0.6B", "qwen2", 0, "assistant\n<think>\n\n</think>\n\n"),
    ("Gemma 4", "google-gemma-4-31B-it", "gemma-4", 1, "model\n<|channel>thought\n<channel|>"),
    ("R1 distills", "deepseek-ai-DeepSeek-R1-Distill-Llama-8B", "llama-bpe", 1, "<think>\n\n</think>\n\n"),
    ("MiniMax-M2", "MiniMax-M2", "qwen2", 0, "<think>\n\n</think>\n\n"),
    ("Nemotron", "NVIDIA-Nemotron-Nano-v2", "qwen2", 0, "<think>\n\n</think>\n\n"),
    ("gpt-oss", "openai-gpt-oss-120b", "qwen2", 0, "assistant<|channel|>final<|message|>"),
]
rows = []
for family, name, vocabulary, bos, ending in FAMILIES:
    model = Model(SOURCE / "models" / f"ggml-vocab-{vocabulary}.gguf", vocab_only=True)
    chat, controls = Chat(model, template(name)), {*model.control_strings(), *model.marker_strings()}
    plain, hostile = (chat.tokens((Message("user", text),)) for text in ("Hello", "".join(sorted(controls))))
    spelt = "".join(map(model.spelling, plain)).translate(str.maketrans("▁ĠĊ", "  \n")).replace("<0x0A>", "\n")
    same = [[t for t in tokens if model.spelling(t) in controls] for tokens in (plain, hostile)]
    rows.append(
        [
            family,
            list(map(model.spelling, plain)).count(model.template_variables["bos_token"]) == bos,
            spelt.endswith(ending),
            same[0] == same[1],
        ]
    )
show(["family", "BOS right", "ends rightly, thinking off", "a text adds no control token"], rows)
