"""The two terminal streams. Whatever is printed is text: never markup, and never an escape sequence."""

import logging
import os
import shlex
from pathlib import Path

from rich.console import Console

from uncttp.messages import flag, option, visible


class _Aside(Console):
    def on_broken_pipe(self) -> None:
        """Paid work goes on when nobody reads its notices any more, as after `| head`."""
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self.file.fileno())


stdout = Console(markup=False, emoji=False, highlight=False)
stderr = _Aside(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: object, *, to: Console = stdout, style: str | None = None) -> None:
    """Lines are left whole, so that a path or a command can be copied."""
    to.print(visible(text), style=style, soft_wrap=True)


class Notices(logging.Handler):
    """Each is said once, though every run of a grid may come upon it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() in self._said:
            return
        self._said.add(record.getMessage())
        if record.levelno >= logging.WARNING:
            say(f"warning: {record.getMessage()}", to=stderr, style="yellow")
        else:
            say(record.getMessage(), to=stderr, style="dim")


def shell(name: str, path: Path, *placeholders: str, **options: str | bool) -> str:
    """A command to copy. A page shows it in this form even if Python wrote the page."""
    flags = (flag(key) if value is True else f"{flag(key)} {value}" for key, value in options.items())
    return " ".join(["uncttp", name, shlex.quote(str(path)), *placeholders, *flags])


def dollars(amount: float | None) -> str:
    if amount is None:
        return f"unknown (give {option('price')})"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.6f}".rstrip("0")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
