"""Unc-TTP itself: ask with no label, the right label and a wrong label, and see whether the model wavers."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

SETTINGS = ("no_label", "right_label", "wrong_label")
GROUPS = ("certain_right", "certain_wrong", "uncertain")


def wrong_label(labels: Sequence[str], gold: str, text: str, seed: int) -> str:
    """Drawn from the seed and the text alone, so that the order of rows or labels cannot change it."""
    others = _others(tuple(labels), gold)
    if len(others) == 1:
        return others[0]
    return others[int.from_bytes(hashlib.sha256(f"{seed}\0{text}".encode()).digest()[:8]) % len(others)]


@lru_cache(maxsize=1024)
def _others(labels: tuple[str, ...], gold: str) -> list[str]:
    return sorted(label for label in labels if label != gold)


def category(gold: str, answers: Iterable[str | None]) -> str:
    """A digit for each setting: 1 if it was answered rightly. A reply with no label counts as wrong."""
    return "".join(["1" if answer == gold else "0" for answer in answers])


def every(settings: int) -> list[str]:
    """The categories in order: certain-wrong, the uncertain ones, and certain-right."""
    return [f"{number:0{settings}b}" for number in range(2**settings)]


def group_of(category: str) -> str:
    return group(category.count("1"), len(category))


def group(right: int, asked: int) -> str:
    """Of the three settings, or likewise of a text's samples."""
    return "certain_right" if right == asked else "uncertain" if right else "certain_wrong"


def expected_groups(chance_right: float, draws: int) -> dict[str, float]:
    """The chance of each sampling group, of which a text's draws are one noisy outcome."""
    right, wrong = chance_right**draws, (1 - chance_right) ** draws
    return {"certain_right": right, "certain_wrong": wrong, "uncertain": 1 - right - wrong}
