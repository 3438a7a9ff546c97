"""Prices, and estimates of tokens."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from time import time

from msgspec import Struct

from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.messages import option

_PIECES = re.compile(r"[A-Za-z]{1,9}|\d{1,3}|[^\w\s]{1,2}|\n|\w")
_FRAME_TOKENS = 7  # what the chat format adds around one message
REPLY_TOKENS = 4  # a label and the end of the turn


class Usage(Struct, frozen=True, gc=False):
    """The tokens that one call is billed for."""

    input: int = 0
    output: int = 0  # hidden reasoning included
    cached: int = 0  # of the input, read from the provider's cache
    stored: int = 0  # of the input, written to it


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens. The rates of the provider's cache are that of other input, unless known.

    Where rates change with the time of day, these are the dearest, so that a cap or an estimate holds at any hour.
    """

    input: float
    output: float
    cached: float | None = None
    stored: float | None = None
    fee: float = 0.0  # dollars for a thousand calls
    longer: "tuple[int, Price] | None" = None  # what a call costs instead if its prompt has more tokens than that
    in_minute: "Callable[[int], Price] | None" = field(default=None, compare=False)  # since the epoch

    def of(self, usage: Usage) -> float:
        """Of one call, and not of a sum of calls: each pays the fee, and has the rates of its own size."""
        if self.longer and usage.input > self.longer[0]:
            return self.longer[1].of(usage)
        total = usage.input * self.input + usage.output * self.output
        for tokens, rate in ((usage.cached, self.cached), (usage.stored, self.stored)):
            total += 0 if rate is None else tokens * (rate - self.input)
        return total / 1e6 + self.fee / 1e3

    def at_most(self, input_tokens: float, output_tokens: float) -> float:
        """Of one call with no more tokens than these."""
        for_input = input_tokens * max(self.input, self.cached or 0, self.stored or 0)
        most = (for_input + output_tokens * self.output) / 1e6 + self.fee / 1e3
        if self.longer and input_tokens > self.longer[0]:
            return max(most, self.longer[1].at_most(input_tokens, output_tokens))
        return most

    def now(self) -> "Price":
        return self.in_minute(int(time() // 60)) if self.in_minute else self

    def halved(self) -> "Price":
        whole = self.in_minute
        return Price(
            self.input / 2,
            self.output / 2,
            self.cached and self.cached / 2,
            self.stored and self.stored / 2,
            self.fee / 2,
            self.longer and (self.longer[0], self.longer[1].halved()),
            lru_cache(maxsize=1)(lambda minute: whole(minute).halved()) if whole else None,
        )

    @property
    def as_option(self) -> str:
        """What `parse_price` reads."""
        amounts = [self.input, self.output, self.input if self.cached is None else self.cached, self.fee]
        return ",".join(f"{amount:g}" for amount in amounts[: 4 if self.fee else 2 if self.cached is None else 3])


def dearest(prices: Iterable[Price]) -> Price:
    return max(prices, key=lambda price: price.at_most(1000, 1000))


def parse_price(text: str) -> Price:
    try:
        amounts = [float(part) for part in text.split(",")]
    except ValueError:
        amounts = []
    if len(amounts) not in (2, 3, 4) or not all(0 <= amount < math.inf for amount in amounts):
        raise InputError(
            f"{option('price')} takes IN,OUT or IN,OUT,CACHED: dollars for a million tokens, as 0.15,0.6; not "
            f"'{text}'. A fourth number is a fee, in dollars for a thousand calls."
        )
    return Price(amounts[0], amounts[1], amounts[2] if amounts[2:] else None, fee=sum(amounts[3:]))


def pieces(text: str) -> int:
    """Tokens, where the tokenizer is unknown: words, numbers and punctuation."""
    return len(_PIECES.findall(text))


def estimate_tokens(request: Request, count: Callable[[str], int] = pieces) -> int:
    return sum(count(message.content) + _FRAME_TOKENS for message in request.messages)


def by_line(count: Callable[[str], int]) -> Callable[[str], int]:
    """A counter of tokens that is quick for prompts which have most of their lines in common."""
    remembered = lru_cache(maxsize=8192)(count)

    def of_lines(text: str) -> int:
        return sum(map(remembered, text.splitlines(keepends=True)))

    of_start = lru_cache(maxsize=256)(of_lines)

    def of_prompt(text: str) -> int:
        """The last two lines are usually the text and "Answer:". What stands before them may be hundreds more."""
        end = text.rfind("\n", 0, max(text.rfind("\n"), 0)) + 1
        return of_start(text[:end]) + of_lines(text[end:])

    return of_prompt
