"""Naming an option or a command in a message: a flag for the shell's user, and a keyword for Python's."""

import logging
import os
import re
import shlex
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from_shell = ContextVar("from_shell", default=False)

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    """The environment variable that sets an option."""
    return f"UNCTTP_{name.upper()}"


@contextmanager
def heartbeat(doing: Callable[[], str], seconds: float = 5.0) -> Iterator[None]:
    """For work that is usually over at once: if it is not, say now and then what it is `doing`."""
    over = threading.Event()

    def beat() -> None:
        while not over.wait(seconds):
            logging.getLogger(__name__).info("Still %s.", doing())

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def option(name: str, value: object = None) -> str:
    """`value` is what to set it to, if the message says: True for a switch."""
    if not from_shell.get():
        return f"`{name}`" if value is None else f"{name}={value!r}"
    return flag(name) if value is None or value is True else f"{flag(name)} {shlex.quote(str(value))}"


def command(name: str, path: str | os.PathLike[str], **options: object) -> str:
    given = [option(*entry) for entry in options.items() if entry[1] is not None]
    if from_shell.get():
        return " ".join(["uncttp", name, shlex.quote(os.fspath(path)), *given])
    return f"uncttp.{name}({', '.join([repr(os.fspath(path)), *given])})"


def visible(text: object) -> str:
    """With the characters spelt out that a terminal would obey, or that a chart or a JSON file cannot hold."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
