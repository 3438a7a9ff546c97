"""The cap on what an invocation may spend."""

import anyio

from uncttp.errors import Stopped
from uncttp.messages import option


class Budget:
    """Invariant: what is spent, plus an upper bound for every attempt in flight, never exceeds the cap.

    Whoever reserves must settle, however the attempt ends: other models may be waiting for the room.
    """

    def __init__(self, cap: float | None) -> None:
        self.cap = cap
        self.spent = 0.0
        self._reserved = 0.0
        self._open = 0
        self._settled: anyio.Event | None = None

    def fits(self, bound: float) -> bool:
        return self.cap is None or self.spent + self._reserved + bound <= self.cap

    def try_reserve(self, bound: float, margin: float = 0.0, *, already_sent: bool = False) -> bool:
        """Reserve both. The `margin` is for an error in the bound, and need not fit if nothing else is in flight."""
        if not (already_sent or self.fits(bound + margin if self._open else bound)):
            return False
        self._reserved += bound + margin
        self._open += 1
        return True

    async def more_room(self, bound: float) -> None:
        """Wait until another attempt settles, which it mostly does below its bound."""
        if not self._open:
            raise Stopped(
                f"{option('max_cost', self.cap)} is reached: up to ${self.spent:.4g} is spent, and the next call "
                f"could cost ${bound:.2g}. The cap is not stored, so give it again when you resume."
            )
        self._settled = self._settled or anyio.Event()
        await self._settled.wait()

    def settle(self, bound: float, cost: float) -> None:
        self._reserved -= bound
        self._open -= 1
        self.spent += cost
        if self._settled:
            self._settled.set()
            self._settled = None
