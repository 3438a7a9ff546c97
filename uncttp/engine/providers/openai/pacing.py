"""Even pacing of requests and tokens, at limits that are given or learnt."""

import math
import re
from collections import deque
from collections.abc import Callable, Mapping
from time import monotonic

import anyio

from uncttp.engine.providers.openai.faults import seconds_in
from uncttp.engine.request import Job

_SHARE = 0.993  # of a known limit: the rest absorbs jitter on the way to the provider
_CATCH_UP = 0.02  # seconds that a late wake-up may make good; also the largest burst
_BLOCK = 8  # replies whose token headers are compared with our charges at a time
_JITTER = 1.15  # calls that arrive close together look this much dearer than they are
_STATED_SECONDS = 60  # for which a limit that only a 429 named is kept to
_SHORTEST_SPAN = 1.8  # seconds between two 429s from which a rate is read: two windows of a limit by the second
_TRUSTED = 30  # seconds without a 429 for which a rate that was read is kept to
_REMEMBERED = 20_000  # calls
_STATED_LIMIT = re.compile(r"\(([RT]PM)\).{0,40}?Limit:? (\d+)")


def charge_of(job: Job, cap: int) -> float:
    """Tokens as OpenAI's limiter counts them: the cap or a quarter of the characters, whichever is more."""
    characters = sum(len(message.content) for message in job.request.messages)
    return max(math.ceil(characters / 4), cap * len(job.keys))


class Pacer:
    """One endpoint's queue, first come first served.

    Requests and tokens each have a clock that says when the next call may go. A call moves both on by
    its share of a minute, so there is no opening burst, and a large call cannot be starved.
    """

    def __init__(self, rpm: float | None, tpm: float | None, clock: Callable[[], float] = monotonic) -> None:
        self._told = {"requests": rpm or math.inf, "tokens": tpm or math.inf}
        self.limits = dict(self._told)  # for a minute
        self.scale = 1.0  # the provider's charge over ours
        self.paced = 0  # calls that had to wait
        self._now = clock
        self._queue = anyio.Lock(fast_acquire=True)
        self._request_at = self._token_at = self._slowed_at = -math.inf
        self._charges: list[tuple[float, float]] = []  # the provider's and ours
        self._blocks = 0
        self._last_ratio = 1.0
        self._learnt = LearntLimit()
        self._stated_at: dict[str, float] = {}  # when a 429 named the limit, which no header has confirmed

    async def turn(self, charge: float) -> float:
        """Wait for this call's turn, and return when it came."""
        if self._queue.locked() or self.delay() > 0:
            self.paced += 1
            async with self._queue:
                while (delay := self.delay()) > 0:
                    await anyio.sleep(delay)
                return self.book(charge)
        return self.book(charge)

    def delay(self) -> float:
        return max(self._request_at, self._token_at) - self._now()

    def book(self, charge: float) -> float:
        now = self._now()
        self._learnt.sent.append(now)
        rate = min(self.limits["requests"] * _SHARE / 60, self._learnt.allowed(now))
        self._request_at = _moved(self._request_at, now, 1 / rate)
        self._token_at = _moved(self._token_at, now, charge * self.scale * 60 / (self.limits["tokens"] * _SHARE))
        return now

    def observe(self, headers: Mapping[str, str], charge: float) -> None:
        """Learn from a good reply's headers."""
        for unit in ("requests", "tokens"):
            if not (stated := headers.get(f"x-ratelimit-limit-{unit}")):
                if unit in self._stated_at and self._now() - self._stated_at[unit] > _STATED_SECONDS:
                    self._stated_at[unit] = self._now()
                    self._set(unit, 2 * self.limits[unit])  # the next 429 says if it has not risen
                continue
            try:
                limit = float(stated)
                used = limit - float(headers.get(f"x-ratelimit-remaining-{unit}", limit))
            except ValueError:
                continue
            if not limit > 0:  # Azure sends -1
                continue
            if used > 0 and self.limits[unit] != limit:
                refill = seconds_in(headers.get(f"x-ratelimit-reset-{unit}", "")) or 0
                if refill > 61 or (refill * limit / used > 3600 and refill % 1):
                    continue  # a limit for the day (Groq), which is no pace to keep
            self._set(unit, limit)
            if unit == "tokens" and used > 0:
                self._correct(used, charge)

    def _set(self, unit: str, limit: float) -> None:
        limit = min(self._told[unit], limit)
        if limit > self.limits[unit]:  # the 429s so far were of the old limit
            self._learnt = LearntLimit()
        self.limits[unit] = limit

    def _correct(self, used: float, charge: float) -> None:
        """What the provider shows as used is its charge for this call, plus any backlog."""
        self._charges.append((used, charge))
        if len(self._charges) == _BLOCK:
            ratio = sum(used for used, _ in self._charges) / sum(charge for _, charge in self._charges)
            self._charges = []
            ratio, self._last_ratio = min(ratio, self._last_ratio), ratio  # one high block is only a hiccup
            self._blocks += 1
            # Slightly more is jitter. Much more is other traffic, or a window that does not leak.
            if ratio < self.scale:
                self.scale = 1.0 if 1 < ratio < _JITTER else ratio
            elif _JITTER * self.scale < ratio < 4:
                # Past the slow start it is most likely a backlog, which a little slowing clears.
                self.scale = ratio if self._blocks <= 2 else 1.02 * self.scale

    def refused(self, sent_at: float, wait: float | None, message: str) -> None:
        """A 429. The calls that were in flight beside it add no further slowing."""
        now = self._now()
        self._learnt.refused.append(sent_at)
        if sent_at <= self._slowed_at:
            return
        self._slowed_at = now
        self._request_at = max(self._request_at, now + (0.25 if wait is None else wait))
        if stated := _STATED_LIMIT.search(message):
            unit = "requests" if stated[1] == "RPM" else "tokens"
            if 0 < float(stated[2]) < self.limits[unit]:
                self.limits[unit], self._stated_at[unit] = float(stated[2]), now
                self._learnt = LearntLimit()
                return
        self._learnt.was_full(sent_at)


