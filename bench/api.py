"""CPU time for one probing job against the simulated provider: uncttp beside its peers, taking turns."""

import json
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from bench.common import UNCTTP, counts, measured, numbered, parser, peer_python, read, requests_for, show, write
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import in_a_process

PEERS = Path(__file__).parent / "peers"
COMMANDS = {
    "SDK script": [sys.executable, PEERS / "sdk.py"],
    "lm-deluge": [peer_python("lm-deluge"), PEERS / "deluge.py"],
    "Curator": [peer_python("bespokelabs-curator"), PEERS / "curator_job.py"],
}


def run(tool, folder, url, texts):
    """CPU seconds, and the calls that it made."""
    if tool == "uncttp":
        shutil.rmtree(folder / "run", ignore_errors=True)  # a finished run would not be read from the cache again
        command = [*UNCTTP, "probe", folder / "data.csv", "--task", "sarcasm", "--model", "openai:m"]
        command += ["--base-url", url, "--concurrency", 64, "--cache", folder / "cache", "--out", folder / "run"]
    else:
        command = [*COMMANDS[tool], folder, url]
    before = counts(url)["calls"]
    used = measured(command, env=os.environ | {"OPENAI_API_KEY": "none"})
    assert used.status == 0, f"{tool} failed"
    assert tool == "uncttp" or sum(map(len, json.loads((folder / "answers.json").read_text()))) == 6 * texts
    return used.cpu, counts(url)["calls"] - before


def job(tool, rows, url):
    """Fresh, and then from the cache where that is compared."""
    prompts = [[request.messages[0].content for request in some] for some in requests_for("sarcasm", rows)]
    with tempfile.TemporaryDirectory() as name:
        write((folder := Path(name)) / "data.csv", rows)
        greedy, sampled = [p for some in prompts for p in some[1:]], [some[0] for some in prompts]
        (folder / "prompts.json").write_text(json.dumps({"greedy": greedy, "sampled": sampled}))
        fresh, calls = run(tool, folder, url, len(rows))
        assert 4 * len(rows) <= calls <= 4 * len(rows) + 4, f"{tool} made {calls} calls"
        yield "fresh", fresh
        if tool in ("uncttp", "lm-deluge"):
            cached, calls = run(tool, folder, url, len(rows))
            assert calls == 0
            yield "cached", cached


options = parser(__doc__)
options.add_argument("--texts", type=int, default=6000)
options.add_argument("--rounds", type=int, default=3, help="the first has every peer; the rest, the best")
options.add_argument("--peers", nargs="+", choices=COMMANDS, default=list(COMMANDS), help="those that are installed")
given = options.parse_args()
rows = list(numbered(read(given.data / "sarcasm" / "train.csv"), given.texts))
seconds, start_up = defaultdict(list), {}
with in_a_process(Behaviour()) as url:
    for tool in ["uncttp", *given.peers]:
        list(job(tool, rows[:2], url))  # so that no later run pays for compiling its modules
        start_up[tool] = min(cpu for _, cpu in job(tool, rows[:2], url))
    tools = list(start_up)
    for _ in range(given.rounds):
        for tool in tools:
            for kind, cpu in job(tool, rows, url):
                seconds[kind, tool].append(cpu)
                print(kind, tool, f"{cpu:.2f} s", flush=True)
        tools = ["uncttp", min(given.peers, key=lambda peer: median(seconds["fresh", peer]))]

table = []
for (kind, tool), some in sorted(seconds.items(), reverse=True):
    cpu, ours = median(some), median(seconds[kind, "uncttp"])
    past_start_up = (cpu - start_up[tool]) / (ours - start_up["uncttp"])
    table.append([kind, tool, f"{given.texts / cpu:.0f}", f"{cpu / ours:.1f}", f"{past_start_up:.1f}"])
show(["", "tool", "instances a CPU second", "uncttp's lead", "the same, less start-up"], table)
