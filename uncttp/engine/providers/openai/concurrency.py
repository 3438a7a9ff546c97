"""How many calls to keep in flight."""

import math

_FIRST, MOST = 8, 512
_QUEUEING = 2.5  # times the shortest latency


class Concurrency:
    """Judged once a round, which is as many replies as there are lanes.

    It doubles for as long as that helps. It does not help if the calls already wait for the rate limit, or if
    the last doubling only made each call slower, which means that the server is queueing them. When calls have
    become much slower, it tries half as many, and keeps to that if as many replies come.
    """

    def __init__(self, fixed: int | None, timeout: float = 120.0) -> None:
        self.lanes = fixed or _FIRST
        self.served = 0  # replies so far
        self._fixed = fixed is not None
        self._timeout = timeout
        self._replies = self._stale = self._paced_before = 0
        self._seconds = 0.0
        self._shortest = math.inf
        self._slow = False
        self._latency_before = math.inf  # in the round that led to the last doubling
        self._halved_from: tuple[int, float] | None = None  # lanes and latency, while the half is on trial

    def round_over(self, latency: float) -> bool:
        self.served += 1
        if self._fixed:
            return False
        if self.served == 1:  # it went alone. Even a server with one slot must finish the next ones in time.
            self._shortest = latency
            self.lanes = max(1, min(_FIRST, int(self._timeout / (4 * latency + 1e-9))))
        if self._stale:
            self._stale -= 1
            return False
        self._replies += 1
        self._seconds += latency
        return self._replies >= max(self.lanes, 4)

    def adjust(self, paced_so_far: int) -> None:
        latency = self._seconds / self._replies
        at_the_limit = paced_so_far - self._paced_before >= 0.9 * self._replies
        self._replies, self._seconds, self._paced_before = 0, 0.0, paced_so_far
        self._shortest = min(self._shortest, latency)
        # Only a second slow round counts, as the first may hold calls from before the change.
        was_slow, self._slow = self._slow, latency > max(_QUEUEING * self._shortest, self._timeout / 100)
        if self._halved_from:
            (lanes, before), self._halved_from = self._halved_from, None
            self._latency_before = latency / 2
            if self.lanes / latency < 0.9 * lanes / before:  # the calls were slow in themselves
                self.lanes, self._shortest, self._latency_before = lanes, latency, math.inf
        elif at_the_limit:
            return
        elif latency < 1.6 * self._latency_before and self.lanes < MOST:
            self.lanes, self._latency_before = min(2 * self.lanes, MOST), latency
        elif was_slow and self._slow and self.lanes > 1:
            self._halved_from, self._stale = (self.lanes, latency), self.lanes
            self.lanes //= 2

    def timed_out(self, served_before: int) -> None:
        """Keep no more in flight than the server can answer in half of the time that this call waited."""
        if not self._fixed and (room := max(1, (self.served - served_before) // 2)) < self.lanes:
            self.lanes, self._halved_from, self._latency_before = room, None, math.inf
            self._replies, self._seconds, self._stale = 0, 0.0, 0
