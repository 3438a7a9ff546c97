"""The cap on what an invocation may spend."""

from collections.abc import Callable

import anyio

from uncttp.errors import CapReached
from uncttp.messages import option


class Budget:
    """Invariant: what is spent, plus an upper bound for every attempt in flight, never exceeds the cap.

    Whoever reserves must settle, however the attempt ends: other models may be waiting for the room.
    """

    def __init__(self, cap: float | None) -> None:
        self.cap = cap
        self.spent_before = 0.0  # by earlier invocations, where a run has kept its cap
        self.spent = 0.0
        self.in_flight = 0
        self.on_spending: Callable[[], None] = lambda: None
        self._reserved = 0.0
        self._left_open = 0.0
        self._settled: anyio.Event | None = None

    def fits(self, bound: float) -> bool:
        return self.cap is None or self._used + self._reserved + bound <= self.cap

    @property
    def _used(self) -> float:
        return self.spent_before + self.spent + self._left_open

    def try_reserve(self, bound: float, margin: float = 0.0, *, already_sent: bool = False) -> bool:
        """Reserve both. The `margin` is for an error in the bound, and need not fit if nothing else is in flight."""
        if not (already_sent or self.fits(bound + margin if self.in_flight else bound)):
            return False
        self._reserved += bound + margin
        self.in_flight += 1
        return True

    async def more_room(self, bound: float) -> None:
        """Wait until another attempt settles, which it mostly does below its bound."""
        if not self.in_flight:
            raise CapReached(
                f"{option('max_cost', self.cap)} is reached: up to ${self._used:.4g} of it is spent, and the next "
                f"call could cost ${bound:.2g}. Give {option('max_cost')} again to allow so much more, or "
                f"{option('max_cost', 'inf')} to lift the cap."
            )
        self._settled = self._settled or anyio.Event()
        await self._settled.wait()

    def settle(self, bound: float, cost: float) -> None:
        self._reserved -= bound
        self.in_flight -= 1
        self.spent += cost
        if self._settled:
            self._settled.set()
            self._settled = None
        if cost:
            self.on_spending()

    def leave_open(self, bound: float) -> None:
        """For a batch that goes on without us. It keeps its room, and whoever collects it counts what it cost."""
        self._left_open += bound
        self.settle(bound, 0.0)

    @property
    def is_touched(self) -> bool:
        return bool(self.spent or self._left_open)
