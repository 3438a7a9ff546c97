"""Decoding held to a set of answers, which gives each of them a probability."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from uncttp.engine.providers.llama.context import Logits
from uncttp.engine.providers.llama.free import Draw
from uncttp.engine.providers.llama.model import Model
from uncttp.engine.providers.llama.tree import Tokens
from uncttp.engine.request import Reply
from uncttp.errors import InputError


class Choices:
    """A trie over the answers' spellings, cut off where only one answer remains.

    Logits are needed only at its `forks`, and a fork is just a longer prompt for the prefix tree.
    Most label sets have a single fork, the empty path, so that nothing is generated at all.
    """

    def __init__(self, model: Model, answers: Sequence[str]) -> None:
        ends = [*sorted(model.turn_ends), *model.tokenize(".")[-1:], *model.tokenize("\n")[-1:]]
        paths = {
            (*model.tokenize(spelling), end): answer
            for answer in answers
            for spelling in _spellings(answer, answers)
            for end in ends  # what tells "good" from "good enough"
        }
        if lost := set(answers) - set(paths.values()):
            raise InputError(f"This model's tokenizer cannot tell '{min(lost)}' from another label.")
        self._answers = answers
        self._children: dict[Tokens, list[int]] = {}
        self._leaves: dict[Tokens, str] = {}
        self._grow((), paths)
        self.forks = {path: children for path, children in self._children.items() if len(children) > 1}

    def _grow(self, path: Tokens, below: Mapping[Tokens, str]) -> None:
        if path in below or len(set(below.values())) == 1:
            self._leaves[path] = below.get(path) or next(iter(below.values()))
            return
        branches: dict[int, dict[Tokens, str]] = defaultdict(dict)
        for tokens, answer in below.items():
            branches[tokens[len(path)]][tokens] = answer
        self._children[path] = list(branches)
        for token, branch in branches.items():
            self._grow((*path, token), branch)

    def reply(self, draw: Draw, logits: Mapping[Tokens, Logits]) -> Reply:
        """`logits` holds, for each fork, those of its children."""
        temperature = draw.decoding.temperature
        shares = self._probabilities(logits, temperature or 1.0)
        rounded = {answer: float(f"{share:.6g}") for answer, share in shares.items()}
        if temperature:
            (answer,) = draw.chance.choices(list(shares), list(shares.values()))
            return Reply(answer, probabilities=rounded)
        best, second = sorted(shares, key=shares.__getitem__, reverse=True)[:2]
        margin = math.log(shares[best] / max(shares[second], 1e-300))
        return Reply(best, margin=round(margin, 4), probabilities=rounded)

    def _probabilities(self, logits: Mapping[Tokens, Logits], temperature: float) -> dict[str, float]:
        mass: dict[Tokens, float] = {(): 1.0}
        for path, children in self._children.items():  # parents come before their children
            scores = logits[path].astype(np.float64) if len(children) > 1 else np.zeros(1)
            weights = np.exp((scores - scores.max()) / temperature)
            for token, share in zip(children, (weights / weights.sum()).tolist(), strict=True):
                mass[*path, token] = mass[path] * share
        totals = dict.fromkeys(self._answers, 0.0)
        for path, answer in self._leaves.items():
            totals[answer] += mass[path]
        return totals


def mass_of(logits: Logits, tokens: list[int]) -> float:
    """The probability that the model, left free, would choose one of the tokens."""
    weights = np.exp(logits - logits.max())
    return float(weights[tokens].sum() / weights.sum())


def _spellings(answer: str, answers: Iterable[str]) -> list[str]:
    natural = {answer.lower(), answer.capitalize(), answer.title()}
    return [answer, *sorted(natural - set(answers))]
