"""What the simulated provider can be told to do, and what it answers."""

import re
import zlib
from typing import Literal

from msgspec import Struct

FaultName = Literal["drop", "hang", "500", "overload", "cut", "html", "inside"]
RefusalName = Literal["pace", "ramp", "too_large", "daily", "billing"]


class Behaviour(Struct, kw_only=True, forbid_unknown_fields=True):
    latency: float = 0.0
    slots: int | None = None  # calls served at once; the rest queue
    rpm: float | None = None  # both are enforced by the second
    tpm: float | None = None
    headers: bool = True  # whether it states its limits, in headers and in 429s
    key: str | None = None
    n: Literal["honour", "reject", "ignore"] = "honour"
    refuses: tuple[str, ...] = ()  # parameters
    hidden_tokens: int = 0  # of a system prompt of its own, which it bills
    reasoning_tokens: int = 0  # spent before it answers
    longest: int | None = None  # prompt, in characters
    filtered: str | None = None  # a word that it will not be asked about
    fault_rate: float = 0.0
    faults: tuple[FaultName, ...] = ("drop", "500", "overload", "cut", "html", "inside")
    refusal: RefusalName | None = None  # a 429 for the calls numbered within `refusal_span`
    refusal_span: tuple[int, int] = (0, 2**62)
    batch_faults: list[tuple[str, FaultName | Literal["404"]]] = []  # each meets the next call whose path ends so
    batch_seconds: float = 0.0
    batch_queue: int | None = None  # lines; a larger batch fails


_LABELS = re.compile(r"whether the text is (.+?)(?: by reference|\. Reply)")


def labels_in(prompt: str) -> list[str]:
    if found := _LABELS.search(prompt):
        return re.split(r", | or ", found[1])
    return ["Yes", "No"]


def arbitrary_answer(prompt: str, draw: int | None) -> str:
    """A label that follows from the prompt, and from the draw if it is a sample."""
    labels = labels_in(prompt)
    return labels[(zlib.crc32(f"{draw}{prompt}".encode()) * 2654435761 >> 16) % len(labels)]
