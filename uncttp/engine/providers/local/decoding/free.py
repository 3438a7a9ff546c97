"""Free decoding. Draws that have chosen the same tokens so far share one sequence."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.runtime import Runtime
from uncttp.engine.providers.local.decoding.sharing import Logits
from uncttp.engine.providers.local.decoding.tree import Stretch, Tokens
from uncttp.engine.request import Decoding, Reply, seed_of

_BLOCK = 256


@dataclass
class Draw:
    prompt: Tokens
    decoding: Decoding
    key: bytes
    opening: Tokens | None = None  # as a `Runtime` takes it
    tokens: list[int] = field(default_factory=list)
    margin: float | None = None  # the smallest lead that any of its greedy tokens had
    finish: str = "length"

    def __post_init__(self) -> None:
        self.chance = random.Random(seed_of(self.key))


def generate(chat: Chat, runtime: Runtime, draws: Sequence[Draw]) -> list[Reply]:
    """Needs a sequence for each draw, and a cell for each token that it may generate."""
    by_prompt = defaultdict(list)
    for draw in draws:
        by_prompt[draw.prompt].append(draw)
    unused = list(range(len(by_prompt), len(draws)))
    choices = [
        (sequence, _choose(chat, by_prompt[prompt], logits))
        for sequence, prompt, logits in runtime.prefill(list(by_prompt))
    ]
    while True:
        live: dict[int, list[Draw]] = {}  # by sequence
        for sequence, branches in choices:
            if branches:
                live[sequence] = branches[0]
            for branch in branches[1:]:
                live[copy := unused.pop()] = branch
                runtime.fork(sequence, copy)
        if not live:
            break
        steps = [
            Stretch(at, len(one.prompt) + len(one.tokens) - 1, (one.tokens[-1],)) for at, (one, *_) in live.items()
        ]
        choices = [
            (step.sequence, _choose(chat, live[step.sequence], output.logits)) for step, output in runtime.extend(steps)
        ]
    return [
        Reply(chat.vocabulary.text(draw.tokens), draw.finish, output_tokens=len(draw.tokens), margin=draw.margin)
        for draw in draws
    ]


def _choose(chat: Chat, draws: list[Draw], logits: Logits) -> list[list[Draw]]:
    """Give each draw its next token. Return those that go on, grouped by that token."""
    best = int(logits.argmax())
    weights: dict[float, Logits] = {}
    branches = defaultdict(list)
    for draw in draws:
        if temperature := draw.decoding.temperature:
            if temperature not in weights:
                weights[temperature] = np.exp((logits - logits[best]) / np.float32(temperature))
            token = sample(weights[temperature], draw.chance.random())
        else:
            token = best
            second = max(logits[:best].max(initial=-np.inf), logits[best + 1 :].max(initial=-np.inf))
            lead = round(float(logits[best] - second), 4)
            draw.margin = lead if draw.margin is None else min(draw.margin, lead)
        if chat.ends_a_reply(draw.tokens, token):
            draw.finish = "stop"
            continue
        draw.tokens.append(token)
        if len(draw.tokens) < draw.decoding.max_tokens:
            branches[token].append(draw)
    return list(branches.values())


def sample(weights: Logits, uniform: float) -> int:
    """Invert the whole distribution, with no top-k or top-p. By blocks, as a full running sum is slow."""
    blocks = np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK)).cumsum(dtype=np.float64)
    target = uniform * blocks[-1]
    block = int(blocks.searchsorted(target, side="right"))
    within = weights[block * _BLOCK : (block + 1) * _BLOCK].cumsum(dtype=np.float64)
    rest = min(target - (blocks[block - 1] if block else 0.0), np.nextafter(within[-1], 0))
    return block * _BLOCK + int(within.searchsorted(rest, side="right"))
