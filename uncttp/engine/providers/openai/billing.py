"""The most that a call may cost, learnt from servers that bill more than they were asked for."""

from collections.abc import Iterable

from msgspec import Struct

from uncttp.engine.options import SUDDEN_TOKENS
from uncttp.engine.prices import Price, Usage
from uncttp.engine.providers.openai.hosts import keeps_to_token_cap
from uncttp.engine.request import Job

_FRAME = 128  # tokens that a chat format adds around a message at most, a short system prompt included
_UNSEEN = 8192  # tokens of hidden reasoning that a call is suspected of before any reply


class Size(Struct, frozen=True, gc=False):
    """What a call may be billed for if the server keeps to the rules. No text has more tokens than bytes."""

    input: int
    cap: int  # for one draw
    draws: int

    @classmethod
    def of(cls, job: Job, cap: int) -> "Size":
        schema = sum(len(label.encode()) + 4 for label in job.request.decoding.choices)
        prompt = sum(len(message.content.encode()) + _FRAME for message in job.request.messages)
        return cls(prompt + schema, cap, len(job.keys))


class Bounds:
    """A server may add a prompt of its own, reason outside the cap, or ignore the cap. Each is learnt from usage."""

    def __init__(self, price: Price | None, urls: Iterable[str]) -> None:
        # Reasoning may begin at any time, and in every call in flight, as when a router changes its route.
        self._sudden = 0 if all(map(keeps_to_token_cap, urls)) else SUDDEN_TOKENS
        self._price = price or Price(0, 0)
        self._replies = self._overruns = 0
        self._hidden_input = 0
        self._longest = 0.0  # output of a draw that passed its cap
        self._lost_draws = 0  # of calls that may have been billed, and told us nothing

    def bound(self, size: Size) -> float:
        return self._at_most(size, 0)

    def margin(self, size: Size) -> float:
        """For what no reply has shown yet. It keeps calls from fanning out on a tight cap."""
        return self._at_most(size, max(_UNSEEN / (self._replies + 1), self._sudden)) - self.bound(size)

    def usual_room(self, size: Size) -> float:
        """What a call takes up of the cap while it is in flight, once many replies have kept to the rules."""
        return self._at_most(size, self._sudden)

    def _at_most(self, size: Size, more: float) -> float:
        return self._price.at_most(size.input + self._hidden_input, size.draws * (size.cap + self._excess + more))

    def lose(self, size: Size) -> float:
        """What to count for a call with no reply."""
        self._lost_draws += size.draws
        return self.bound(size)

    def learn(self, size: Size, usage: Usage) -> float:
        """Returns by how much the bounds of the calls that were lost so far have risen."""
        self._replies += 1
        if usage.input <= size.input and usage.output <= size.cap * size.draws:
            return 0.0
        hidden_input, excess = self._hidden_input, self._excess
        if usage.input > size.input + hidden_input:
            self._hidden_input = usage.input
        if usage.output > size.cap * size.draws:
            self._overruns += 1
            self._longest = max(self._longest, usage.output / size.draws)
        risen = self._price.at_most(self._hidden_input - hidden_input, max(self._excess - excess, 0))
        return self._lost_draws * (risen - self._price.at_most(0, 0))  # their fees are counted already

    @property
    def _excess(self) -> float:
        """The fewer overruns there were, the less the longest of them says about the next."""
        return self._longest * (2 + 6 / self._overruns) if self._overruns else 0.0
