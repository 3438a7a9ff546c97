"""A dry run's input tokens against a real tokenizer's (o200k_base)."""

import json
import subprocess
import tempfile
from pathlib import Path

import uncttp
from bench.common import TASKS, parser, peer_python, read, requests_for, show

given = parser(__doc__).parse_args()
table = []
for task in TASKS:
    rows = read(given.data / task / "train.csv")
    with tempfile.TemporaryDirectory() as cache:
        ours = uncttp.probe(rows, task=task, model="openai:m", cache=cache, dry_run=True).summary["input_tokens"]
    prompts = [request.messages[0].content for some in requests_for(task, rows) for request in some]
    counter = [peer_python("bespokelabs-curator"), Path(__file__).parent / "peers" / "count_tokens.py"]
    real = int(subprocess.run(counter, input=json.dumps(prompts), capture_output=True, text=True, check=True).stdout)
    table.append([task, ours, real, f"{ours / real - 1:+.1%}"])
show(["data", "dry run", "tokenizer", "error"], table)
