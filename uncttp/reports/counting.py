"""Progress through texts where no model is asked: a bar on a terminal, and a plain line now and then elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import rich.progress

from uncttp.reports.console import duration, say, stderr

_LINE_SECONDS = 10.0
_FEW = 1000  # texts, which get no closing line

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
