"""Models whose every reply follows from the prompt alone, so that keys and predictions are the same on any machine.

They are right about four times in five, and a little more often with examples. Their accuracy means nothing.
"""

import hashlib
import random
import re

import numpy as np

from uncttp.engine.providers import Provider
from uncttp.engine.request import Reply

FEW = ("billing", "delivery", "returns")
MANY = tuple(f"topic{letter}" for letter in "abcdefghijkl")
FILLER = ["please", "my", "today", "again", "the", "order", "account", "help", "still", "since", "why", "now"]
WIDTH = 16
PROVIDERS = {"local": "tests.methods.scripted:Local", "api": "tests.methods.scripted:Api"}


def chance_of(*parts):
    return random.Random(hashlib.sha256(repr(parts).encode()).digest())


def texts(count, stem, labels=FEW, clear=0.5):
    """A share `clear` of them name their label. The model reads it from the ticket's number."""
    rows = []
    for number in range(count):
        chance, ticket = chance_of(stem, number), f"#{stem}{number}"
        label = chance_of(ticket).choice(labels)
        rows.append((" ".join([*chance.sample(FILLER, 4), label if chance.random() < clear else "it", ticket]), label))
    return rows


def reply_to(request, key):
    prompt, decoding = request.messages[-1].content, request.decoding
    labels, tickets = MANY if "topic" in prompt else FEW, re.findall(r"#\w+", prompt)
    chance, tokens = chance_of(prompt, key[-2:] if decoding.temperature else b""), len(prompt) // 4
    if not tickets:
        return Reply(chance.choice(["Yes", "No"]), input_tokens=tokens, output_tokens=1)
    truth = chance_of(tickets[-1]).choice(labels)
    if decoding.depths:
        layers = [[chance_of(prompt, depth, unit).gauss() for unit in range(WIDTH)] for depth in decoding.depths]
        state = np.array(layers) + 2 * (np.arange(WIDTH) == labels.index(truth))
        return Reply(state=state.astype("<f2").tobytes(), input_tokens=tokens)
    answer = truth if chance.random() < (0.8 if len(tickets) > 1 else 0.7) else chance.choice(labels)
    sure = round(chance.uniform(0.5 if answer != truth else 0.65, 1), 3)
    shares = {label: sure if label == answer else (1 - sure) / (len(labels) - 1) for label in labels}
    stated = shares if decoding.choices or decoding.logprobs else None
    return Reply(answer, input_tokens=tokens, output_tokens=1, probabilities=stated)


class Api(Provider):
    can = frozenset({"logprobs"})

    def backend(self, resources):
        return Backend(resources.meter)


class Local(Api):
    can = frozenset({"choice", "states"})

    def state_width(self):
        return WIDTH


class Backend:
    def __init__(self, meter):
        self.meter = meter

    async def serve(self, feed):
        while job := await feed.next():
            feed.deliver(job.keys, [reply_to(job.request, key) for key in job.keys])
            self.meter.requests += 1

    async def aclose(self):
        pass
