"""Memory and time for 100,000 texts and for a million. Each run is killed midway and resumed."""

import asyncio
import json
import tempfile
import threading
import time
from pathlib import Path

from bench.common import UNCTTP, measured, numbered, parser, read, show, write


def response(draws):
    choices = [{"message": {"content": "sarcastic"}, "finish_reason": "stop"}] * draws
    body = json.dumps({"choices": choices, "usage": {"prompt_tokens": 50, "completion_tokens": 3 * draws}}).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body)


class Canned(asyncio.Protocol):
    """The simulated provider would cost as much CPU as the client. This only looks for a body's end."""

    calls = 0
    responses = (response(1), response(3))

    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        if self.received.endswith(b"}") and b'"max_tokens":' in self.received:
            self.transport.write(self.responses[b'"n":3' in self.received])
            self.received = b""
            Canned.calls += 1


def broken_run(texts, url):
    def kill_midway(process):
        deadline = time.monotonic() + 60 + texts / 50
        while Canned.calls < CALLS * texts / 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        process.kill()

    Canned.calls = 0
    with tempfile.TemporaryDirectory() as name:
        data = write((folder := Path(name)) / "data.csv", numbered(rows, texts))
        where = ["--base-url", url, "--concurrency", 64, "--cache", folder / "cache", "--out", folder / "run"]
        where += ["--samples", given.samples]
        parts = [
            measured([*UNCTTP, "probe", data, "--task", "sarcasm", "--model", "openai:m", *where], kill_midway),
            measured([*UNCTTP, "resume", folder / "run"]),
        ]
        summary = json.loads((folder / "run" / "summary.json").read_text())
        cache = sum(path.stat().st_size for path in (folder / "cache").rglob("*.db"))
    assert summary["complete"] and summary["instances"] == texts
    cpu, seconds, peak = sum(p.cpu for p in parts), sum(p.seconds for p in parts), max(p.megabytes for p in parts)
    return [
        texts,
        *(f"{n:.0f}" for n in (peak, seconds, cpu, 1e6 * cpu / texts, Canned.calls - CALLS * texts, cache / 1e6)),
    ]


options = parser(__doc__)
options.add_argument("--texts", type=int, nargs="+", default=[100_000, 1_000_000])
options.add_argument("--samples", type=int, choices=[0, 3], default=3)
given = options.parse_args()
CALLS = 4 if given.samples else 3  # for a text
rows = read(given.data / "sarcasm" / "train.csv")
loop = asyncio.new_event_loop()
port = loop.run_until_complete(loop.create_server(Canned, "127.0.0.1", 0)).sockets[0].getsockname()[1]
threading.Thread(target=loop.run_forever, daemon=True).start()
for texts in given.texts:
    header = ["texts", "peak MB", "seconds", "CPU seconds", "CPU µs a text", "calls repeated", "cache MB"]
    show(header, [broken_run(texts, f"http://127.0.0.1:{port}/v1")])
