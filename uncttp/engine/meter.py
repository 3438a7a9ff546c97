"""Counters of one invocation, for progress and summaries."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field


@dataclass
class Meter:
    requests: int = 0  # calls made, failed attempts included
    cached: int = 0  # requests answered without a call
    draws: int = 0  # draws dealt with, by a call or not
    cached_draws: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None when no price is known
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=10_000))


# Shows a meter for as long as a pass runs, given the pass's name and how many draws it has.
Watch = Callable[[str, int, Meter], AbstractContextManager[object]]


def unwatched(name: str, draws: int, meter: Meter) -> AbstractContextManager[object]:
    return nullcontext()
