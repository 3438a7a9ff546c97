"""How a command ends: what it prints, and its exit status."""

import json
import logging
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from uncttp.errors import InputError, Stopped
from uncttp.reports.console import Notices, say, stderr

if TYPE_CHECKING:
    from uncttp.api.result import Result

BAD_INPUT, STOPPED, INTERRUPTED = 2, 3, 130

_notices = Notices()


@contextmanager
def reporting(resumable: str | Path | None = None, max_cost: str | None = None) -> Iterator[None]:
    """Errors that are the user's to mend become one message, with no traceback."""
    logger = logging.getLogger("uncttp")
    logger.setLevel(logging.INFO)
    logger.addHandler(_notices)
    logger.propagate = False
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch scheduler's warning shot
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    resume = shlex.join(["uncttp", "resume", str(resumable), *(["--max-cost", max_cost] if max_cost else [])])
    way_on = "run the same command again" + (f", or: {resume}" if resumable else ".")
    try:
        yield
    except (InputError, OSError) as error:
        say(f"error: {error}", to=stderr, style="red")
        raise typer.Exit(BAD_INPUT) from None
    except (Stopped, KeyboardInterrupt) as stop:
        say(f"stopped: {stop}" if isinstance(stop, Stopped) else "Interrupted.", to=stderr, style="red")
        say(f"Every reply so far is kept. To go on, {way_on}", to=stderr)
        raise typer.Exit(STOPPED if isinstance(stop, Stopped) else INTERRUPTED) from None


def present(work: Callable[[], "Result"], show: Callable[["Result"], None], as_json: bool) -> None:
    """Print the work's result, or as much of it as there was when it stopped."""
    from uncttp.reports import terminal

    def output(result: "Result") -> None:
        if as_json:
            print(json.dumps(result.summary, indent=2))
        elif result.summary.get("dry_run"):
            terminal.show_estimate(result.summary)
        else:
            show(result)

    try:
        output(work())
    except Stopped as stop:
        if stop.result:
            output(stop.result)
        raise


def show_runs(result: "Result") -> None:
    from uncttp.reports import terminal
    from uncttp.runs.grid import runs_in

    assert result.path
    folders = runs_in([result.path])
    for folder in folders:
        if len(folders) > 1:
            say(f"\n== {folder.path}", style="bold")
        terminal.show_probe(folder.summary() or {})
        if result.summary.get("complete"):
            for results in filter(None, [folder.results(), *folder.transfers()]):
                terminal.show_results(results)
    terminal.show_spending(result.summary)
    if report := result.summary.get("report"):
        say(f"The report:\n{Path(report).absolute()}")
    else:
        say(
            f"The rows are in {result.path / ('to_label.csv' if 'stances' in result.summary else 'probes.jsonl')}"
            if len(folders) == 1
            else f"The runs are in {result.path}"
        )
