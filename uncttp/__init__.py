"""Find which texts a language model is unsure of, and turn them into better few-shot examples.

The names in `__all__` are the public API. Every module below this one is private.
"""

# Not on first use, which may come inside the caller's event loop and would hold it up.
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
from uncttp.errors import InputError, Stopped, UncttpError
from uncttp.result import Result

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
