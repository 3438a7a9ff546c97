"""Small fits, and new rows to score them on."""

import random
import shutil
from pathlib import Path
from string import ascii_lowercase

import uncttp
from tests import tickets

THREE = {"billing": 3, "delivery": 2, "refund": 1}


def fresh(count, seed, rates=THREE, clear=0.8):
    """Each has words of its own, so that none is a near copy of another."""
    rows = tickets.worded(count, rates, seed, clear)
    chance = random.Random(f"own words {seed}")
    words = ("".join(chance.choices(ascii_lowercase, k=9)) for _ in range(len(rows) * 7))
    return [(" ".join(f"{word} {next(words)}" for word in text.split()), label) for text, label in rows]


def fit(rows, out="fit", **options):
    return uncttp.fit(rows, out=out, methods="tfidf", **options)


def copied(folder, to):
    Path(to).mkdir()
    for file in Path(folder).glob("classifier*"):
        shutil.copy(file, to)
    return to
