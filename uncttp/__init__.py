"""Find which texts a language model is unsure of, and put that to use: in a fitted classifier, or in examples.

The names in `__all__` are the public API. Every module below this one is private.
"""

# Not on first use, which may come inside the caller's event loop and would hold it up.
from uncttp.api import (
    Candidate,
    aevaluate,
    afit,
    apredict,
    aprobe,
    aresume,
    arun,
    audit,
    evaluate,
    fit,
    load,
    merge,
    predict,
    probe,
    report,
    resume,
    run,
    select,
)
from uncttp.classifier import Classifier
from uncttp.errors import InputError, Stopped, UncttpError
from uncttp.result import Result

__all__ = [
    "Candidate",
    "Classifier",
    "InputError",
    "Result",
    "Stopped",
    "UncttpError",
    "aevaluate",
    "afit",
    "apredict",
    "aprobe",
    "aresume",
    "arun",
    "audit",
    "evaluate",
    "fit",
    "load",
    "merge",
    "predict",
    "probe",
    "report",
    "resume",
    "run",
    "select",
]
