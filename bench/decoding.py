"""What a local model has to decode: by its architecture, with many labels, and for a head on a middle layer."""

import random
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from huggingface_hub import hf_hub_download
from msgspec.structs import replace

from bench.common import parser, read, requests_for, show, smol
from bench.engine import through_engine
from tests.tiny_models import ARCHITECTURES, write_tiny
from uncttp.classify.features import DEPTHS
from uncttp.data.task import Instance, Task
from uncttp.engine.providers.local.decoding import trie
from uncttp.engine.providers.local.decoding.decoder import Decoder
from uncttp.engine.providers.local.llama.models import pull
from uncttp.engine.providers.local.machine import cores
from uncttp.engine.providers.local.worker_api import Setup
from uncttp.engine.request import Decoding, Job, keys_of
from uncttp.probing.options import AnswerOptions, ProbeOptions
from uncttp.probing.prompts import Prompter
from uncttp.probing.ttp import Ttp


def architectures():
    """With random weights and SmolLM2's tokenizer. The prompts are longer than the sliding window."""
    tokenizer, tokens = Path(hf_hub_download(smol("135M"), "tokenizer.json")).parent, {}
    requests = [r for some in requests_for("sarcasm", sarcasm[:256], answers="free", max_tokens=1) for r in some]
    with tempfile.TemporaryDirectory() as folder:
        for name in ARCHITECTURES:
            path = write_tiny(Path(folder) / name, name, tokenizer, 49152)
            tokens[name] = through_engine(f"llama:{path}", requests)[1]
    rows = [[name, f"{count / 256:.1f}", f"{count / tokens['llama']:.2f}"] for name, count in tokens.items()]
    show(["architecture", "tokens a text", "against Llama"], rows)


def banking_requests(answers, count):
    rows = read(given.data / "banking" / "train.csv")
    task = Task(tuple(sorted({label for _, label in rows})))
    protocol = Ttp(Prompter(task, AnswerOptions(answers=answers)), ProbeOptions())
    texts = random.Random(0).sample(rows, count)
    return [request for row in texts for request in protocol.requests(Instance(0, *row)).values()]


def labels():
    """The first text pays for the instructions, and is not counted."""
    found = {"free": [], "choice": []}
    for _ in range(given.rounds):
        for answers, rounds in found.items():
            requests = banking_requests(answers, 1 + given.texts)
            rounds.append(through_engine(f"llama:{gguf}", requests[4:], first=requests[:4]))
    rows = [
        [answers, *(f"{median(x) / given.texts:.3f}" for x in zip(*r, strict=True))] for answers, r in found.items()
    ]
    show(["answers", "seconds a further text", "tokens"], rows)


def tolerance():
    """How far the search's answers and probabilities are from those of the whole trie."""
    jobs = [Job(r, keys_of("", r)) for r in banking_requests("choice", 32) if not r.decoding.temperature]

    def probabilities():
        decoder = Decoder(Setup("llama", str(gguf), cores()))
        return np.array([list(one.probabilities.values()) for (one,) in decoder.answer(decoder.prepare(jobs)).replies])

    searched, bound, trie.TOLERANCE = probabilities(), trie.TOLERANCE, 0
    exact, trie.TOLERANCE = probabilities(), bound
    changed = (searched.argmax(axis=1) != exact.argmax(axis=1)).sum()
    show(["prompts", "other answers", "largest error"], [[len(jobs), changed, f"{np.abs(searched - exact).max():.3f}"]])


def depths():
    plain = [some[0] for some in requests_for("sarcasm", sarcasm[: 4 * given.texts], answers="choice")]
    asked = {"zero-shot": plain}
    for count in range(1, len(DEPTHS) + 1):
        asked[DEPTHS[count - 1]] = [replace(one, decoding=Decoding(1, depths=DEPTHS[:count])) for one in plain]
    rounds = [
        [through_engine(f"llama:{gguf}", some[1:], first=some[:1])[0] for some in asked.values()]
        for _ in range(given.rounds)
    ]
    leads = np.array(rounds)[:, :1] / np.array(rounds)
    rows = [
        [name, f"{np.median(r):.2f}", f"{r.min():.2f} to {r.max():.2f}"] for name, r in zip(asked, leads.T, strict=True)
    ]
    show(["deepest layer, in percent", "speed over zero-shot", "range"], rows)


PARTS = {part.__name__: part for part in (architectures, labels, tolerance, depths)}
options = parser(__doc__)
options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
options.add_argument("--model", default=smol("135M"))
options.add_argument("--texts", type=int, default=64)
options.add_argument("--rounds", type=int, default=3)
given = options.parse_args()
gguf, sarcasm = pull(given.model), read(given.data / "sarcasm" / "train.csv")
for part in given.parts:
    PARTS[part]()
