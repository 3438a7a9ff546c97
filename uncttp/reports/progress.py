"""Progress: a bar for each pass on a terminal, and a plain line now and then elsewhere."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import rich.progress

from uncttp.engine.meter import Meter
from uncttp.messages import visible
from uncttp.reports.console import dollars, duration, say, stderr

_FEW = 1000  # texts, which get no closing line
_BAR_SECONDS, _LINE_SECONDS = 0.25, 10.0


class _Pass:
    def __init__(self, total: int, meter: Meter) -> None:
        self.total = total
        self._meter = meter
        self._before = meter.draws, meter.cached_draws
        self._started = monotonic()

    @property
    def done(self) -> int:
        return self._meter.draws - self._before[0]

    def status(self, *, over: bool = False) -> str:
        done, cached = self.done, self._meter.cached_draws - self._before[1]
        seconds = monotonic() - self._started
        rate = (done - cached) / max(seconds, 1e-3)  # cached replies say nothing of the time to come
        parts = [f"{done:,}/{max(self.total, done):,} replies", f"{rate:,.1f}/s"]
        if over:
            parts.append(f"in {duration(seconds)}")
        elif rate:
            parts.append(f"ETA {duration(max(self.total - done, 0) / rate)}")
        parts.append(f"{cached / max(done, 1):.0%} cached")
        return ", ".join(parts + ([dollars(self._meter.cost_usd)] if self._meter.cost_usd else []))


class Progress:
    def __init__(self) -> None:
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.fields[status]}", markup=False),
            console=stderr,
            transient=True,
            disable=not (stderr.is_terminal or stderr.is_jupyter),
        )

    @contextmanager
    def __call__(self, title: str, draws: int, meter: Meter, *, among_many: bool) -> Iterator[None]:
        current, bars, over = _Pass(draws, meter), self._bars, threading.Event()
        task = bars.add_task(visible(title), total=draws, status="")

        def refresh() -> None:
            while not over.wait(_LINE_SECONDS if bars.disable else _BAR_SECONDS):
                bars.update(task, completed=current.done, status=current.status())
                if bars.disable:
                    say(f"{title}: {current.status()}", to=stderr)

        thread = threading.Thread(target=refresh, daemon=True)
        thread.start()
        bars.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
            bars.remove_task(task)
            if not (bars.tasks or bars.disable):
                bars.stop()
            if not among_many:
                say(f"{title}: {current.status(over=True)}", to=stderr)


Advance = Callable[[int], None]


@contextmanager
def counting(title: str, total: int | None, *, shown: bool) -> Iterator[Advance]:
    """Yields a function to call with each number of texts that is done. `total` is None if it is not yet known."""
    done, started = 0, monotonic()
    told = started
    bar = rich.progress.Progress(
        rich.progress.TextColumn(title, markup=False),
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.fields[status]}", markup=False),
        rich.progress.TimeRemainingColumn(),
        console=stderr,
        transient=True,
        disable=not (shown and (stderr.is_terminal or stderr.is_jupyter)),
    )

    def status() -> str:
        return f"{done:,} texts" if total is None else f"{done:,}/{total:,} texts"

    def advance(texts: int) -> None:
        nonlocal done, told
        done += texts
        bar.update(task, completed=done, status=status())
        if shown and bar.disable and monotonic() - told >= _LINE_SECONDS:
            told = monotonic()
            say(f"{title}: {status()}", to=stderr)

    task = bar.add_task(title, total=total, status=status())
    bar.start()
    try:
        yield advance
    finally:
        if not bar.disable:
            bar.stop()
    if shown and (total or 0) > _FEW:
        say(f"{title}: {status()}, in {duration(monotonic() - started)}", to=stderr)
