"""Find which texts a language model is unsure of, and put that to use: in a fitted classifier, or in examples.

The names in `__all__` are the public API. Every module below this one is private.
"""

# Not on first use, which may come inside the caller's event loop and would hold it up.
from uncttp.classifier import Classifier
from uncttp.commands.audit import audit
from uncttp.commands.evaluate import aevaluate, evaluate
from uncttp.commands.fit import afit, fit
from uncttp.commands.label import alabel, label
from uncttp.commands.merge import merge
from uncttp.commands.predict import apredict, predict
from uncttp.commands.probe import aprobe, probe
from uncttp.commands.report import report
from uncttp.commands.resume import aresume, resume
from uncttp.commands.run import arun, run
from uncttp.commands.select import select
from uncttp.errors import InputError, Stopped, UncttpError
from uncttp.probing.candidate import Candidate
from uncttp.result import Result
from uncttp.steps.kinds import load

__all__ = [
    "Candidate",
    "Classifier",
    "InputError",
    "Result",
    "Stopped",
    "UncttpError",
    "aevaluate",
    "afit",
    "alabel",
    "apredict",
    "aprobe",
    "aresume",
    "arun",
    "audit",
    "evaluate",
    "fit",
    "label",
    "load",
    "merge",
    "predict",
    "probe",
    "report",
    "resume",
    "run",
    "select",
]
