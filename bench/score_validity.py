"""How often does `score` fail a classifier that is as good as the other, or call a promise broken that holds?

Two fits learn from different rows of a data set. Its other rows are thinned out until the two are level on them, or
until the answers are wrong just as often as was promised, which is the hardest case. `score` then gets files that are
drawn from those rows. In a file with copies, each text comes one to seven times.
"""

import csv
import logging
import random
import tempfile
from collections import Counter

import numpy as np

import uncttp
from bench.common import parser, read, show
from uncttp.stats.metrics import Metric

MAX_ERROR = 0.1


def with_a_gap(rows, metric, gap):
    """Without rows that only the leader has right, until the first classifier is behind by `gap`."""
    labels = sorted({row["label"] for row in rows})
    gold, new, old = (np.array([labels.index(row[name]) for row in rows]) for name in ("label", "predicted", "against"))
    kept, score = np.ones(len(rows), np.bool_), Metric(metric, labels).of

    def leads():
        return score(gold[kept], new[kept]) + gap > score(gold[kept], old[kept])

    leader, other = (new, old) if (at_first := leads()) else (old, new)
    for at in np.flatnonzero((leader == gold) & (other != gold)):
        if leads() != at_first:
            break
        kept[at] = False
    return [row for row, keep in zip(rows, kept, strict=True) if keep]


def with_errors(rows, rate):
    """With as many of the answered rows as leave them wrong at this rate."""
    answered = [row for row in rows if not row["review"]]
    right, wrong = ([row for row in answered if (row["predicted"] == row["label"]) == is_right] for is_right in (1, 0))
    wrong = wrong[: int(len(right) * rate / (1 - rate))]
    return [*right[: round(len(wrong) * (1 - rate) / rate)], *wrong, *(row for row in rows if row["review"])]


def drawn(rows, count, has_copies, seed):
    chance = random.Random(seed)
    texts = chance.sample(rows, count // 4 if has_copies else count)
    copies = (range(chance.randint(1, 7) if has_copies else 1) for _ in texts)
    return [(row["text"] + "!" * n, row["label"]) for row, some in zip(texts, copies, strict=True) for n in some]


def two_fits(pool, size, folder, **options):
    """Their folders, and what they make of the other rows."""
    random.Random(0).shuffle(pool)
    new, old = (
        uncttp.fit(rows, out=f"{folder}/{name}", methods="tfidf", no_report=True, **options)
        for name, rows in {"new": pool[:size], "old": pool[size : 2 * size]}.items()
    )
    return new, old, list(uncttp.score(new, pool[2 * size :], against=old, metric="accuracy"))


def gate(name, fits, files, metric, count, has_copies=False, gap=0.0):
    new, old, rows = fits
    rows, counts = with_a_gap(rows, metric, gap), Counter()
    for seed in range(files):
        found = uncttp.score(new, drawn(rows, count, has_copies, seed), against=old, metric=metric).summary
        counts.update(worse=found["outcome"] == "worse", label=any(row["clearly_worse"] for row in found["labels"]))
    shares = (f"{counts[key] / files:.1%}" for key in ("worse", "label"))
    print(*(row := [name, metric, count, "yes" if has_copies else "no", f"{100 * gap:g}", *shares]), flush=True)
    return row


def promise(fits, files, count, has_copies=False, rate=MAX_ERROR):
    new, _, rows = fits
    rows = with_errors(rows, rate)
    found = (uncttp.score(new, drawn(rows, count, has_copies, seed)).summary for seed in range(files))
    counts = Counter(one["promise"]["verdict"] for one in found)
    shares = (f"{counts[key] / files:.1%}" for key in ("broken", "undecided", "kept"))
    print(*(row := [count, "yes" if has_copies else "no", f"{rate:.0%}", *shares]), flush=True)
    return row


def main():
    options = parser(__doc__)
    options.add_argument("--files", type=int, default=500)
    given = options.parse_args()
    logging.disable(logging.WARNING)
    with (given.data / "raw" / "humor.csv").open(encoding="utf-8", newline="") as file:
        pool = list({row["text"]: (row["text"], row["humor"]) for row in csv.DictReader(file)}.values())
    with tempfile.TemporaryDirectory() as folder:
        humour, files = two_fits(pool, 1000, f"{folder}/humour", max_error=MAX_ERROR), given.files
        promises = [promise(humour, files, *case) for case in [(60,), (400,), (400, True), (400, False, 0.18)]]
        cases = [("accuracy", 60), ("accuracy", 400), ("accuracy", 400, True), ("f1:True", 400, True)]
        gates = [gate("humour", humour, files, *case) for case in [*cases, ("accuracy", 400, False, 0.05)]]
        banking = two_fits(read(given.data / "banking" / "train.csv"), 1000, f"{folder}/banking")
        gates.append(gate("Banking77", banking, files, "macro-f1", 400))
    show(["data", "metric", "rows", "copies", "points behind", "fails the gate", "a label is clearly worse"], gates)
    show(["rows", "copies", "true error", "broken", "too few to tell", "kept"], promises)


if __name__ == "__main__":
    main()
