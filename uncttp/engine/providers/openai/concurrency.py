"""How many calls to keep in flight."""

_FIRST, _MOST = 8, 512


class Concurrency:
    """Doubles for as long as that helps, judged once a round (as many replies as there are lanes).

    It does not help if the calls already wait for the rate limit, or if the last doubling only made
    each call slower, which means that the server is queueing them.
    """

    def __init__(self, fixed: int | None) -> None:
        self.lanes = fixed or _FIRST
        self._fixed = fixed is not None
        self._replies = 0
        self._seconds = 0.0
        self._paced_before = 0
        self._latency_before = float("inf")  # in the round that led to the last doubling

    def round_over(self, latency: float) -> bool:
        self._replies += 1
        self._seconds += latency
        return self._replies >= self.lanes and not self._fixed

    def adjust(self, paced_so_far: int) -> None:
        latency = self._seconds / self._replies
        at_the_limit = paced_so_far - self._paced_before >= 0.9 * self._replies
        if not at_the_limit and latency < 1.6 * self._latency_before and self.lanes < _MOST:
            self.lanes *= 2
            self._latency_before = latency
        self._replies, self._seconds, self._paced_before = 0, 0.0, paced_so_far
