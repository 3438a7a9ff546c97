"""Flip 5% of the training labels on purpose: how many of the audit's top 5% are those, and of cleanlab's?

cleanlab runs in its own environment, which `bench/setup.sh` makes.
"""

import json
import random
import subprocess
from pathlib import Path

import numpy as np

import uncttp
from bench.common import TASKS, parser, peer_python, read, show
from bench.fits import OUT, on_its_test
from uncttp.classify.embedding.encoder import Encoder
from uncttp.classify.embedding.models import ENGLISH


def flipped(rows, seed):
    chance, labels = random.Random(seed), sorted({label for _, label in rows})
    flips = set(chance.sample(range(len(rows)), round(0.05 * len(rows))))
    others = {label: [other for other in labels if other != label] for label in labels}
    return flips, [(text, chance.choice(others[y]) if at in flips else y) for at, (text, y) in enumerate(rows)]


def ours(task, rows, seed):
    """The audit learns heads of its own. The fit's methods only decide what the cache holds for it."""
    options = {"methods": "hidden,embedding"} if task in TASKS else {"methods": "embedding", "model": None}
    on_its_test(given.data, name := f"audit/{task}-{seed}", task, rows, **options)
    return [row["id"] for row in uncttp.audit(OUT / name)]


def cleanlab(rows):
    texts, labels = zip(*rows, strict=True)
    vectors = Encoder(ENGLISH).embed(texts, OUT / "cache")
    np.savez(path := OUT / "audit" / "cleanlab.npz", vectors=vectors, labels=np.unique(labels, return_inverse=True)[1])
    command = [peer_python("cleanlab"), Path(__file__).parent / "peers" / "cleanlab_job.py", path]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=1800).stdout)


def trial(task, seed):
    flips, rows = flipped(read(given.data / task / "train.csv"), seed)
    rankings = {"uncttp": ours(task, rows, seed), **cleanlab(rows)}
    return {name: 100 * len(flips.intersection(ids[: len(flips)])) / len(flips) for name, ids in rankings.items()}


options = parser(__doc__)
options.add_argument("--tasks", nargs="+", default=[*TASKS, "banking"])
options.add_argument("--trials", type=int, default=10, help="each flips other labels; Banking77 has a third as many")
given = options.parse_args()
for task in given.tasks:
    trials = [trial(task, seed) for seed in range(given.trials if task in TASKS else -(-given.trials // 3))]
    found = {name: [one[name] for one in trials] for name in trials[0]}
    table = [[name, f"{np.mean(some):.1f}", f"{min(some):.1f} to {max(some):.1f}"] for name, some in found.items()]
    show([f"{task}, {len(trials)} trials", "flips among the top 5%", "range"], table)
