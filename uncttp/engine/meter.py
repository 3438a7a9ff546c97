"""Counters of one invocation, for progress and summaries."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Protocol

from msgspec import Struct

from uncttp.engine.prices import Price, Usage


class Spending(Struct, kw_only=True):
    requests: int = 0  # calls made, failed attempts included
    cached: int = 0  # requests answered without a call
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None when no price is known


@dataclass
class Meter:
    """Of one engine. Its first fields are those of `Spending`."""

    requests: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    draws: int = 0  # dealt with, by a call or not
    cached_draws: int = 0
    seconds: float | None = 0.0  # what a dry run's calls would take; None for batches
    unsure_tokens: int = 0  # of a dry run's output, those that only a model that reasons would spend
    unsure_usd: float = 0.0
    failing: str | None = None  # how the latest call failed, if it did, in words that can quote no text
    latencies: deque[float] = field(default_factory=lambda: deque(maxlen=10_000))

    def count(self, usage: Usage, price: Price | None = None) -> float:
        """Returns what the call cost."""
        self.input_tokens += usage.input
        self.output_tokens += usage.output
        if not price:
            return 0.0
        self.cost_usd = (self.cost_usd or 0.0) + (cost := price.of(usage))
        return cost

    @contextmanager
    def scaled(self, sampled: int, distinct: int, rows: int) -> Iterator[None]:
        """What a dry run counts within, for a sample, is taken for so many texts. Their repeats count as cached."""
        before = copy(self)
        yield
        asked = self.requests + self.cached - before.requests - before.cached
        for name in ("requests", "input_tokens", "output_tokens", "cost_usd", "seconds", "unsure_tokens", "unsure_usd"):
            if (now := getattr(self, name)) is not None:
                more = (now - getattr(before, name)) * distinct / sampled
                setattr(self, name, getattr(before, name) + (round(more) if isinstance(now, int) else more))
        self.cached = before.cached + round(asked * rows / sampled) - (self.requests - before.requests)


def total(meters: Sequence[Meter], names: Sequence[str] = Spending.__struct_fields__) -> dict[str, Any]:
    """Figure by figure. A sum with an unknown part is unknown."""
    figures = {name: [getattr(meter, name) for meter in meters] for name in names}
    return {name: None if None in parts else sum(parts) for name, parts in figures.items()}


class Watch(Protocol):
    def __call__(self, title: str, draws: int, meter: Meter, *, among_many: bool) -> AbstractContextManager[object]:
        """Show a meter for as long as a pass runs."""
