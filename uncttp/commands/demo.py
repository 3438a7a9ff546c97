"""demo: a fit of a small bundled data set."""

import csv
from importlib.resources import files
from typing import Any

from uncttp.commands import fit, resume
from uncttp.commands.command import Command
from uncttp.engine.options import ModelOptions
from uncttp.methods import NOT_IN_THE_DEMO, for_a_fit
from uncttp.result import Result
from uncttp.selectors.options import EvaluationOptions
from uncttp.steps.spec import RunSpec, options_of

MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"  # 135M is near chance on the demo once it has examples


def _demo(*, out: str = "uncttp-demo", progress: bool = False, **given: Any) -> Result:
    data, model = files("uncttp.data") / "demo", given["model"] or MODEL
    texts = [
        row
        for name in ("train.csv", "validation.csv", "test.csv")  # so few are cross-validated
        for row in csv.DictReader((data / name).read_text(encoding="utf-8").splitlines())
    ]
    possible, _ = for_a_fit(RunSpec.parse(options_of(EvaluationOptions), {}).evaluation, ModelOptions(model=model))
    methods = [one.name for one in possible if one.name not in NOT_IN_THE_DEMO]
    given |= {"model": model, "task": str(data / "reviews.toml"), "methods": methods, "seeds": 1}
    return fit.fit(texts, out=out, progress=progress, **given)


COMMAND = Command(
    name="demo",
    function=_demo,
    help="Probe a small bundled data set and fit a classifier to it, with a local model and no key.",
    example="",
    arguments={"out": fit.OUT},
    options=resume.OPTIONS,
    helps={"model": f"Default: {MODEL}.", "reread": None},
    has_json=False,
)
