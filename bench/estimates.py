"""What a dry run takes, and how far its sample is from a count of every prompt."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path
from statistics import median

from bench.common import UNCTTP, measured, numbered, parser, read, show, uncttp, write
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import in_a_process

IN_FULL = """
from uncttp.cli import main
from uncttp.engine.engine import Engine
Engine.rough = property(lambda _: False, lambda *_: None)
main()
"""


def jobs(folder, url):
    """Predicting uses an example file with one example of each label. A tenth of its texts are cached."""
    banking, cache = given.data.absolute() / "banking" / "train.csv", ["--cache", folder / "cache"]
    model = ["--model", "openai:m", "--base-url", url, "--price", "0.15,0.6", *cache]
    (folder / "cache").mkdir()
    many = ["--model", "openai:gpt-4o-mini", "--price", "0.15,0.6", *cache, "--out", folder / "unused"]
    yield "run, 150 labels", ["run", given.data.absolute() / "clinc" / "train.csv", *many]
    yield "run", ["run", banking, *model, "--out", folder / "unused"]
    uncttp("run", banking, *model, "--out", folder / "run", "--methods", "random", "--seeds", 1, "--samples", 0)
    uncttp("select", folder / "run", "--method", "random", "--out", folder / "examples.json")
    texts, predict = list(numbered(read(banking), given.texts)), ["predict", folder / "examples.json"]
    uncttp(*predict, write(folder / "some.csv", texts[::10]), *model, "--out", folder / "some-labelled.csv")
    yield "predict", [*predict, write(folder / "all.csv", texts), *model, "--out", folder / "labelled.csv"]


def cpu_seconds(checkout, words, folder):
    """On a copy of the cache, so that no round finds the embeddings that another left."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder / "cache", copy, dirs_exist_ok=True)
        used = measured([*UNCTTP, *words, "--cache", copy], cwd=folder, env=os.environ | {"PYTHONPATH": str(checkout)})
    assert used.status == 0, f"{words[0]} failed in {checkout}"
    return round(used.cpu, 2)


def figures(command):
    return json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout)


options = parser(__doc__)
options.add_argument("--texts", type=int, default=200_000)
options.add_argument("--rounds", type=int, default=3)
options.add_argument("--against", type=Path, help="another checkout, which takes turns with this one")
options.add_argument("--jobs", type=int, help="only the first so many: 150 labels, 77 labels, and predicting")
given, table = options.parse_args(), []
with tempfile.TemporaryDirectory() as name, in_a_process(Behaviour()) as url:
    for job, words in islice(jobs(Path(name), url), given.jobs):
        words, checkouts = [*words, "--dry-run", "--json"], filter(None, [Path.cwd(), given.against])
        seconds = {checkout: [] for checkout in checkouts}
        for checkout in seconds:  # so that no round pays for compiling its modules
            cpu_seconds(checkout.absolute(), words, Path(name))
        for _ in range(given.rounds):
            for checkout, some in seconds.items():
                some.append(cpu_seconds(checkout.absolute(), words, Path(name)))
        print(job, seconds, flush=True)
        found, exact = figures([*UNCTTP, *words]), figures([sys.executable, "-c", IN_FULL, *words])
        errors = [f"{found[key]:,} ({found[key] / exact[key] - 1:+.2%})" for key in ("requests", "input_tokens")]
        shares = [f"{one['cached'] / (one['cached'] + one['requests']):.1%}" for one in (found, exact)]
        table.append([job, " / ".join(f"{median(some):.2f}" for some in seconds.values()), *errors, *shares])
show(["dry run", "CPU seconds", "requests", "input tokens", "cached", "cached, in full"], table)
