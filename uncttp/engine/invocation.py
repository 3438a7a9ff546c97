"""From options to a running engine."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from uncttp.engine.budget import Budget, Price, listed_price, parse_price
from uncttp.engine.cache import Store, open_replies
from uncttp.engine.dry import DryBackend
from uncttp.engine.engine import Backend, Engine
from uncttp.engine.meter import Meter, Watch, unwatched
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.openai.endpoint import base_urls
from uncttp.engine.receipts import open_receipts, receipts_folder
from uncttp.errors import InputError

if TYPE_CHECKING:
    from openai import AsyncOpenAI


@dataclass(frozen=True)
class Invocation:
    """What all the engines of one command share, and what is never stored."""

    budget: Budget = field(default_factory=lambda: Budget(None))
    watch: Watch = unwatched
    client: "AsyncOpenAI | None" = None


def identity_of(options: ModelOptions) -> str:
    """The name under which a model's replies are cached."""
    if options.model_id:
        return f"id:{options.model_id}"
    if options.local:
        from uncttp.engine.providers.llama.models import content_hash, pull

        return f"gguf:{content_hash(pull(options.name))}"
    return f"openai:{options.name}@{base_urls(options)[0].partition('?')[0]}"


def price_of(options: ModelOptions) -> Price | None:
    if options.local:
        return Price(0, 0)
    price = parse_price(options.price) if options.price else listed_price(options.name, base_urls(options)[0])
    if price is None and options.max_cost is not None:
        raise InputError(
            f"--max-cost needs a price, and none is known for {options.name}. "
            "Give --price IN,OUT, in dollars for a million tokens."
        )
    return Price(price.input / 2, price.output / 2) if price and options.batch else price


@asynccontextmanager
async def open_engine(
    options: ModelOptions, identity: str, invocation: Invocation, *, state: Path | None = None, dry: bool = False
) -> AsyncIterator[Engine]:
    """`state` is the folder where open batches are noted. A dry engine counts, and sends nothing."""
    price = price_of(options)
    meter = Meter(cost_usd=None if price is None else 0.0)
    notes = receipts_folder(state or options.cache_folder)
    if state and not (dry or options.batch) and open_receipts(notes):
        raise InputError(f"Batches are still open (see {notes}). Give --batch to collect them, or they are paid twice.")
    backend: Backend
    if dry:
        backend = DryBackend(options, price, meter)
    elif options.local:
        from uncttp.engine.providers.llama.backend import LocalBackend

        backend = LocalBackend(options, meter)
    elif options.batch:
        from uncttp.engine.providers.openai.batch import BatchBackend

        backend = BatchBackend(options, price, invocation.budget, meter, notes, invocation.client)
    else:
        from uncttp.engine.providers.openai.live import LiveBackend

        backend = LiveBackend(options, price, invocation.budget, meter, invocation.client)
    with (
        tempfile.TemporaryDirectory(prefix="uncttp-") as scratch,
        closing(Store(Path(scratch))) as failures,
        closing(open_replies(options.cache_folder)) as cache,
    ):
        try:
            yield Engine(identity, backend, cache, failures, meter, unwatched if dry else invocation.watch)
        finally:
            with anyio.CancelScope(shield=True):
                await backend.aclose()
