"""How a command ends: what it prints, and its exit status."""

import json
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import typer

from uncttp.errors import CapReached, InputError, Stopped
from uncttp.files import as_path
from uncttp.messages import command, from_shell, option
from uncttp.reports import terminal
from uncttp.reports.console import Notices, say, stderr
from uncttp.result import Result
from uncttp.steps.spec import RunSpec, options_of

BAD_INPUT, STOPPED, INTERRUPTED = 2, 3, 130
FAILED_CHECKS = {"worse": 4, "broken": 5, "uncertified": 5}  # by a summary's `outcome`; 1 is Python's own, for a crash

Advice = Callable[[BaseException], str]  # what to do after this stop


@contextmanager
def reporting(advice: Advice = lambda _: "") -> Iterator[None]:
    """Errors that are the user's to mend become one message, with no traceback. `advice` follows a stop."""
    logger, notices, token = logging.getLogger("uncttp"), Notices(), from_shell.set(True)
    logger.setLevel(logging.INFO)
    logger.addHandler(notices)
    logger.propagate = False
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch scheduler's warning shot
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        yield
    except (InputError, OSError) as error:
        say(f"error: {error}", to=stderr, style="red")
        raise typer.Exit(BAD_INPUT) from None
    except (Stopped, KeyboardInterrupt) as stop:
        say(f"stopped: {stop}" if isinstance(stop, Stopped) else "Interrupted.", to=stderr, style="red")
        if way_on := advice(stop):
            say(way_on, to=stderr)
        raise typer.Exit(STOPPED if isinstance(stop, Stopped) else INTERRUPTED) from None
    finally:
        logger.removeHandler(notices)
        logger.propagate = True
        from_shell.reset(token)


def how_to_go_on(given: Mapping[str, Any], folder: str | Path | None = None) -> Advice:
    """Resuming is advised only where there is a run to resume."""

    def advice(stop: BaseException) -> str:
        with suppress(InputError):
            if RunSpec.parse(options_of(), {"dry_run": given["dry_run"]}).call.dry_run:
                return "Nothing was sent."
        kept, more = "Every reply so far is kept.", given["max_cost"] or "DOLLARS"
        has_run = folder and any((as_path(folder) / name).exists() for name in ("run.json", "grid.json"))
        if isinstance(stop.__cause__ or stop, CapReached):
            if folder and has_run:
                return f"{kept} To spend more: {command('resume', folder, max_cost=more)}"
            return f"{kept} To spend more, run the same command with {option('max_cost', more)}."
        if folder and has_run:  # with no cap named, it keeps to what is left of the one that it has
            return f"{kept} To go on, run the same command again, or: {command('resume', folder)}"
        return f"{kept} To go on, run the same command again."

    return advice


def present(work: Callable[[], Result], show: Callable[[Result], None], as_json: bool) -> None:
    """Print the work's result, or as much of it as there was when it stopped."""

    def output(result: Result) -> None:
        if as_json:
            print(json.dumps(result.summary, indent=2))
        elif result.summary.get("dry_run"):
            terminal.show_estimate(result.summary)
        else:
            show(result)

    try:
        output(done := work())
    except Stopped as stop:
        if stop.result:
            output(stop.result)
        raise
    if status := FAILED_CHECKS.get(done.summary.get("outcome", "")):
        raise typer.Exit(status)
