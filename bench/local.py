"""uncttp's two engines beside vLLM, llama-server and the llama-cpp-python loop, each at its best, taking turns.

All have the same weights, prompts and cores. Loading is not timed. The others are compared with the first tool.
"""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import msgspec
import torch
from transformers import AutoConfig

from bench import engine
from bench.common import parser, read, requests_for, show, smol
from bench.peers import llama, vllm
from uncttp.data import taskfile
from uncttp.data.task import Instance
from uncttp.engine.providers.local.hf import content, folder
from uncttp.engine.providers.local.llama.models import pull
from uncttp.engine.providers.local.machine import cores, has_bf16
from uncttp.probing.options import AnswerOptions
from uncttp.probing.prompts import Prompter

_BEST = {"dtype": "bfloat16" if has_bf16() else "float32", "block_size": 32}  # the smallest block that it takes
VLLM = [_BEST, _BEST | {"copies": 2}, _BEST | {"block_size": 128}, _BEST | {"preload": False}]


def probing(answers):
    """Our requests, and the peers' in runs that belong together. All plain prompts come before the guided ones.

    With `choice`, the samples follow from the greedy prompt's logits, so the peers are spared them.
    """
    by_text = requests_for("sarcasm", rows[: given.texts], answers=answers)
    plain = [some[: 1 if answers == "choice" else 2] for some in by_text]
    return [request for some in by_text for request in some], plain + [some[2:] for some in by_text]


def evaluation():
    prompter, requests = Prompter(taskfile.load("sarcasm").task(()), AnswerOptions()), []
    for start in (-8, -16):  # two sets of four examples for each label
        examples = prompter.examples(Instance(0, *row) for row in rows[start:][:8])
        requests += [prompter.plain(Instance(0, text), examples, examples) for text, _ in rows[: given.texts]]
    return requests, [[request] for request in requests]


def server_seconds(runs, slots):
    """Each slot takes an unbroken stretch of the order, and so meets as few prefixes as can be."""
    lanes = [
        [r for run in runs[len(runs) * s // slots : len(runs) * (s + 1) // slots] for r in run] for s in range(slots)
    ]
    with llama.server(pull(given.model), cores(), slots) as url:
        return llama.through_server(url, lanes), 0


def beside_a_busy_process(measure):
    with subprocess.Popen([sys.executable, "-c", "import os\nwhile os.getppid() > 1: sum(range(10**6))"]) as busy:
        try:
            return measure()
        finally:
            busy.kill()


def in_the_other_checkout(requests):
    command = [given.against / ".venv/bin/python", "-P", Path(engine.__file__).absolute(), f"llama:{pull(given.model)}"]
    own = os.environ | {"PYTHONPATH": str(given.against.absolute())}
    return json.loads(subprocess.check_output(command, input=msgspec.json.encode(requests), env=own))


def matrix_rate():
    """Operations a second of torch on large matrices, in the CPU's fastest format."""
    torch.set_num_threads(cores())

    def seconds(matrix):
        started = time.monotonic()
        torch.nn.functional.linear(matrix, matrix)
        return time.monotonic() - started

    matrices = [torch.randn(2048, 2048).to(kind) for kind in {torch.float32, getattr(torch, _BEST["dtype"])}]
    return 2 * 2048**3 / min(seconds(matrix) for matrix in matrices for _ in range(15))


def contenders(requests, runs):
    """By tool, its settings. Each gives seconds, and the tokens that it decoded if it tells them."""
    found = {
        "vllm": {name: partial(answer, runs) for name, answer in vllms.items()},
        "llama-server": {f"{n} slots": partial(server_seconds, runs, n) for n in given.slots},
        "loop": {"": lambda: (llama.loop(pull(given.model), cores(), [one for run in runs for one in run]), 0)},
        "against": {"": partial(in_the_other_checkout, requests)},
    }
    for kind in ("hf", "llama"):
        ours = partial(engine.through_engine, f"{kind}:{given.model}", requests)
        found[kind] = {"": ours}
        found[f"{kind}-2-workers"] = {"": partial(ours, workers=2)}
        found[f"{kind}-busy"] = {"": partial(beside_a_busy_process, ours)}
    return {tool: found[tool] for tool in given.tools}


def race(job):
    requests, runs = evaluation() if job == "4-shot" else probing(job)
    tools, seconds, tokens, rates = contenders(requests, runs), defaultdict(list), {}, []
    for answer in vllms.values():
        answer(runs[:: len(runs) // 4])  # it compiles when it meets a new shape
    for _ in range(given.rounds):
        rates.append(matrix_rate())
        for tool, settings in tools.items():
            tried = {name: measure() for name, measure in settings.items()}
            print(job, tool, {name: round(found[0], 2) for name, found in tried.items()}, flush=True)
            best = min(tried, key=tried.get)
            tools[tool], tokens[tool] = {best: settings[best]}, tried[best][1]
            seconds[tool].append(tried[best][0])
    print(f"Matrix products: {median(rates) / 1e9:.0f} GFLOPS")
    for tool, some in seconds.items():
        leads = [theirs / ours for theirs, ours in zip(some, seconds[given.tools[0]], strict=True)]
        share = median(2 * weights * tokens[tool] / one / rate for one, rate in zip(some, rates, strict=True))
        cells = [f"{given.texts / median(some):.2f}", f"{tokens[tool] / given.texts:.0f}", f"{share:.0%}"]
        yield [job, tool, *tools[tool], *cells, f"{median(leads):.2f} ({min(leads):.2f} to {max(leads):.2f})"]


OURS = [kind + how for kind in ("hf", "llama") for how in ("", "-2-workers", "-busy")]
options = parser(__doc__)
options.add_argument("--model", default=smol("135M"), help="a hub repo")
options.add_argument("--jobs", nargs="+", default=["choice", "free", "4-shot"])
options.add_argument(
    "--tools", nargs="+", default=["hf", "vllm"], choices=[*OURS, "vllm", "llama-server", "loop", "against"]
)
options.add_argument("--against", type=Path, help="another checkout, after its own `make install`: its llama: is timed")
options.add_argument("--texts", type=int, default=128)
options.add_argument("--slots", type=int, nargs="+", default=[1, 4, 16, 32])
options.add_argument("--vllm", type=json.loads, nargs="+", default=VLLM, help="its settings, each as JSON")
options.add_argument(
    "--rounds", type=int, default=3, help="the first tries every setting of a peer; the rest, the best"
)
given = options.parse_args()
source, rows = folder.pull(given.model), read(given.data / "sarcasm" / "train.csv")
config = AutoConfig.from_pretrained(source)
# Those that every token is multiplied by.
weights = content.parameter_count(source) - config.vocab_size * config.hidden_size * (2 - config.tie_word_embeddings)

with ExitStack() as stack:
    settings = given.vllm if "vllm" in given.tools else []
    vllms = {json.dumps(one): stack.enter_context(vllm.started(source, cores(), **one)) for one in settings}
    table = [row for job in given.jobs for row in race(job)]
show(["job", "tool", "at", "texts/s", "tokens a text", "of the matrix rate", f"lead of {given.tools[0]}"], table)
