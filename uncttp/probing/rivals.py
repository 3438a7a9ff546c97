"""The labels that are likeliest for a text, besides the one that the model gave."""

import re

from uncttp.data.task import Instance
from uncttp.engine.request import Reply
from uncttp.probing.probabilities import Chances
from uncttp.probing.prompts import Prompter


class Rivals:
    def __init__(self, prompter: Prompter) -> None:
        self._answer = prompter.answer
        self._chances = Chances(prompter.labels, 1.0, held=bool(prompter.greedy.choices))
        self._runs = {label: _runs(f"{label} {prompter.meanings.get(label, '')}") for label in prompter.labels}

    def of(self, text: Instance, reply: Reply) -> list[str]:
        """By the model's probabilities. Labels that have none follow, by their likeness to the text and the answer."""
        own, chances = self._answer(reply), reply.probabilities or self._chances.of(reply) or {}
        seen = _runs(f"{text.text} {own or ''}")

        def merit(label: str) -> tuple[float, float]:
            runs = self._runs[label]
            return chances.get(label, 0.0), len(runs & seen) / max(len(runs), 1) ** 0.5

        return sorted((label for label in self._runs if label != own), key=merit, reverse=True)


def _runs(text: str) -> set[str]:
    """Of three characters, so that "card" is like "cards" and like "card_arrival"."""
    words = " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "
    return {words[at : at + 3] for at in range(len(words) - 2)}
