"""What the simulated provider can be told to do, and what it answers."""

import re
import zlib
from typing import Literal

from msgspec import Struct

FaultName = Literal["drop", "hang", "500", "overload", "cut", "html", "inside", "empty", "notice", "lost", "404", "400"]
RefusalName = Literal["pace", "ramp", "too_large", "daily", "billing", "gemini_daily"]
Wording = Literal["azure", "sglang", "deepseek", "xai", "gemini", "flagged", "unknown", "crash", "429", "line"]


class Behaviour(Struct, kw_only=True, forbid_unknown_fields=True):
    latency: float = 0.0
    slots: int | None = None  # calls served at once; the rest queue
    rpm: float | None = None  # both are enforced by the second
    tpm: float | None = None
    headers: bool = True  # whether it states its limits, in headers and in 429s
    key: str | None = None

    # Parameters
    n: Literal["honour", "reject", "ignore"] = "honour"
    schema: Literal["honour", "ignore"] = "honour"
    refuses: tuple[str, ...] = ()  # with a 400 that names the parameter
    forbids: tuple[str, ...] = ()  # with a 403; "model" too
    dislikes: tuple[str, ...] = ()  # with a 400 that names nothing
    dies_on: str | None = None  # after such a call, it drops every call
    top_logprobs: int = 20  # at most
    ignores_temperature: bool = False  # every reply is a sample
    trims: bool = False  # unless it is told not to, which makes every sample the greedy reply

    # Tokens
    hidden_tokens: int = 0  # of a system prompt of its own, which it bills
    reasoning_tokens: int = 0  # spent before it answers, within the cap
    thinking: tuple[str, str] | None = None  # the marks around that reasoning, if it is shown
    at_the_cap: Literal["empty", "no_choices", "400"] = "empty"  # its reply when reasoning has used the cap up
    hidden_reasoning: tuple[int, int] = (0, 0)  # fewest and most tokens outside the cap, shown only in the total
    ignores_cap: bool = False
    cached_share: float = 0.0  # of the prompt
    truncates_at: int | None = None  # tokens of a prompt, past which it is cut without a word

    # Texts
    longest: int | None = None  # prompt, in characters
    filtered: str | None = None  # a word that it will not be asked about; "" for every prompt
    wording: Wording = "azure"  # of that refusal

    # Faults
    fault_rate: float = 0.0
    faults: tuple[FaultName, ...] = ("drop", "500", "overload", "cut", "html", "inside")
    outage: tuple[int, float] | None = None  # from the call with this number, one of `faults` for so many seconds
    refusal: RefusalName | None = None  # a 429 for the calls numbered within `refusal_span`
    refusal_span: tuple[int, int] = (0, 2**62)

    # Batches
    batch_faults: list[tuple[str, FaultName]] = []  # each meets the next call whose path ends so
    batch_seconds: float = 0.0
    batch_queue: int | None = None  # lines of all unfinished batches; a batch that does not fit fails
    deployment: str | None = None  # it is then Azure, and has this one


_LABELS = re.compile(r"whether the text is (.+?)(?: by reference|\. Reply)")


def labels_in(prompt: str) -> list[str]:
    if found := _LABELS.search(prompt):
        return re.split(r", | or ", found[1])
    return ["Yes", "No"]


def arbitrary_answer(prompt: str, draw: int | None) -> str:
    """A label that follows from the prompt, and from the draw if it is a sample."""
    labels = labels_in(prompt)
    return labels[(zlib.crc32(f"{draw}{prompt}".encode()) * 2654435761 >> 16) % len(labels)]
