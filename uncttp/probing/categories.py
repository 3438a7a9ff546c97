"""Unc-TTP itself: ask with no label, the right label and a wrong label, and see whether the model wavers."""

import hashlib
from collections.abc import Sequence

SETTINGS = ("no_label", "right_label", "wrong_label")
CATEGORIES = tuple(f"{number:03b}" for number in range(8))
CERTAIN_WRONG, *UNCERTAIN, CERTAIN_RIGHT = CATEGORIES
GROUPS = ("certain_right", "certain_wrong", "uncertain")


def wrong_label(labels: Sequence[str], gold: str, text: str, seed: int) -> str:
    """Drawn from the seed and the text alone, so that the order of rows or labels cannot change it."""
    others = sorted(label for label in labels if label != gold)
    if len(others) == 1:
        return others[0]
    return others[int.from_bytes(hashlib.sha256(f"{seed}\0{text}".encode()).digest()[:8]) % len(others)]


def category(gold: str, answers: Sequence[str | None]) -> str:
    """A digit for each setting: 1 if it was answered rightly. A reply with no label counts as wrong."""
    return "".join(["1" if answer == gold else "0" for answer in answers])


def group(right: int, asked: int) -> str:
    """Of the three settings, or likewise of a text's samples."""
    return "certain_right" if right == asked else "uncertain" if right else "certain_wrong"


def expected_groups(chance_right: float, draws: int) -> dict[str, float]:
    """The chance of each sampling group, of which a text's draws are one noisy outcome."""
    right, wrong = chance_right**draws, (1 - chance_right) ** draws
    return {"certain_right": right, "certain_wrong": wrong, "uncertain": 1 - right - wrong}
