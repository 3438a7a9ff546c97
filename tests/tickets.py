"""Made-up tickets, whose label shows in their words, or only in a number that the simulated model can read."""

import random
import re
import zlib

from uncttp.bench.provider.behaviour import labels_in

FILLER = ["please", "my", "today", "again", "the", "order", "account", "help", "still", "since", "why", "now"]


def worded(count, rates=None, seed=0, clear=1.0):
    """A share `clear` of them name their label."""
    chance, rates = random.Random(seed), rates or {"billing": 1, "delivery": 1}
    labels = [label for label, rate in rates.items() for _ in range(round(count * rate / sum(rates.values())))]
    chance.shuffle(labels)
    return [
        (" ".join([*chance.sample(FILLER, 4), label if chance.random() < clear else "it", f"#{seed}-{n}"]), label)
        for n, label in enumerate(labels)
    ]


def coded(count, seed=0):
    """No head on their words can do better than chance."""
    texts = [f"ticket {seed}-{n}" for n in range(count)]
    return [(text, truth(text)) for text in texts]


def truth(text):
    return ("billing", "delivery")[(zlib.crc32(text.encode()) * 2654435761 >> 16) % 2]


def asked_about(prompt):
    return [prompt, *re.findall(r"Text: (.*)", prompt)][-1]


def knows(prompt, draw):
    return truth(asked_about(prompt))


def swaps(prompt, draw):
    return next(label for label in labels_in(prompt) if label != knows(prompt, draw))
