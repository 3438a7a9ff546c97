"""The rate that a provider allows, learnt from nothing but its 429s."""

import math
from collections import deque

_SHORTEST_SPAN = 1.8  # seconds between two 429s from which a rate is read: two windows of a limit by the second
_TRUSTED = 30  # seconds without a 429 for which a rate that was read is kept to
_REMEMBERED = 20_000  # calls


class LearntLimit:
    """Calls are known by when they were sent."""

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
