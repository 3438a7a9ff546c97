"""uncttp beside vLLM, llama-server and the llama-cpp-python loop, each at its best, taking turns.

All have the same weights, prompts and cores. Loading is not timed.
"""

import json
import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median

import torch

from bench.common import parser, read, requests_for, show, smol, through_engine
from bench.peers import llama, vllm
from uncttp.data import taskfile
from uncttp.data.task import Instance
from uncttp.engine.providers.local.llama.model import Model
from uncttp.engine.providers.local.llama.models import pull
from uncttp.engine.providers.local.machine import cores
from uncttp.probing.options import AnswerOptions
from uncttp.probing.prompts import Prompter

_BF16 = {"dtype": "bfloat16", "block_size": 32}  # the smallest block that its CPU attention takes
VLLM = [_BF16, _BF16 | {"copies": 2}, _BF16 | {"block_size": 128}, _BF16 | {"dtype": "float32"}]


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
    with llama.server(gguf, given.threads, slots) as url:
        return llama.through_server(url, lanes)


def matrix_rate():
    """Operations a second of torch on large matrices, at its best in BF16 or float32."""
    torch.set_num_threads(given.threads)

    def seconds(matrix):
        started = time.monotonic()
        torch.nn.functional.linear(matrix, matrix)
        return time.monotonic() - started

    matrices = [torch.randn(2048, 2048).to(kind) for kind in (torch.bfloat16, torch.float32)]
    return 2 * 2048**3 / min(seconds(matrix) for matrix in matrices for _ in range(15))


def contenders(job, requests, runs):
    """By tool, its settings. Each gives seconds, and the tokens that it decoded if it tells them."""
    found = {
        "uncttp": {"defaults": lambda: through_engine(gguf, requests, threads=given.threads)},
        "uncttp, 2 workers": {"": lambda: through_engine(gguf, requests, threads=given.threads // 2, workers=2)},
        "vLLM": {name: lambda answer=answer: answer(runs) for name, answer in vllms.items()},
        "llama-server": {f"{n} slots": lambda n=n: (server_seconds(runs, n), 0) for n in given.slots},
    }
    if job == "free":
        every = [request for run in runs for request in run]
        found["llama-cpp-python loop"] = {"": lambda: (llama.loop(gguf, given.threads, every), 0)}
    return {tool: settings for tool, settings in found.items() if settings}


def race(job):
    requests, runs = evaluation() if job == "4-shot" else probing(job)
    tools, seconds, tokens, rates = contenders(job, requests, runs), defaultdict(list), {}, []
    for answer in vllms.values():
        answer(runs[:: len(runs) // 16])  # it compiles when it meets a new shape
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
        leads = [[theirs / ours for theirs, ours in zip(some, seconds[own], strict=True)] for own in list(seconds)[:2]]
        share = median(2 * weights * tokens[tool] / one / rate for one, rate in zip(some, rates, strict=True))
        cells = [f"{given.texts / median(some):.1f}", f"{tokens[tool] / given.texts:.0f}", f"{share:.0%}"]
        yield [job, tool, *tools[tool], *cells, *(f"{median(r):.2f} ({min(r):.2f} to {max(r):.2f})" for r in leads)]


options = parser(__doc__)
options.add_argument("--model", default=smol("135M"), help="a hub repo, or a GGUF's path with an empty --vllm")
options.add_argument("--jobs", nargs="+", default=["choice", "free", "4-shot"])
options.add_argument("--texts", type=int, default=128)
options.add_argument("--threads", type=int, default=cores())
options.add_argument("--slots", type=int, nargs="*", default=[1, 4, 16, 32])
options.add_argument("--vllm", type=json.loads, nargs="*", default=VLLM, help="its settings, each as JSON")
options.add_argument(
    "--rounds", type=int, default=3, help="the first tries every setting of a peer; the rest, the best"
)
given = options.parse_args()
gguf, rows = pull(given.model), read(given.data / "sarcasm" / "train.csv")
model = Model(gguf)
weights = model.parameter_count - model.vocabulary_size * model.width  # those that every token is multiplied by

with ExitStack() as stack:
    vllms = {
        json.dumps(one): stack.enter_context(vllm.started(given.model, given.threads, **one)) for one in given.vllm
    }
    table = [row for job in given.jobs for row in race(job)]
show(["job", "tool", "at", "texts/s", "tokens a text", "of the matrix rate", "uncttp's lead", "with 2 workers"], table)
