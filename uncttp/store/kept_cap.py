"""cap.json: the cap that a run or a grid was last given, and how much of it is spent.

Invocations that name no cap go on with what is left, so that together they spend no more than was allowed.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from uncttp.engine.budget import Budget
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.files import read_json, write_json
from uncttp.messages import option
from uncttp.store.grid import read_index
from uncttp.store.run import Run

log = logging.getLogger(__name__)

FORMAT = 1
_FILE = "cap.json"
_UNWRITTEN = 0.01  # of the cap: the most that is spent between two writes, and so forgotten by a kill


class _Cap(Struct, frozen=True):
    format: int
    dollars: float | None  # None once it is lifted
    spent: float = 0.0

    @property
    def left(self) -> float:
        return math.inf if self.dollars is None else self.dollars - self.spent


class KeptCap:
    """Of runs that are locked, in the folder `out`. Making one checks it, and writes nothing."""

    def __init__(self, out: Path, runs: Sequence[Run], models: Sequence[ModelOptions]) -> None:
        self._own = out / _FILE
        self._given = models[0].max_cost is not None
        self._of_members = [run.path / _FILE for run in runs if run.path != out]
        self._of_grid = None if self._given or self._own.exists() else _of_the_grid_around(out)
        self._new = _Cap(FORMAT, models[0].cap)
        if not self._given and (kept := _tightest(self._read())).dollars is not None:
            for provider in map(provider_for, models):
                if provider.price() is None:
                    raise InputError(
                        f"This run keeps its cap of ${kept.dollars:g}, and no price is known for "
                        f"{provider.options.name}. {provider.price_advice()} Or lift the cap with "
                        f"{option('max_cost', 'inf')}."
                    )

    @contextmanager
    def holding(self, budget: Budget) -> Iterator[None]:
        """Set the budget to what is left, and keep a record of what it spends."""
        with ExitStack() as stack:
            if self._given:
                write_json(self._own, self._new)
                for path in self._of_members:
                    path.unlink(missing_ok=True)
            elif self._of_grid:
                stack.enter_context(_alone_with(self._of_grid))
            caps, written = self._read(), 0.0
            cap = _tightest(caps)
            budget.cap, budget.spent_before = cap.dollars, cap.spent
            if cap.dollars is not None and not self._given:
                said = "Keeping to the cap of $%g, of which $%.4g is left. %s sets another."
                log.info(said, cap.dollars, max(cap.left, 0), option("max_cost"))

            def record(unless_under: float = 0.0) -> None:
                nonlocal written
                if budget.spent - written > unless_under:
                    written = budget.spent
                    for path, one in caps.items():
                        write_json(path, replace(one, spent=one.spent + written))

            def record_on_the_way() -> None:
                with suppress(OSError):  # a paid reply is not yet stored, and a full disk stops the run there
                    record(_UNWRITTEN * (cap.dollars or math.inf))

            budget.on_spending = record_on_the_way
            stack.callback(record)
            yield

    def _read(self) -> dict[Path, _Cap]:
        paths = [self._of_grid or self._own, *self._of_members]
        return {path: read_json(path, _Cap, newest=FORMAT) for path in paths if path.exists()}


def _tightest(caps: dict[Path, _Cap]) -> _Cap:
    return min(caps.values(), key=lambda cap: cap.left, default=_Cap(FORMAT, None))


def _of_the_grid_around(run: Path) -> Path | None:
    run = run.resolve()
    for folder in run.parents:
        if (folder / _FILE).exists() and run.relative_to(folder).as_posix() in read_index(folder):
            return folder / _FILE
    return None


@contextmanager
def _alone_with(cap: Path) -> Iterator[None]:
    """Two runs of a grid that went on side by side would each spend all that is left."""
    try:
        lock = FileLock(cap.with_name(".lock"), timeout=0, thread_local=False).acquire()
    except Timeout:
        raise InputError(
            f"Another uncttp is spending the cap of {cap.parent}. Wait for it, or give this run a "
            f"{option('max_cost')} of its own."
        ) from None
    with lock:
        yield
