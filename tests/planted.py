"""A world in which examples of category 011 raise accuracy, for the simulated provider."""

import re
import zlib

from tests.helpers import save

METHODS = "zero-shot,random,bm25,selfcheck-max,sampling-right,ttp-right,ttp-uncertain,random-best,ttp-mixed"


def texts(split, count):
    """A text tells its category and its label, as in `train 011 good 7`. Category 011 is scarce."""
    codes = ["011", *["000", "001", "010", "100", "101", "110", "111"] * 3]
    labels = ("good", "bad")
    return [(f"{split} {codes[i // 2 % len(codes)]} {labels[i % 2]} {i}", labels[i % 2]) for i in range(count)]


def save_splits(validation=120, test=100):
    for split, count in {"train": 132, "validation": validation, "test": test}.items():
        save(f"{split}.csv", texts(split, count))


def answer(prompt, draw):
    shown = re.findall(r"Text: \w+ (\d+) (\w+)", prompt)
    if not shown:
        return "Yes"
    *examples, (code, gold) = shown
    if examples:
        right = zlib.crc32(prompt.encode()) % 100 < 55 + 40 * all(found == "011" for found, _ in examples)
    else:
        right = code[0 if "Given label" not in prompt else 1 if f"Given label: {gold}" in prompt else 2] == "1"
    return gold if right else {"good": "bad", "bad": "good"}[gold]
