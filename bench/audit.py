"""Flip 5% of the labels on purpose: how many of the audit's suspects are those, beside plain disagreement?"""

import random
import tempfile

import numpy as np

import uncttp
from bench.common import parser, read, show, smol

options = parser(__doc__)
options.add_argument("--task", default="phrasebank")
options.add_argument("--model", default=f"llama:{smol('135M')}")
options.add_argument("--answers", default="choice")
options.add_argument("--texts", type=int, default=0, help="0 for all")
options.add_argument("--trials", type=int, default=20, help="each flips other labels; most prompts are shared")
given = options.parse_args()
rows = read(given.data / given.task / "train.csv", given.texts)
labels = sorted({label for _, label in rows})

flagged = {"plain disagreement": [], "audit: held": [], "audit: its top 5%": []}
for trial in range(given.trials):
    chance = random.Random(trial)
    flipped = set(chance.sample(range(len(rows)), round(0.05 * len(rows))))
    noisy = [(t, chance.choice([x for x in labels if x != y]) if i in flipped else y) for i, (t, y) in enumerate(rows)]
    with tempfile.TemporaryDirectory() as out:
        run = uncttp.probe(noisy, task=given.task, model=given.model, answers=given.answers, out=out)
        ranked = list(uncttp.audit(run))
        disagreed = [row["id"] for row in run if row["answers"]["no_label"] not in (None, row["label"])]
    held = [row["id"] for row in ranked if row["held"]]
    top = [row["id"] for row in ranked[: len(flipped)]]
    for tallies, ids in zip(flagged.values(), (disagreed, held, top), strict=True):
        tallies.append((len(ids), len(flipped.intersection(ids)), len(flipped)))

table = []
for name, tallies in flagged.items():
    suspects, hits, planted = np.mean(tallies, axis=0)
    table.append([name, f"{suspects:.1f}", f"{hits / suspects:.1%}" if suspects else "none", f"{hits / planted:.0%}"])
show([f"{given.task}, {len(rows)} texts", "flagged", "precision", "recall"], table)
