"""What a host charges for a model, from the offline list of genai-prices.

The list's own arithmetic takes longer than all the rest of a call, so its rates are copied into a `Price`.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from time import time

import genai_prices
from genai_prices.types import ModelPrice, TieredPrices

from uncttp.engine.prices import Price, dearest

_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "requests_kcount")  # as `Price` has them
_QUARTER_HOURS = range(0, 24 * 60, 15)


def listed_price(model: str, url: str, terms: Mapping[str, str]) -> Price | None:
    """None unless the list has this model at this very host. `terms` may choose other rates, as a service tier does."""
    try:
        listed = genai_prices.calc_price(genai_prices.Usage(), model, provider_api_url=url).model
    except LookupError:
        return None

    def in_minute(minute: int) -> Price:
        return _copied(listed.get_prices(datetime.fromtimestamp(60 * minute, UTC), terms))

    now = int(time() // 60)
    highest = dearest(in_minute(now + later) for later in _QUARTER_HOURS)
    return replace(highest, in_minute=lru_cache(maxsize=1)(in_minute))


def makers_price(model: str) -> tuple[str, Price] | None:
    """The company that the name suggests, and what it charges. It is only ever advice: other hosts charge otherwise."""
    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model)
    except LookupError:
        return None
    return found.provider.name, _copied(found.model_price)


def _copied(listed: ModelPrice, prompt: int = 0) -> Price:
    """The rates for a `prompt` of so many tokens, and those for longer ones."""
    rates = [getattr(listed, name) for name in _RATES]
    starts = [tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers]
    limit = min((start for start in starts if start >= prompt), default=None)
    for_input, for_output, cached, stored, fee = (_rate(rate, prompt) for rate in rates)
    longer = None if limit is None else (limit, _copied(listed, limit + 1))
    return Price(for_input or 0.0, for_output or 0.0, cached, stored, fee or 0.0, longer)


def _rate(rate: object, prompt: int) -> float | None:
    if isinstance(rate, TieredPrices):
        rate = next((tier.price for tier in reversed(rate.tiers) if prompt > tier.start), rate.base)
    return None if rate is None else float(str(rate))
