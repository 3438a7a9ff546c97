"""Memory and time of `label` for 100,000 short texts and for a million, with the head on words alone."""

import csv
import json
import tempfile
from pathlib import Path

from bench.common import UNCTTP, measured, numbered, parser, show, write
from tests.lookup import text_in
from uncttp.bench.provider.behaviour import Behaviour
from uncttp.bench.provider.server import SimulatedProvider

options = parser(__doc__)
options.add_argument("--texts", type=int, nargs="+", default=[100_000, 1_000_000])
given = options.parse_args()
with (given.data / "raw" / "humor.csv").open(encoding="utf-8", newline="") as file:
    answers = {row["text"].strip(): "joke" if row["humor"] == "True" else "news" for row in csv.DictReader(file)}
server = SimulatedProvider(Behaviour(), lambda prompt, _: answers[text_in(prompt).rpartition(" (")[0]], record=False)
for texts in given.texts:
    with server.running() as running, tempfile.TemporaryDirectory() as name:
        data = write((folder := Path(name)) / "data.csv", numbered(answers.items(), texts))
        where = ["--base-url", running.url, "--cache", folder / "cache", "--out", folder / "run"]
        what = ["--labels", "joke,news", "--model", "openai:m", "--embedding-model", "none"]
        used = measured([*UNCTTP, "label", data, *what, *where])
        summary = json.loads((folder / "run" / "summary.json").read_text())
    assert summary["complete"] and summary["reached"] and summary["instances"] == texts
    figures = (f"{figure:.0f}" for figure in (used.megabytes, used.seconds, used.cpu))
    show(["texts", "peak MB", "seconds", "CPU seconds", "calls"], [[texts, *figures, summary["asked"]]])
