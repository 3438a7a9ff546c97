"""Prices, token estimates, and the cap on what an invocation may spend."""

import math
import re
from dataclasses import dataclass

import anyio

from uncttp.engine.request import Job, Request
from uncttp.errors import InputError, Stopped

_PIECES = re.compile(r"[A-Za-z]{1,9}|\d{1,3}|[^\w\s]{1,2}|\n|\w")
_FRAME_TOKENS = 7  # what the chat format adds around one message
_FRAME_BOUND = 128  # the same at most, a server's own system prompt included


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def at_most(self, job: Job) -> float:
        """No tokenizer makes more tokens of a text than it has bytes."""
        request = job.request
        prompt = sum(len(message.content.encode()) + _FRAME_BOUND for message in request.messages)
        return self.of(prompt, request.decoding.max_tokens * len(job.keys))


def parse_price(text: str) -> Price:
    try:
        amounts = [float(part) for part in text.split(",")]
    except ValueError:
        amounts = []
    if len(amounts) != 2 or not all(0 <= amount < math.inf for amount in amounts):
        raise InputError(f"--price takes dollars for a million tokens as IN,OUT, such as 0.15,0.6; not '{text}'.")
    return Price(*amounts)


def listed_price(model: str, base_url: str) -> Price | None:
    """From the offline price list: at this provider if it is a known one, else by the model's name."""
    import genai_prices

    usage = genai_prices.Usage(input_tokens=1000, output_tokens=1000)
    for where in (base_url, None):
        try:
            if where:
                found = genai_prices.calc_price(usage, model, provider_api_url=where)
            else:
                found = genai_prices.calc_price(usage, model)
        except LookupError:
            continue
        return Price(float(found.input_price * 1000), float(found.output_price * 1000))
    return None


def estimate_tokens(request: Request) -> int:
    """Input tokens, where the tokenizer is unknown: words, numbers and punctuation."""
    return sum(len(_PIECES.findall(message.content)) + _FRAME_TOKENS for message in request.messages)


class Budget:
    """Invariant: what is spent, plus an upper bound for every attempt in flight, never exceeds the cap."""

    def __init__(self, cap: float | None) -> None:
        self.cap = cap
        self.spent = 0.0
        self._reserved = 0.0
        self._open = 0
        self._settled: anyio.Event | None = None

    def fits(self, bound: float) -> bool:
        return self.cap is None or self.spent + self._reserved + bound <= self.cap

    def try_reserve(self, bound: float, *, already_sent: bool = False) -> bool:
        if not (already_sent or self.fits(bound)):
            return False
        self._reserved += bound
        self._open += 1
        return True

    async def reserve(self, bound: float) -> None:
        """Wait for room, which appears when other attempts settle below their bounds."""
        while not self.try_reserve(bound):
            if not self._open:
                raise Stopped(
                    f"--max-cost {self.cap:g} is reached: up to ${self.spent:.4g} is spent, and the next call could "
                    f"cost ${bound:.2g}. The cap is not stored, so give it again when you resume."
                )
            self._settled = self._settled or anyio.Event()
            await self._settled.wait()

    def settle(self, bound: float, cost: float) -> None:
        self._reserved -= bound
        self._open -= 1
        self.spent += cost
        if self._settled:
            self._settled.set()
            self._settled = None
