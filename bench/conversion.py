"""The converted GGUF against transformers on the original weights: tokens and logits."""

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench.common import parser, read, show, smol
from uncttp.data.task import Instance, Task
from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.llama.context import Context
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.llama.models import pull
from uncttp.probing.options import AnswerOptions
from uncttp.probing.prompts import Prompter

options = parser(__doc__)
options.add_argument("--repo", default=smol("135M"))
options.add_argument("--texts", type=int, default=8)
given = options.parse_args()

prompter = Prompter(Task(("sarcastic", "non-sarcastic")), AnswerOptions())
texts = read(given.data / "sarcasm" / "train.csv", given.texts)
messages = [prompter.plain(Instance(0, text)).messages for text, _ in texts]
model = Model(pull(given.repo))
tokens = list(map(Chat(model).tokens, messages))
ours = {prompt: logits.copy() for _, prompt, logits in Context(model, 4096, 1, 512).prefill(tokens)}

tokenizer = AutoTokenizer.from_pretrained(given.repo)
tokenizer.chat_template = tokenizer.chat_template.replace('strftime_now("%d %B %Y")', '"26 July 2024"')  # as in ours
reference = AutoModelForCausalLM.from_pretrained(given.repo, dtype=torch.float32)
rows = []
for (message,), prompt in zip(messages, tokens, strict=True):
    turn = [{"role": "user", "content": message.content}]
    ids = tokenizer.apply_chat_template(
        turn, add_generation_prompt=True, return_dict=True, return_tensors="pt", enable_thinking=False
    )
    with torch.no_grad():
        theirs = reference(**ids, logits_to_keep=1).logits[0, -1].numpy()
    same_tokens = tuple(ids["input_ids"][0].tolist()) == prompt
    rows.append([same_tokens, theirs.argmax() == ours[prompt].argmax(), f"{np.abs(theirs - ours[prompt]).max():.3f}"])
show(["same tokens", "same first answer token", "largest logit difference"], rows)
