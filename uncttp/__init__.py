"""Find which texts a language model is unsure of, and put that to use: in a fitted classifier, or in examples.

The names in `__all__` are the public API. Every module below this one is private.
"""

from typing import TYPE_CHECKING

from uncttp import lazy
from uncttp.errors import InputError, Stopped, UncttpError

if TYPE_CHECKING:
    from uncttp.classifier import Classifier
    from uncttp.commands.audit import audit
    from uncttp.commands.evaluate import aevaluate, evaluate
    from uncttp.commands.export import export
    from uncttp.commands.fit import afit, fit
    from uncttp.commands.label import alabel, label
    from uncttp.commands.merge import merge
    from uncttp.commands.predict import apredict, predict
    from uncttp.commands.probe import aprobe, probe
    from uncttp.commands.report import report
    from uncttp.commands.resume import aresume, resume
    from uncttp.commands.run import arun, run
    from uncttp.commands.score import ascore, score
    from uncttp.commands.select import select
    from uncttp.estimator import TextClassifier
    from uncttp.probing.candidate import Candidate
    from uncttp.result import Result
    from uncttp.steps.kinds import load
else:  # a service that only labels should not pay for the code that fits and reports
    __getattr__, __dir__ = lazy.names(
        globals(),
        {
            "classifier": ["Classifier"],
            "commands.audit": ["audit"],
            "commands.evaluate": ["aevaluate", "evaluate"],
            "commands.export": ["export"],
            "commands.fit": ["afit", "fit"],
            "commands.label": ["alabel", "label"],
            "commands.merge": ["merge"],
            "commands.predict": ["apredict", "predict"],
            "commands.probe": ["aprobe", "probe"],
            "commands.report": ["report"],
            "commands.resume": ["aresume", "resume"],
            "commands.run": ["arun", "run"],
            "commands.score": ["ascore", "score"],
            "commands.select": ["select"],
            "estimator": ["TextClassifier"],
            "probing.candidate": ["Candidate"],
            "result": ["Result"],
            "steps.kinds": ["load"],
        },
    )

__all__ = [
    "Candidate",
    "Classifier",
    "InputError",
    "Result",
    "Stopped",
    "TextClassifier",
    "UncttpError",
    "aevaluate",
    "afit",
    "alabel",
    "apredict",
    "aprobe",
    "aresume",
    "arun",
    "ascore",
    "audit",
    "evaluate",
    "export",
    "fit",
    "label",
    "load",
    "merge",
    "predict",
    "probe",
    "report",
    "resume",
    "run",
    "score",
    "select",
]
