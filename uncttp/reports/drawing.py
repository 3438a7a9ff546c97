"""From a chart's specification to SVG. A chart that cannot be drawn becomes a note, and costs nothing else.

The chart library holds a JavaScript engine, which aborts its whole process if it cannot reserve a vast range of
addresses, as under `ulimit -v`. So it runs in a process of its own.
"""

import atexit
import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)

_PATIENCE = 120  # seconds for one chart, which takes less than one
_NOTE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="48" viewBox="0 0 300 48" font-family="sans-serif" '
    'font-size="13" fill="#566270"><text y="18">This chart could not be drawn.</text>'
    '<text y="38">The usual cause is a limit set by ulimit -v.</text></svg>'
)


class Drawing:
    """The charts of one report. Once the process has failed, it is not started again for the rest of them."""

    def __init__(self) -> None:
        self._gave_up = self._warned = False

    def svg(self, specification: Mapping[str, object]) -> str:
        drawn = None
        if not self._gave_up:
            try:
                drawn = _chart_process(os.getpid()).draw(specification)
            except (OSError, RuntimeError, ValueError):  # no process or thread to be had, or no reply
                self._gave_up = True
        if drawn is None and not self._warned:
            self._warned = True
            log.warning(
                "A note stands in for each chart that could not be drawn. Every number is still there. The chart "
                "library does not run under ulimit -v, so for the charts, report again where no such limit is set."
            )
        return drawn or _NOTE


class _ChartProcess:
    """It is kept from one report to the next, as starting it takes as long as drawing twenty charts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def draw(self, specification: Mapping[str, object]) -> str | None:
        with self._lock:
            try:
                return _exchange(self._running(), specification)
            except BaseException:  # Ctrl-C too, or this chart's reply would be taken for the next one's
                self._stop()
                raise

    def _running(self) -> "subprocess.Popen[bytes]":
        if self._child is None or self._child.poll() is not None:
            self._stop()
            self._child = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("chart_process.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # an abort prints pages of native frames
                start_new_session=True,  # the terminal's Ctrl-C is for this process to act on
            )
        return self._child

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:  # which closes the pipes and waits
                child.kill()


@cache
def _chart_process(process: int) -> _ChartProcess:
    """A forked child must not talk over its parent's pipes."""
    return _ChartProcess()


def _exchange(child: "subprocess.Popen[bytes]", specification: Mapping[str, object]) -> str | None:
    assert child.stdin and child.stdout
    watchdog = threading.Timer(_PATIENCE, child.kill)
    try:
        watchdog.start()
        child.stdin.write(json.dumps(specification).encode() + b"\n")
        child.stdin.flush()
        drawn: str | None = json.loads(child.stdout.readline())
        return drawn
    finally:
        watchdog.cancel()
