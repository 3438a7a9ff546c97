"""Prices, and estimates of tokens."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from msgspec import Struct

from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.messages import option

_PIECES = re.compile(r"[A-Za-z]{1,9}|\d{1,3}|[^\w\s]{1,2}|\n|\w")
_FRAME_TOKENS = 7  # what the chat format adds around one message


class Usage(Struct, frozen=True, gc=False):
    """The tokens that one call is billed for."""

    input: int = 0
    output: int = 0  # hidden reasoning included
    cached: int = 0  # of the input, read from the provider's cache
    stored: int = 0  # of the input, written to it


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens. The rates of the provider's cache are that of other input, unless known."""

    input: float
    output: float
    cached: float | None = None
    stored: float | None = None

    def of(self, usage: Usage) -> float:
        total = usage.input * self.input + usage.output * self.output
        for tokens, rate in ((usage.cached, self.cached), (usage.stored, self.stored)):
            total += 0 if rate is None else tokens * (rate - self.input)
        return total / 1e6

    def at_most(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * max(self.input, self.cached or 0, self.stored or 0) + output_tokens * self.output) / 1e6

    def halved(self) -> "Price":
        return Price(self.input / 2, self.output / 2, self.cached and self.cached / 2, self.stored and self.stored / 2)


def parse_price(text: str) -> Price:
    try:
        amounts = [float(part) for part in text.split(",")]
    except ValueError:
        amounts = []
    if len(amounts) not in (2, 3) or not all(0 <= amount < math.inf for amount in amounts):
        raise InputError(
            f"{option('price')} takes IN,OUT or IN,OUT,CACHED: dollars for a million tokens, as 0.15,0.6; not '{text}'."
        )
    return Price(*amounts)


def listed_price(model: str, base_url: str) -> Price | None:
    """From the offline price list: at this provider if it is a known one, else by the model's name."""
    import genai_prices

    def rate(where: dict[str, Any], **tokens: Any) -> float:
        return float(genai_prices.calc_price(genai_prices.Usage(**tokens), model, **where).total_price * 1000)

    for where in ({"provider_api_url": base_url}, {}):
        with suppress(LookupError):
            fixed = rate(where, input_tokens=0)  # some charge for each request as well
            return Price(
                rate(where, input_tokens=1000) - fixed,
                rate(where, output_tokens=1000) - fixed,
                rate(where, input_tokens=1000, cache_read_tokens=1000) - fixed,
                rate(where, input_tokens=1000, cache_write_tokens=1000) - fixed,
            )
    return None


def pieces(text: str) -> int:
    """Tokens, where the tokenizer is unknown: words, numbers and punctuation."""
    return len(_PIECES.findall(text))


def estimate_tokens(request: Request, count: Callable[[str], int] = pieces) -> int:
    return sum(count(message.content) + _FRAME_TOKENS for message in request.messages)


def by_line(count: Callable[[str], int]) -> Callable[[str], int]:
    """A counter of tokens that is quick for prompts which have most of their lines in common."""
    remembered = lru_cache(maxsize=8192)(count)
    return lambda text: sum(map(remembered, text.splitlines(keepends=True)))
