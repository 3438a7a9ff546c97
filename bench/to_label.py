"""Buying Banking77's labels in the order of `predict --to-label`, against buying them in a random order.

Both start from the same random texts, which hold every label, and fit `embedding` after each purchase. The test set
only draws the curves.
"""

import random

import numpy as np

import uncttp
from bench.common import parser, read, show
from bench.fits import OUT, on_its_test
from uncttp.outputs import read_csv

SIZES = (300, 500, 750, 1000, 1500, 2000)
FURTHER = (3000, 4000, 6000, 8000)  # for the random order alone


def accuracy(name, rows):
    results = on_its_test(given.data, f"to-label/{name}", "banking", rows, methods="embedding", model=None)
    return 100 * results.result("embedding").score.value


def in_our_order(rows, seed):
    bought, rest = rows[: SIZES[0]], rows[SIZES[0] :]
    for wanted in (*np.diff(SIZES), 0):
        yield accuracy(name := f"{seed}-ours-{len(bought)}", bought)
        folder = OUT / "to-label" / name
        if wanted and not (folder / "to_label.csv").exists():
            uncttp.predict(folder, [text for text, _ in rest], to_label=folder / "to_label.csv")
        ids = {int(row["id"]) for row in list(read_csv(folder / "to_label.csv"))[:wanted]} if wanted else set()
        bought, rest = bought + [rest[at] for at in sorted(ids)], [r for at, r in enumerate(rest) if at not in ids]


options = parser(__doc__)
options.add_argument("--seeds", type=int, default=3)
given = options.parse_args()
ours, chance = [], []
for seed in range(given.seeds):
    rows = read(given.data / "banking" / "train.csv")
    random.Random(seed).shuffle(rows)
    firsts = {row[1]: row for row in reversed(rows)}
    rows.sort(key=lambda row: row is not firsts[row[1]])
    ours.append(list(in_our_order(rows, seed)))
    chance.append([accuracy(f"{seed}-random-{size}", rows[:size]) for size in SIZES + FURTHER])
    print(f"seed {seed}:", *(np.round(some[-1], 1) for some in (ours, chance)), flush=True)
ours, chance = np.mean(ours, axis=0), np.mean(chance, axis=0)
needed = np.exp(np.interp(ours, np.maximum.accumulate(chance), np.log(SIZES + FURTHER)))
table = [
    [size, f"{a:.1f}", f"{b:.1f}", f"{more:.0f}", f"{size / more:.2f}"]
    for size, a, b, more in zip(SIZES, ours, chance, needed, strict=False)
]
show(["labels", "accuracy in our order", "at random", "random labels for the same accuracy", "ratio"], table)
