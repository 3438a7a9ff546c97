"""The two terminal streams. Whatever is printed is text: never markup, and never an escape sequence."""

import logging
import re

from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


def visible(text: object) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: object, *, to: Console = stdout, style: str | None = None) -> None:
    """Lines are left whole, so that a path or a command can be copied."""
    to.print(visible(text), style=style, soft_wrap=True)


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"warning: {record.getMessage()}", to=stderr, style="yellow")
        else:
            say(record.getMessage(), to=stderr, style="dim")


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown (give --price)"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.6f}".rstrip("0")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
