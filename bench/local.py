"""The prefix tree beside the llama-cpp-python loop, llama-server at its best, and llama-bench's floor.

All use the same GGUF, prompts and threads, and every GPU layer that their build can. Loading is not timed.
"""

import tempfile
import time
from statistics import median

import anyio
from msgspec.structs import replace

from bench.common import parser, read, requests_for, show, smol
from bench.peers import llama
from uncttp.data import taskfile
from uncttp.data.task import Instance
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.llama.machine import cores
from uncttp.engine.providers.llama.models import pull
from uncttp.engine.request import Message
from uncttp.probing.options import AnswerOptions
from uncttp.probing.prompts import Prompter


async def ours(requests):
    """Seconds through the whole engine (worker process and cache included), and the tokens decoded."""
    with tempfile.TemporaryDirectory() as cache:
        model = ModelOptions(model=f"llama:{gguf}", cache=cache, threads=given.threads, workers=1)
        async with Invocation().engine(model, "bench") as engine:
            await engine.fill("", lambda: [replace(requests[0], messages=(Message("user", "Hello"),))], 1)
            started, before = time.monotonic(), engine.backend.decoded
            await engine.fill("", lambda: requests, len(requests))
            return time.monotonic() - started, engine.backend.decoded - before


def probing(answers):
    """Runs of requests that belong together. For the peers, all plain prompts come before the guided ones."""
    by_text = requests_for("sarcasm", rows[: given.texts], answers=answers)
    return [r for some in by_text for r in some], [s[:2] for s in by_text] + [s[2:] for s in by_text]


def evaluation():
    prompter, requests = Prompter(taskfile.load("sarcasm").task(()), AnswerOptions()), []
    for start in (-8, -16):  # two sets of four examples for each label
        examples = prompter.examples(Instance(0, *row) for row in rows[start:][:8])
        requests += [prompter.plain(Instance(0, text), examples, examples) for text, _ in rows[: 2 * given.texts]]
    return requests, [[request] for request in requests]


def server_seconds(runs, slots):
    """Each slot takes an unbroken stretch of the order, and so meets as few prefixes as can be."""
    lanes = [
        [r for run in runs[len(runs) * s // slots : len(runs) * (s + 1) // slots] for r in run] for s in range(slots)
    ]
    with llama.server(gguf, given.threads, slots) as url:
        return llama.through_server(url, lanes)


options = parser(__doc__)
options.add_argument("--model", default=smol("135M"), help="a GGUF path or hub repo")
options.add_argument("--jobs", nargs="+", default=["free", "choice", "4-shot"])
options.add_argument("--texts", type=int, default=64)
options.add_argument("--threads", type=int, default=cores())
options.add_argument("--slots", type=int, nargs="+", default=[1, 4, 16, 32])
options.add_argument("--rounds", type=int, default=3, help="the first tries every slot count; the rest, the best")
given = options.parse_args()
gguf, rows = pull(given.model), read(given.data / "sarcasm" / "train.csv")

table = []
for job in given.jobs:
    requests, runs = evaluation() if job == "4-shot" else probing(job)
    slots, ratios = given.slots, {}
    for _ in range(given.rounds):
        tried = {count: server_seconds(runs, count) for count in slots}
        slots = [min(tried, key=tried.get)]
        seconds, decoded = anyio.run(ours, requests)
        peers = {f"llama-server, {slots[0]} slots": tried[slots[0]]}
        if job == "free":
            peers["llama-cpp-python loop"] = llama.loop(gguf, given.threads, [r for run in runs for r in run])
        if job == "choice":
            peers["the floor"] = decoded / llama.prompt_speed(gguf, given.threads)
        print(job, f"{seconds:.1f} s, {decoded} tokens", tried, peers, flush=True)
        for peer, theirs in peers.items():
            ratios.setdefault(peer, []).append(theirs / seconds)
    table += [[job, peer, f"{median(r):.2f}", f"{min(r):.2f} to {max(r):.2f}"] for peer, r in ratios.items()]
show(["job", "against", "uncttp's speed over theirs", "range"], table)
