"""Load on a served cascade, with bad and oversized requests, dropped connections and outages of its model.

The cascade is fitted on CLINC. Its model is a loopback server that looks up each text's true label. Every prediction
must be the one that `Classifier.assess` gave, or else an error with no label. Most texts come only once.
"""

import asyncio
import json
import logging
import os
import random
import re
import shutil
import time
from collections import Counter

import psutil

import uncttp
from bench.common import UNCTTP, WORK, parser, read, show
from bench.serving import Client, of_texts, request, server
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import SimulatedProvider

OUT = WORK / "soak"
PERIODS = 10
OUTAGES = {2: ("500", "overload", "html"), 4: ("drop",), 6: ("hang",)}  # by period
BAD = [b"", b"{", b"[]", b'{"text": "a"}', b'{"texts": [1]}', b'{"texts": ["\xff"]}', b"[" * 100_000]

options = parser(__doc__)
options.add_argument("--minutes", type=float, default=10)
given = options.parse_args()
logging.getLogger("asyncio").disabled = True  # it would name each call that the simulated model still holds at the end
train, test = (read(given.data / "clinc" / f"{split}.csv") for split in ("train", "test"))
truth, chance, counts, answers = dict(train + test), random.Random(0), Counter(), []


def looked_up(prompt, _):
    return truth.get(re.findall(r"Text: (.*?)(?: \(\d+\))?$", prompt, re.MULTILINE)[-1], "translate")


def some_texts(count):
    return [f"{text} ({chance.randrange(10**6)})" for text, _ in chance.choices(test, k=count)]


async def good(client, count=1, texts=None):
    status, body = await client.send(of_texts(texts := texts or some_texts(count)))
    counts[status] += 1
    assert status in (200, 429), body
    if status == 200:
        answers.extend(zip(texts, json.loads(body)["predictions"], strict=True))


async def refused(client, sent, expected):
    status, body = await client.send(sent)
    counts[status] += 1
    assert status in (expected, 429), body


async def dropped(client):
    sent = of_texts(some_texts(5))
    client.writer.write(sent[: chance.choice([20, len(sent) - 5, len(sent)])])
    await asyncio.sleep(chance.random() / 50)
    counts["dropped"] += 1


ODD_ONES = [
    dropped,
    dropped,
    lambda client: refused(client, request(chance.choice(BAD)), 400),
    lambda client: refused(client, b"no HTTP at all\r\n\r\n", 400),
    lambda client: refused(client, request(b"x", 10**9), 413),
    lambda client: refused(client, request(b" " * 1_000_001), 413),
    lambda client: refused(client, of_texts(["a"] * 1001), 413),
    lambda client: good(client, chance.choice([10, 10, 10, 200])),
    lambda client: good(client, texts=[" ".join(some_texts(chance.choice([30, 30, 30, 500])))]),
]


async def load(port, process, provider):
    async def steady():
        client = await Client.to(port)
        while time.monotonic() < end:
            await good(client)
        client.close()

    async def odd():
        while time.monotonic() < end:
            await chance.choice(ODD_ONES)(client := await Client.to(port))
            client.close()
            await asyncio.sleep(0.2)

    seconds, watched, rows = 60 * given.minutes / PERIODS, psutil.Process(process.pid), []
    end = time.monotonic() + PERIODS * seconds
    clients = asyncio.gather(*(steady() for _ in range(32)), *(odd() for _ in range(4)))
    for period in range(PERIODS):
        faults, start = OUTAGES.get(period), len(answers)
        provider.behaviour.fault_rate, provider.behaviour.faults = float(bool(faults)), faults or ()
        await asyncio.sleep(seconds)
        failed = sum("error" in found for _, found in answers[start:])
        stored = sum(file.stat().st_size for file in (OUT / "disk").rglob("*") if file.is_file())
        memory = watched.memory_info()
        used = [(memory.rss - memory.shared) >> 20, memory.shared >> 20, watched.num_fds(), stored]
        rows.append([period + 1, "/".join(faults or ["none"]), len(answers) - start, failed, *used])
    await clients
    show(["Period", "Outage", "Texts", "With an error", "Own MB", "Mapped MB", "Open files", "Bytes on disk"], rows)


with SimulatedProvider(Behaviour(latency=0.05), looked_up, record=False).running() as provider:
    shutil.rmtree(OUT, ignore_errors=True)
    (OUT / "disk").mkdir(parents=True)
    os.environ["OPENAI_BASE_URL"] = provider.url
    rows, model = read(given.data / "clinc" / "train.csv", 1500), {"model": "openai:lookup", "price": (1, 2)}
    done = uncttp.fit(rows, out=OUT / "fit", methods="cascade", prefer="speed", cache=OUT / "cache", **model)
    assert done.summary["chosen"] == "cascade"
    exported = uncttp.export(done, out=OUT / "exported").path
    homes = dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME", "UNCTTP_CACHE"], str(OUT / "disk"))
    command = [*UNCTTP, "serve", exported, "--timeout", 5]
    with (OUT / "log").open("w") as log, server(command, homes, log) as (process, port):
        asyncio.run(load(port, process, provider))
    provider.behaviour.latency = 0
    labelled = [(text, found) for text, found in answers if "error" not in found]
    with uncttp.Classifier.load(exported, cache=OUT / "cache") as classifier:
        expected = classifier.assess([text for text, _ in labelled])

wrong = sum(found["label"] != due["label"] for (_, found), due in zip(labelled, expected, strict=True))
wrong += sum("error" in found and (found["label"] is not None or not found["review"]) for _, found in answers)
logged = (OUT / "log").read_text()
print(f"\n{len(answers):,} texts, {wrong} with another label than expected. Requests: {dict(counts)}")
print(f"It ended with status {process.returncode}, and logged {len(logged.splitlines())} lines.")
assert not (wrong or process.returncode or any(text in logged for text, _ in test if len(text) > 15))
