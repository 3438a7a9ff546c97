"""The errors a user is meant to see. Each message says what to do next."""

from importlib.util import find_spec
from typing import Any


class UncttpError(Exception):
    """Anything that goes wrong for a reason the user can act on."""


class InputError(UncttpError):
    """Bad data, options or credentials. Nothing was paid for."""


class WrongEncoding(InputError):
    """A text file is not in the encoding that it was read in."""


class Stopped(UncttpError):
    """The work ended early or left rows unanswered. Every reply so far is cached; it can be resumed."""

    result: Any = None  # the `Result` so far, where there is one


class CapReached(Stopped):
    """Going on takes another cap."""


def require(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs the '{extra}' extra. In a clone of uncttp, run: pip install '.[{extra}]'")
