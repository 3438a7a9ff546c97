"""Prices, and estimates of tokens."""

import math
import re
from dataclasses import dataclass

from uncttp.engine.request import Job, Request
from uncttp.errors import InputError
from uncttp.messages import option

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
        raise InputError(f"{option('price')} takes IN,OUT: dollars for a million tokens, as 0.15,0.6; not '{text}'.")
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
