"""Decoding held to a set of labels. Only those forks of their trie are decoded that the answers depend on."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from uncttp.engine.providers.local.decoding.free import Draw
from uncttp.engine.providers.local.decoding.runtime import Runtime
from uncttp.engine.providers.local.decoding.sharing import Logits
from uncttp.engine.providers.local.decoding.tree import Stretch, Tokens
from uncttp.engine.providers.local.decoding.trie import Fork, Trie
from uncttp.engine.request import Reply, seed_of
from uncttp.errors import InputError

_LEAST_MASS = 1e-4
_SEQUENCES_A_PROMPT = 8  # about what a search holds at once; with fewer, it decodes some paths twice


@dataclass(eq=False)
class _Search:
    """That of one prompt, for all its draws."""

    trie: Trie
    draws: list[Draw]
    sequence: int  # it holds the prompt, and the path to the first fork
    seen: dict[Fork, Logits] = field(default_factory=dict)

    def wanted(self) -> list[Fork]:
        trie, forks = self.trie, list[Fork]()
        for temperature in dict.fromkeys(draw.decoding.temperature for draw in self.draws):
            forks += trie.odds(self.seen, temperature or 1.0).to_open(trie.tolerance, decisive=not temperature)
        walks = (self._walk(draw) for draw in self.draws if draw.decoding.temperature)
        return list(dict.fromkeys([*forks, *(end for end in walks if isinstance(end, Fork))]))

    def reply(self, draw: Draw) -> Reply:
        labels, odds = self.trie.labels, self.trie.odds(self.seen, draw.decoding.temperature or 1.0)
        rounded = {label: float(f"{share:.6g}") for label, share in zip(labels, odds.estimate.tolist(), strict=True)}
        if not draw.decoding.temperature:
            return Reply(labels[int(odds.least.argmax())], margin=round(odds.lead, 4), probabilities=rounded)
        drawn = self._walk(draw)
        assert isinstance(drawn, int)
        return Reply(labels[drawn], probabilities=rounded)

    def _walk(self, draw: Draw) -> int | Fork:
        return self.trie.walk(self.seen, draw.decoding.temperature, random.Random(seed_of(draw.key)))


class Chooser:
    def __init__(self) -> None:
        self._label_mass = 0.0  # the most so far, until that is enough

    def choose(self, trie: Trie, runtime: Runtime, draws: Sequence[Draw]) -> list[Reply]:
        """Needs a sequence for each prompt, and at least one more if the trie has several forks."""
        by_prompt = defaultdict(list)
        for draw in draws:
            by_prompt[draw.prompt + trie.root.path].append(draw)
        searches = {}
        for sequence, prompt, logits in runtime.prefill(list(by_prompt)):
            searches[prompt] = _Search(trie, by_prompt[prompt], sequence, {trie.root: logits[trie.root.tokens]})
            if self._label_mass < _LEAST_MASS:
                weights = np.exp(logits - logits.max())
                self._label_mass = max(self._label_mass, float(weights[trie.root.tokens].sum() / weights.sum()))
        if self._label_mass < _LEAST_MASS:
            raise InputError(
                f"Where its answer should begin, the model gives all the labels together a probability of "
                f"{self._label_mass:.0e} at most, so choosing among them would mean nothing. It may want to think "
                "first. Use free answers, with room for its thinking."
            )
        if trie.depth:
            paths_that_fit = max(1, (runtime.cells - max(map(len, searches))) // trie.depth)
            _finish([*searches.values()], runtime, range(len(searches), runtime.capacity)[:paths_that_fit])
        return [searches[draw.prompt + trie.root.path].reply(draw) for draw in draws]


def _finish(waiting: list[_Search], runtime: Runtime, spare: range) -> None:
    """Take several searches a round further at a time. A fork is decoded from the last one before it that is held."""
    free, searching = list(reversed(spare)), list[_Search]()
    held: dict[tuple[_Search, Tokens], int] = {}  # the oldest first
    while waiting or searching:
        room = max(1, len(spare) // _SEQUENCES_A_PROMPT) - len(searching)
        searching, waiting = searching + waiting[:room], waiting[room:]
        wanted = {search: forks for search in searching if (forks := search.wanted())}
        searching = list(wanted)
        for key in [key for key in held if key[0] not in wanted]:
            free.append(held.pop(key))
            runtime.release(free[-1])
        asked: dict[Stretch, tuple[_Search, Fork]] = {}
        for search, fork in [(search, fork) for search, forks in wanted.items() for fork in forks][: len(spare)]:
            if not free:
                free.append(held.pop(next(iter(held))))
                runtime.release(free[-1])
            before = (fork.path[:length] for length in reversed(range(len(fork.path))))
            known = next((path for path in before if (search, path) in held), search.trie.root.path)
            runtime.fork(held.get((search, known), search.sequence), sequence := free.pop())
            start = len(search.draws[0].prompt) + len(known)
            asked[Stretch(sequence, start, fork.path[len(known) :])] = search, fork
        for stretch, output in runtime.extend(list(asked)):
            search, fork = asked[stretch]
            search.seen[fork], held[search, fork.path] = output.logits[fork.tokens], stretch.sequence
