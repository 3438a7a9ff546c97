"""How much a provider's batch queue takes. It never says, so the room is found by halving the gap."""

import math

_NEAR = 1.1


class QueueRoom:
    """Sizes are in bytes of requests, summed over the batches in the queue."""

    def __init__(self) -> None:
        self.limit = math.inf  # to fill the queue up to
        self._fits = 0.0
        self._full = math.inf

    def accepted(self, total: float) -> None:
        self._fits = max(self._fits, total)
        if self._full < math.inf:
            self._aim()
        else:
            self.limit = max(self.limit, 2 * total)

    def refused(self, total: float, queued: float) -> None:
        """`queued` is the part of the total that was in the queue before."""
        self._full = total
        if self._fits >= total:  # others use the queue too
            self._fits = queued
        self._aim()

    def drained(self) -> None:
        """A batch has left the queue. Try for a little more, in case there is more room now."""
        if self._full < math.inf:
            self._full, self.limit = math.inf, max(self.limit, _NEAR * self._fits)

    def worth_filling(self, queued: float) -> bool:
        return not queued or queued * _NEAR < self.limit

    def _aim(self) -> None:
        self.limit = self._fits if self._full <= _NEAR**2 * self._fits else (self._fits + self._full) / 2
