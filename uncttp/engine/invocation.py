"""One command or call: the cap that all its models share, and the engines that it opens."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio

from uncttp.engine.budget import Budget
from uncttp.engine.cache import Cache, Failures, Keys, Store, open_replies
from uncttp.engine.cache.memory import MemoryStore
from uncttp.engine.dry import DryBackend
from uncttp.engine.engine import Backend, Engine
from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter, Watch, total
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Price
from uncttp.engine.providers import Resources
from uncttp.engine.providers.table import provider_for
from uncttp.engine.receipts import receipts_folder, refuse_to_pay_twice
from uncttp.engine.screen import Screen
from uncttp.errors import InputError, Stopped, UncttpError
from uncttp.files import scratch_folder
from uncttp.threads import in_thread

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_RECENT_BYTES = 16 * 2**20


@dataclass
class _Refusing:
    reason: str

    async def serve(self, feed: Feed) -> None:
        raise InputError(self.reason)

    async def aclose(self) -> None:
        pass


@dataclass
class Invocation:
    """Nothing of it is stored. The engines of a `dry` one count, and send nothing."""

    budget: Budget = field(default_factory=lambda: Budget(None))
    watch: Watch | None = None
    prefix: str = ""  # of the titles of its passes, in a grid
    client: "AsyncOpenAI | None" = None
    dry: bool = False
    rough: bool = False  # if dry: whether it may count from a sample
    counted: MemoryStore | None = None  # if rough: the calls that its engines share, and do not count again
    meters: list[Meter] = field(default_factory=list)
    refusal: str | None = None  # why no call may be made; work that needs none is still done
    in_memory: bool = False  # nothing is read from disk or written to it, and only the latest replies are kept

    @asynccontextmanager
    async def engine(self, options: ModelOptions, identity: str, state: Path | None = None) -> AsyncIterator[Engine]:
        """`state` is the folder for the receipts of open batches."""
        backend, meter, price = await in_thread(self._backend, options, state)  # it imports price lists and SDKs
        self.meters.append(meter)
        provider = provider_for(options)
        folder = None if self.in_memory else options.cache_folder
        screen = Screen(folder, _one_model(options, identity)) if provider.remote else None
        with self._failures() as failures, closing(_replies_in(folder)) as cache:
            try:
                yield Engine(
                    Keys(identity, lru_cache(provider.revision), provider.revision_for),
                    backend,
                    cache,
                    failures,
                    meter,
                    self._watch,
                    self.dry,
                    rough=self.rough,
                    screen=screen,
                    price=price,
                    state_width=provider.state_width,
                )
            finally:
                with anyio.CancelScope(shield=True):
                    await backend.aclose()

    @contextmanager
    def _failures(self) -> Iterator[Failures]:
        if self.counted or self.in_memory:
            yield self.counted or MemoryStore()
            return
        with scratch_folder() as scratch, closing(Store(scratch)) as store:
            yield store

    def _watch(self, title: str, draws: int, meter: Meter) -> AbstractContextManager[object]:
        if not (self.watch and draws):
            return nullcontext()
        return self.watch(self.prefix + title, draws, meter, among_many=bool(self.prefix))

    def _backend(self, options: ModelOptions, state: Path | None) -> tuple[Backend, Meter, Price | None]:
        price = (provider := provider_for(options)).price()
        meter = Meter(cost_usd=None if price is None else 0.0)
        resources = Resources(price, self.budget, meter, receipts_folder(state or options.cache_folder), self.client)
        if self.dry:
            return DryBackend(provider, resources), meter, price
        if state:
            refuse_to_pay_twice(state, options)
        return _Refusing(self.refusal) if self.refusal else provider.backend(resources), meter, price

    def estimate(self) -> dict[str, Any]:
        """The most that the calls may cost. If the model may reason, `low` has the figures for when it does not."""
        more = total(self.meters, ["seconds", "unsure_tokens", "unsure_usd"])
        high = total(self.meters) | {"seconds": more["seconds"] and round(more["seconds"], 1)}
        if not more["unsure_tokens"]:
            return high
        cost = high["cost_usd"] and high["cost_usd"] - more["unsure_usd"]
        return high | {"low": high | {"output_tokens": high["output_tokens"] - more["unsure_tokens"], "cost_usd": cost}}

    @contextmanager
    def resumable(self, so_far: Callable[[], object]) -> Iterator[None]:
        """Invariant: an `InputError` means that nothing was paid for. Once something is, any error is a stop."""
        try:
            yield
        except (OSError, UncttpError) as error:
            paid = not self.dry and (self.budget.is_touched or any(meter.input_tokens for meter in self.meters))
            if isinstance(error, InputError) and not paid:
                raise
            full = f"Cannot write: {error}. If the disk is full, free some space."
            stop = Stopped(full if isinstance(error, OSError) else str(error))
            with suppress(OSError, UncttpError):
                stop.result = so_far()
            raise stop from error


def _replies_in(folder: Path | None) -> Cache:
    return open_replies(folder) if folder else MemoryStore(most_bytes=_RECENT_BYTES)


def _one_model(options: ModelOptions, identity: str) -> str | None:
    """Servers that share a `model_id` may each call the model by a name of their own."""
    if not options.model_id:
        return identity
    return f"{identity} {options.model} {options.base_url[0]}" if len(options.base_url) == 1 else None
