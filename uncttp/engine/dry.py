"""A back end that sends nothing, and counts what would be sent."""

from collections import deque
from collections.abc import Callable
from functools import cached_property

from uncttp.engine.budget import Price, estimate_tokens
from uncttp.engine.engine import NOT_ASKED
from uncttp.engine.feed import Feed
from uncttp.engine.meter import Meter
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.openai.pacing import charge_of
from uncttp.engine.request import Job, Request

_REPLY_TOKENS = 4  # a label and the end of the turn
_LATENCY_SECONDS = 0.7  # of a hosted model's short reply
_CONCURRENCY = 64
_FLOPS_A_CORE, _FLOPS_A_GPU = 1e11, 1e14


class DryBackend:
    def __init__(self, options: ModelOptions, price: Price | None, meter: Meter) -> None:
        self._options = options
        self._price = price
        self._meter = meter
        self.seconds = 0.0

    async def serve(self, feed: Feed) -> None:
        meter = self._meter
        keys: list[bytes] = []
        while job := await feed.next():
            input_tokens, seconds = self._local(job.request) if self._options.local else self._remote(job)
            output_tokens = len(job.keys) * min(_REPLY_TOKENS, job.request.decoding.max_tokens)
            meter.requests += 1
            meter.input_tokens += input_tokens
            meter.output_tokens += output_tokens
            self.seconds += seconds
            keys += job.keys
            if len(keys) > 1000:
                feed.fail(keys, NOT_ASKED)
                keys = []
        feed.fail(keys, NOT_ASKED)
        if self._price:
            meter.cost_usd = self._price.of(meter.input_tokens, meter.output_tokens)

    async def aclose(self) -> None:
        pass

    def _remote(self, job: Job) -> tuple[int, float]:
        options = self._options
        seconds = _LATENCY_SECONDS / (options.concurrency or _CONCURRENCY)
        for limits, amount in ((options.rpm, 1), (options.tpm, charge_of(job))):
            if limits:
                total = sum(limits) * (max(len(options.base_url), 1) if len(limits) == 1 else 1)
                seconds = max(seconds, 60 * amount / total)
        return estimate_tokens(job.request), seconds

    @cached_property
    def _local(self) -> Callable[[Request], tuple[int, float]]:
        """Count with the model's own tokenizer, and time the tokens that no recent prompt shares."""
        from uncttp.engine.providers.llama.chat import Chat
        from uncttp.engine.providers.llama.devices import placements
        from uncttp.engine.providers.llama.model import Model
        from uncttp.engine.providers.llama.models import parameter_count, pull
        from uncttp.engine.providers.llama.tree import shared_length

        path = pull(self._options.name)
        chat = Chat(Model(path, vocab_only=True))
        flops = sum(_FLOPS_A_GPU if at.gpus else _FLOPS_A_CORE * at.threads for at in placements(self._options))
        seconds_a_token = 2 * parameter_count(path) / flops
        recent: deque[tuple[int, ...]] = deque([()], maxlen=4)

        def estimate(request: Request) -> tuple[int, float]:
            tokens = chat.tokens(request.messages)
            new = len(tokens) - max(shared_length(tokens, other) for other in recent)
            recent.append(tokens)
            generated = 0 if request.decoding.choices else _REPLY_TOKENS * request.draws
            return len(tokens), (new + generated) * seconds_a_token

        return estimate
