"""A back end that sends nothing, and counts what would be sent."""

from uncttp.engine.engine import NOT_ASKED
from uncttp.engine.feed import Feed
from uncttp.engine.prices import REPLY_TOKENS, Usage
from uncttp.engine.providers import Estimator, Provider, Resources
from uncttp.engine.request import Job
from uncttp.threads import in_thread


class DryBackend:
    def __init__(self, provider: Provider, resources: Resources) -> None:
        self._provider = provider
        self._price, self._meter = resources.price, resources.meter
        self._estimate: Estimator | None = None

    async def serve(self, feed: Feed) -> None:
        meter = self._meter
        self._estimate = self._estimate or await in_thread(self._provider.estimator)
        keys: list[bytes] = []
        while job := await feed.next():
            input_tokens, seconds = self._estimate(job)
            meter.requests += 1
            self._count(job, input_tokens)
            meter.seconds = None if meter.seconds is None or self._provider.options.batch else meter.seconds + seconds
            keys += job.keys
            if len(keys) > 1000:
                feed.fail(keys, NOT_ASKED)
                keys = []
        feed.fail(keys, NOT_ASKED)

    def _count(self, job: Job, input_tokens: int) -> None:
        decoding, meter = job.request.decoding, self._meter
        least = len(job.keys) * min(REPLY_TOKENS, decoding.max_tokens)
        most = len(job.keys) * self._provider.longest_reply(decoding) or least
        cost = meter.count(Usage(input_tokens, most), self._price)
        meter.unsure_tokens += most - least
        meter.unsure_usd += cost - self._price.of(Usage(input_tokens, least)) if self._price else 0.0

    async def aclose(self) -> None:
        pass
