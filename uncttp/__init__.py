"""Find which texts a language model is unsure of, and turn them into better few-shot examples.

The names in `__all__` are the public API. Every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uncttp.errors import InputError, Stopped, UncttpError
from uncttp.result import Result

if TYPE_CHECKING:
    from uncttp.api import (
        Candidate,
        aevaluate,
        apredict,
        aprobe,
        aresume,
        arun,
        audit,
        evaluate,
        load,
        merge,
        predict,
        probe,
        report,
        resume,
        run,
        select,
    )

__all__ = [
    "Candidate",
    "InputError",
    "Result",
    "Stopped",
    "UncttpError",
    "aevaluate",
    "apredict",
    "aprobe",
    "aresume",
    "arun",
    "audit",
    "evaluate",
    "load",
    "merge",
    "predict",
    "probe",
    "report",
    "resume",
    "run",
    "select",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that `--help` and workers start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'uncttp' has no attribute '{name}'")
    return getattr(import_module("uncttp.api"), name)


def __dir__() -> list[str]:
    return __all__
