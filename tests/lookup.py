"""A model that looks its answers up, and how a run of `label` fares against it."""

import re
from collections import Counter
from typing import NamedTuple

_TEXT = re.compile(r"\nText: (.*?)\n(?:Someone guessed .*\n|Given label: .*\n)?Answer:$", re.DOTALL)


def text_in(prompt):
    """None for a question with which the engine checks the server."""
    return (found := _TEXT.search(prompt)) and found[1]


def looking_up(answers):
    return lambda prompt, draw: answers[text] if (text := text_in(prompt)) else "Blue"


class Fared(NamedTuple):
    agreement: float  # in truth
    covered: float  # the share of labels whose interval holds their true share


def fared(result, answers):
    rows = [(row["label"], answers[row["text"]]) for row in result]
    counts, shares = Counter(answer for _, answer in rows), result.summary["shares"]
    covered = [one["low"] - 1e-9 <= counts[label] / len(rows) <= one["high"] + 1e-9 for label, one in shares.items()]
    return Fared(sum(label == answer for label, answer in rows) / len(rows), sum(covered) / len(covered))
