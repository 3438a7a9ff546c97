"""Rate limits as providers enforce them, and the kinds of 429."""

from collections.abc import Callable
from time import monotonic

from uncttp.bench.provider.behaviour import Behaviour, RefusalName
from uncttp.bench.provider.refusals import Json, error

REFUSALS: dict[RefusalName, Json] = {
    "pace": error("Rate limit reached. Please try again in 50ms.", "rate_limit_exceeded", "requests"),
    "ramp": error("Your traffic grew too quickly.", "slow_down", "rate_limit_error"),
    "too_large": error("Request too large for tokens per min (TPM).", "rate_limit_exceeded", "tokens"),
    "daily": error("Requests per day (RPD) used up. Try again in 8.64s.", "rate_limit_exceeded", "requests"),
    "billing": error("The quota is used up.", "insufficient_quota", "insufficient_quota"),
    "gemini_daily": {
        "error": {
            "code": 429,
            "message": "You exceeded your current quota. Please retry in 2s.",
            "status": "RESOURCE_EXHAUSTED",
            "details": [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}],
        }
    },
}


class Limiter:
    """A leaky bucket for requests and one for tokens. Each holds one second's worth."""

    def __init__(self, behaviour: Behaviour, clock: Callable[[], float] = monotonic) -> None:
        self._behaviour, self._now = behaviour, clock
        self._levels = {"requests": 0.0, "tokens": 0.0}
        self._drained_at = clock()

    def admit(self, tokens: int) -> tuple[Json | None, dict[str, str]]:
        """The body of a 429 if the call does not fit, and the headers for either outcome."""
        behaviour, levels, now = self._behaviour, self._levels, self._now()
        elapsed, self._drained_at = now - self._drained_at, now
        wanted = [("requests", behaviour.rpm or 0, 1), ("tokens", behaviour.tpm or 0, tokens)]
        wanted = [(unit, limit, amount) for unit, limit, amount in wanted if limit]
        refusal = None
        for unit, limit, amount in wanted:
            levels[unit] = max(0.0, levels[unit] - elapsed * limit / 60)
            if (excess := levels[unit] + amount - max(limit / 60, amount)) > 0:
                stated = f" ({unit[0].upper()}PM): Limit {limit:.0f}" if behaviour.headers else ""
                message = f"Rate limit reached{stated}. Please try again in {60_000 * excess / limit:.0f}ms."
                refusal = error(message, "rate_limit_exceeded", unit)
        headers = {}
        for unit, limit, amount in wanted:
            levels[unit] += 0 if refusal else amount
            headers[f"x-ratelimit-limit-{unit}"] = f"{limit:.0f}"
            headers[f"x-ratelimit-remaining-{unit}"] = f"{limit - levels[unit]:.0f}"
            headers[f"x-ratelimit-reset-{unit}"] = f"{60_000 * levels[unit] / limit:.0f}ms"
        return refusal, headers if behaviour.headers else {}
