"""Time and memory of `fit` with tfidf, and of `predict` with its classifier, as the rows grow tenfold."""

import csv
import random
import tempfile
from pathlib import Path

from bench.common import UNCTTP, measured, parser, show, write


def made_up(count, seed):
    """Distinct texts as long as the real ones: the first half of one and the second half of another."""
    chance = random.Random(seed)
    for number in range(count):
        label = chance.choice(list(words))
        first, second = chance.sample(words[label], 2)
        yield " ".join([*first[: len(first) // 2], *second[len(second) // 2 :], str(number)]), label


def row(name, count, *arguments):
    used = measured([*UNCTTP, name, *arguments, "--cache", folder / "cache"])
    assert used.status == 0
    return [name, f"{count:,}", f"{used.cpu:.0f}", f"{1e6 * used.cpu / count:.0f}", f"{used.megabytes:.0f}"]


options = parser(__doc__)
options.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000], help="for fit; predict gets ten times")
given, words = options.parse_args(), {"True": [], "False": []}
with (given.data / "raw" / "humor.csv").open(encoding="utf-8", newline="") as file:
    for line in csv.DictReader(file):
        words[line["humor"]].append(line["text"].split())
with tempfile.TemporaryDirectory() as name:
    folder, rows = Path(name), []
    for count in given.rows:
        data = write(folder / "labelled.csv", made_up(count, 0))
        rows.append(row("fit", count, data, "--methods", "tfidf", "--out", fit := folder / str(count)))
    for count in (10 * count for count in given.rows):
        rows.append(row("predict", count, fit, write(folder / "new.csv", made_up(count, 1)), "--out", folder / "p.csv"))
show(["command", "rows", "CPU seconds", "CPU µs a row", "peak MB"], rows)
