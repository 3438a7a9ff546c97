"""openai:NAME, a model on any server that speaks OpenAI's chat API."""

import hashlib
import logging
from collections.abc import Hashable
from functools import cached_property

from msgspec.structs import replace

from uncttp.engine.credentials import check_variable, hidden, hidden_fields, stands_for
from uncttp.engine.engine import Backend
from uncttp.engine.options import ModelOptions
from uncttp.engine.prices import Price, by_line, dearest, estimate_tokens, pieces
from uncttp.engine.providers import Estimator, Provider, Resources
from uncttp.engine.providers.openai.billing import Bounds, Size
from uncttp.engine.providers.openai.dialect import Dialect, checked_fields, refuses_temperature, room_for_json
from uncttp.engine.providers.openai.endpoint import base_urls, users_headers
from uncttp.engine.providers.openai.pacing import charge_of
from uncttp.engine.request import Decoding, Job
from uncttp.messages import option

log = logging.getLogger(__name__)

_LATENCY_SECONDS = 0.7  # of a hosted model's short reply
_USUAL_CONCURRENCY = 64
_ROOMY = 128  # tokens: nobody allows more for a label alone


class OpenAI(Provider):
    can = frozenset({"choice", "logprobs", "batch"})
    remote = True

    def backend(self, resources: Resources) -> Backend:
        if refuses_temperature(self.options.name):
            log.info("%s takes no temperature, so each of its replies is a sample at its own.", self.options.name)
        if self.options.batch:
            from uncttp.engine.providers.openai.batch.backend import BatchBackend

            return BatchBackend(self.options, resources)
        from uncttp.engine.providers.openai.live import LiveBackend

        return LiveBackend(self.options, resources)

    def settled(self) -> ModelOptions:
        for name in self.options.api_key_env:
            check_variable(name)
        users_headers(self.options)
        return replace(self.options, base_url=tuple(base_urls(self.options)), extra_body=checked_fields(self.options))

    def identity(self) -> str:
        extra = checked_fields(self.options)
        return (f"body:{hashlib.sha256(extra.encode()).hexdigest()[:16]}:" if extra else "") + super().identity()

    def _identity(self) -> str:
        return f"openai:{self.options.name}@{base_urls(self.options)[0].partition('?')[0]}"

    def revision(self, decoding: Decoding) -> str:
        """Samples are asked not to be trimmed. OpenAI and Azure never trim, so to them that is the same request."""
        trims = "top_k" not in Dialect.usual(self.options, f"{base_urls(self.options)[0]}/").dropped
        return "\0untrimmed" if decoding.seed is not None and trims else ""

    def fingerprint(self) -> str:
        return " ".join(filter(None, [self.options.model, hidden_fields(checked_fields(self.options))]))

    def identity_after(self, earlier: ModelOptions, identity: str) -> str:
        """A server may move to another address, and keep its cached replies."""
        now = self.options
        same = len({(one.model, one.model_id, hidden_fields(one.extra_body)) for one in (now, earlier)}) == 1
        if not same or stands_for(identity, self.identity()):
            return self.identity()
        if not stands_for(earlier.base_url[0], now.base_url[0]):
            log.info(
                "Taking %s to serve the same model as %s did.", *map(hidden, (now.base_url[0], earlier.base_url[0]))
            )
        return identity

    def price(self) -> Price | None:
        if given := super().price():
            return given.halved() if self.options.batch else given
        listed = [self._listed_at(url) for url in base_urls(self.options)]
        return dearest(filter(None, listed)) if all(listed) else None

    def _listed_at(self, url: str) -> Price | None:
        from uncttp.engine.providers.openai.price_list import listed_price  # the list is slow to import

        terms = {name: value for name, value in self.options.extra_fields.items() if isinstance(value, str)}
        live = listed_price(self.options.name, url, terms)
        if not (live and self.options.batch):
            return live
        batched = listed_price(self.options.name, url, terms | {"processing": "batch"})
        return live.halved() if batched == live else batched

    def price_advice(self) -> str:
        from uncttp.engine.providers.openai.price_list import makers_price

        advice = f"{super().price_advice()} For a server that costs nothing, that is {option('price', '0,0')}."
        if maker := makers_price(self.options.name):
            advice += f" For a gateway that charges what {maker[0]} does, it is {option('price', maker[1].as_option)}."
        return f"{advice} Only known hosts have listed prices, and this is {hidden(base_urls(self.options)[0])}."

    def sets_own_temperature(self) -> bool:
        return "temperature" in self.options.extra_fields or refuses_temperature(self.options.name)

    def shares(self) -> Hashable:
        return self.options.model, self.options.base_url

    def longest_reply(self, decoding: Decoding) -> int:
        cap, effort = self._dialect.cap_of(decoding), decoding.reasoning_effort
        return cap if effort != "none" and (effort or cap - room_for_json(decoding) > _ROOMY) else 0

    @cached_property
    def _dialect(self) -> Dialect:
        return Dialect.usual(self.options, "")

    def estimator(self) -> Estimator:
        options, count = self.options, by_line(pieces)
        bounds = Bounds(self.price(), base_urls(options))

        def estimate(job: Job) -> tuple[int, float]:
            cap = self._dialect.cap_of(job.request.decoding)
            seconds = _LATENCY_SECONDS / (options.concurrency or _USUAL_CONCURRENCY)
            if options.cap:  # each call in flight takes up its share of it
                seconds = max(seconds, _LATENCY_SECONDS * min(bounds.usual_room(Size.of(job, cap)) / options.cap, 1))
            for limits, amount in ((options.rpm, 1), (options.tpm, charge_of(job, cap))):
                if limits:
                    total = sum(limits) * (max(len(options.base_url), 1) if len(limits) == 1 else 1)
                    seconds = max(seconds, 60 * amount / total)
            return estimate_tokens(job.request, count), seconds

        return estimate
