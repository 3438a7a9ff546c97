"""A default fit of CLINC in use: the server against FastAPI, and its start and bulk speed against an earlier release.

    python -m bench.serve [fits] [requests] [start] [bulk]

The release is taken from git, and runs in the same environment. The clients share the machine with the servers.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from itertools import cycle

import numpy as np

from bench.common import UNCTTP, WORK, measured, parser, read, show, write
from bench.serving import OFFLINE, Client, of_texts, server

OUT = WORK / "serve"
CORES = len(os.sched_getaffinity(0))
VERSIONS = {"release": {"cwd": OUT / "release"}, "now": {}}  # -m and -c take the package from the working folder
FITS = {"tfidf": ["--methods", "tfidf"], "default": []}


def fit_of(version, name):
    return OUT / f"{version}-{name}"


def fits():
    if not (OUT / "release").exists():
        (OUT / "release").mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", given.release, "uncttp"])
        subprocess.run(["tar", "x", "-C", OUT / "release"], input=archive, check=True)
    for version, where in VERSIONS.items():
        for name, flags in FITS.items():
            if not (fit_of(version, name) / "classifier.json").exists():
                files = [DATA / "train.csv", "--test", DATA / "test.csv", "--out", fit_of(version, name)]
                subprocess.run([*UNCTTP, "fit", *files, *flags], check=True, **where)
    subprocess.run([*UNCTTP, "export", fit_of("now", "default"), "--out", OUT / "exported"], check=True)


def peer(style, workers):
    command = [sys.executable, "-m", "uvicorn", "bench.peers.fastapi_app:app", "--no-access-log", "--workers", workers]
    threads = {"OMP_NUM_THREADS": str(CORES // workers), "OPENBLAS_NUM_THREADS": "1"}
    return command, threads | {"FIT": str(OUT / "exported"), "STYLE": style, "PYTHONPATH": str(WORK / "peers/uvloop")}


async def load(port, clients, seconds, labels):
    """Each request's time. Every label must be the one that the first server gave."""
    texts, times, end = cycle(TEXTS), [], time.monotonic() + seconds

    async def ask():
        client = await Client.to(port)
        while (started := time.monotonic()) < end:
            status, body = await client.send(of_texts([text := next(texts)]))
            times.append(time.monotonic() - started)
            label = json.loads(body)["predictions"][0]["label"]
            assert status == 200 and labels.setdefault(text, label) == label, (text, body)
        client.close()

    await asyncio.gather(*(ask() for _ in range(clients)))
    return times


def requests():
    servers = {
        "uncttp serve": ([*UNCTTP, "serve", OUT / "exported"], {}),
        "FastAPI, a plain route": peer("threads", 1),
        "FastAPI, an async route": peer("inline", 1),
        f"FastAPI, {CORES} workers": peer("inline", CORES),
        "FastAPI, with a batching queue": peer("batched", 1),
    }
    labels, found = {}, {name: [] for name in servers}
    for _ in range(given.rounds):
        for name, (command, variables) in servers.items():
            with server(command, variables) as (_, port):
                asyncio.run(load(port, 32, 3, labels))
                started = time.monotonic()
                rate = len(asyncio.run(load(port, 32, given.seconds, labels))) / (time.monotonic() - started)
                alone = asyncio.run(load(port, 1, given.seconds, labels))
                found[name].append([rate, *1000 * np.percentile(alone, [50, 99])])
    rows = [[name, *(f"{one:.1f}" for one in np.median(rounds, axis=0))] for name, rounds in found.items()]
    show(["", "Requests a second, 32 clients", "Median ms, one client", "p99 ms"], rows)


def compared(commands):
    """The median use of each, over rounds in which they take turns. The first round only fills the caches."""
    rounds = [
        {name: measured(command, env=os.environ | OFFLINE, **where) for name, (command, where) in commands.items()}
        for _ in range(given.rounds + 1)
    ][1:]
    assert not any(used.status for one in rounds for used in one.values()), rounds
    return {
        name: [
            statistics.median(getattr(one[name], part) for one in rounds) for part in ("seconds", "cpu", "megabytes")
        ]
        for name in commands
    }


def start():
    program = "import sys, uncttp; assert uncttp.Classifier.load(sys.argv[1]).predict(['what is my balance'])[0]"
    commands = {name: ([sys.executable, "-c", program, fit_of(name, "default")], at) for name, at in VERSIONS.items()}
    commands["now, exported"] = [sys.executable, "-c", program, OUT / "exported"], {}
    rows = [[name, f"{wall:.2f}", f"{cpu:.2f}", f"{mb:.0f}"] for name, (wall, cpu, mb) in compared(commands).items()]
    show(["To the first label", "Seconds", "CPU seconds", "Peak MB"], rows)


def bulk():
    every = [row for split in ("train", "validation", "test") for row in read(DATA / f"{split}.csv")]
    rows = []
    for name, texts in {"tfidf": 8 * every, "default": every}.items():
        file = write(OUT / f"{name}.csv", texts)
        commands = {
            version: ([*UNCTTP, "predict", fit_of(version, name), file, "--out", OUT / f"{version}-{name}.csv"], where)
            for version, where in VERSIONS.items()
        }
        for version, (seconds, _, mb) in compared(commands).items():
            rows.append([name, version, f"{len(texts):,}", f"{len(texts) / seconds:,.0f}", f"{mb:.0f}"])
    show(["predict", "", "Texts", "Texts a second", "Peak MB"], rows)


PARTS = {part.__name__: part for part in (fits, requests, start, bulk)}
options = parser(__doc__)
options.add_argument("parts", nargs="*", default=list(PARTS))
options.add_argument("--release", default="63f49c1")
options.add_argument("--rounds", type=int, default=3)
options.add_argument("--seconds", type=float, default=10)
given = options.parse_args()
DATA = given.data.absolute() / "clinc"
TEXTS = [text for text, _ in read(DATA / "test.csv")]
np.random.default_rng(0).shuffle(TEXTS)
for part in given.parts:
    PARTS[part]()