def _moved(clock: float, now: float, seconds: float) -> float:
    return (now if clock == -math.inf else max(clock, now - _CATCH_UP)) + seconds


class LearntLimit:
    """The rate that a provider allows, learnt from nothing but its 429s. Calls are known by when they were sent."""

    def __init__(self) -> None:
        self._rate = math.inf  # calls a second
        self._best = 0.0
        self._full_at = -math.inf  # when the provider last had no room
        self.sent: deque[float] = deque(maxlen=_REMEMBERED)
        self.refused: deque[float] = deque(maxlen=_REMEMBERED)

    def allowed(self, now: float) -> float:
        """Just under where 429s began, creeping upward. If no more come, that was no limit: it doubles."""
        quiet = min(now - self._full_at, 300)
        doublings = (quiet - _TRUSTED) / 5
        if self.refused and not self._best:  # the first 429 may have been a stray
            doublings = min(now - self.refused[-1], 60) - 1
        return self._rate * (0.96 + quiet**2 / 14400) * math.exp2(max(doublings, 0))

    def was_full(self, at: float) -> None:
        if self._rate == math.inf:  # a first guess, too high by the provider's burst
            self._rate = max(self._accepted(at - 1, at), 1)
        elif at - self._full_at < _SHORTEST_SPAN:
            return
        else:
            # It had no room then and has none now: what it took between is its rate, or less if we paused.
            # Too high a guess is soon corrected and too low a one is not, so the way down is in steps.
            start = max(self._full_at, self.sent[0])
            rate = self._accepted(start, at) / max(at - start, 1e-3)
            self._best = max(self._best, rate)
            stepped = min(max(rate, 0.85 * self._rate), 1.4 * rate)
            self._rate = max(stepped, self._best / 2) or self._rate / 2  # stray 429s must not grind it to a halt
        self._full_at = at

    def _accepted(self, start: float, end: float) -> int:
        sent, refused = (sum(start < at < end for at in times) for times in (self.sent, self.refused))
        return max(sent - refused, 0)
