"""The labels as a trie of tokens, which gives each a probability from the logits at the trie's forks."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from uncttp.engine.providers.local.decoding.chat import Chat
from uncttp.engine.providers.local.decoding.sharing import Logits
from uncttp.engine.providers.local.decoding.tree import Tokens
from uncttp.errors import InputError

_EXACT_UP_TO = 10  # labels; a head learns from the odds of so few, of which the least likely count too
TOLERANCE = 0.05  # with more: how far the probability of each may be from the exact one
_CLEAR_LEAD = math.exp(0.1)  # a smaller one is a near-tie, and is worked out exactly


@dataclass(eq=False)
class Fork:
    """A place where the spellings of several labels part."""

    path: Tokens
    labels: NDArray[np.int_]  # those that lie beyond it
    tokens: list[int] = field(default_factory=list)
    ways: list["int | Fork"] = field(default_factory=list)  # for each token, the one label left or the next fork


Seen = Mapping[Fork, Logits]  # for one prompt: the logits of a fork's tokens


class Trie:
    """Most label sets have a single fork, at the empty path, so that nothing is generated at all."""

    def __init__(self, chat: Chat, labels: Sequence[str]) -> None:
        ends = [*sorted(chat.turn_ends), *chat.vocabulary.tokenize("a.")[-1:], *chat.vocabulary.tokenize("\n")[-1:]]
        paths = {
            (*tokens, end): index
            for index, label in enumerate(labels)
            for spelling in _spellings(label, labels)
            for tokens in chat.spellings(spelling)
            for end in ends  # what tells "good" from "good enough"
        }
        if lost := set(range(len(labels))) - set(paths.values()):
            raise InputError(f"This model's tokenizer cannot tell '{labels[min(lost)]}' from another label.")
        self.labels = labels
        self.tolerance = TOLERANCE * (len(labels) > _EXACT_UP_TO)
        self.depth = 0  # the most tokens from the first fork to another
        root = self._grow((), paths)
        assert isinstance(root, Fork)
        self.root, self.depth = root, self.depth - len(root.path)

    def _grow(self, path: Tokens, below: Mapping[Tokens, int]) -> int | Fork:
        if path in below or len(set(below.values())) == 1:
            return below.get(path, next(iter(below.values())))
        branches: dict[int, dict[Tokens, int]] = defaultdict(dict)
        for tokens, label in below.items():
            branches[tokens[len(path)]][tokens] = label
        ways = [self._grow((*path, token), branch) for token, branch in branches.items()]
        if len(ways) == 1:
            return ways[0]
        self.depth = max(self.depth, len(path))
        return Fork(path, np.unique(list(below.values())), list(branches), ways)

    def odds(self, seen: Seen, temperature: float) -> "Odds":
        odds, reached = Odds(np.zeros(len(self.labels)), {}), [(self.root, 1.0)]
        for fork, mass in reached:
            if fork not in seen:
                odds.open[fork] = mass
                continue
            for way, share in zip(fork.ways, _shares(seen[fork], temperature), strict=True):
                if isinstance(way, Fork):
                    reached.append((way, mass * share))
                else:
                    odds.least[way] += mass * share
        return odds

    def walk(self, seen: Seen, temperature: float, chance: random.Random) -> int | Fork:
        """Draw a label exactly, or come to a fork that is not seen yet. Other draws' forks make no difference."""
        at: int | Fork = self.root
        while isinstance(at, Fork) and at in seen:
            weights: dict[int | Fork, float] = defaultdict(float)
            for way, share in zip(at.ways, _shares(seen[at], temperature), strict=True):
                weights[way] += share
            ways = sorted(weights, key=lambda way: len(self.labels) if isinstance(way, Fork) else way)
            (at,) = chance.choices(ways, [weights[way] for way in ways])
        return at


@dataclass
class Odds:
    """What is known of the labels' probabilities. Each lies from `least` to `most`."""

    least: NDArray[np.float64]
    open: dict[Fork, float]  # the probability of coming to each fork that is not seen yet

    @property
    def most(self) -> NDArray[np.float64]:
        return self._with(self.open)

    @property
    def estimate(self) -> NDArray[np.float64]:
        """An open fork's probability is shared evenly among its labels."""
        return self._with({fork: mass / len(fork.labels) for fork, mass in self.open.items()})

    @property
    def lead(self) -> float:
        """The least by which the best label is ahead, in logits."""
        best = self.least.argmax()
        return math.log(max(self.least[best], 1e-300) / max(np.delete(self.most, best).max(), 1e-300))

    def to_open(self, tolerance: float, *, decisive: bool) -> list[Fork]:
        """Best first: the likeliest forks that keep a probability too vague or, if `decisive`, the answer in doubt."""
        if not tolerance:
            return list(self.open)
        forks = self._likeliest(self.most - self.least > tolerance)
        if decisive and not forks:
            rivals = self.most * _CLEAR_LEAD > self.least.max()
            return self._likeliest(rivals) if rivals.sum() > 1 else []
        return forks

    def _likeliest(self, labels: NDArray[np.bool_]) -> list[Fork]:
        """For each of these labels, the likeliest open fork before it."""
        forks, left = [], labels.copy()
        for fork in sorted(self.open, key=self.open.__getitem__, reverse=True):
            if left[fork.labels].any():
                forks.append(fork)
                left[fork.labels] = False
        return forks

    def _with(self, more: Mapping[Fork, float]) -> NDArray[np.float64]:
        total = self.least.copy()
        for fork, mass in more.items():
            total[fork.labels] += mass
        return total


def _shares(logits: Logits, temperature: float) -> list[float]:
    weights = np.exp((logits.astype(np.float64) - logits.max()) / temperature)
    shares: list[float] = (weights / weights.sum()).tolist()
    return shares


def _spellings(label: str, labels: Iterable[str]) -> list[str]:
    natural = {label.lower(), label.capitalize(), label.title()}
    return [label, *sorted(natural.difference(labels))]
