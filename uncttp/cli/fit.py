"""fit, and the demo of it."""

import csv
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

import uncttp
from uncttp.classifiers.methods import FITTED, to_fit
from uncttp.cli.flags import AsJson, with_flags
from uncttp.cli.output import how_to_go_on, present, reporting, show_runs
from uncttp.engine.options import ModelOptions

DEMO_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"  # 135M is near chance on the demo once it has examples
_NOT_IN_THE_DEMO = ("nearest",)  # its long prompts would take minutes on two cores

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the classifier and the report go.")]


@with_flags(
    "fit",
    methods=f"As a,b. Default: all of {', '.join(FITTED)}.",
    model="openai:NAME, or hf: or llama: and a path or hub repo. With none, only methods that make no call are tried.",
    seeds="Example sets for random, and for each uncertain category. Default: 2.",
    limit="The texts that ttp-uncertain probes. Default: a sample of 100.",
    answers="free, or choice: held to the labels. Default: choice for a local model with up to 10 labels.",
)
def fit(
    data: Annotated[str, typer.Argument(help="Labelled texts: a file, a folder or a quoted pattern.")],
    out: Out,
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Labelled texts to score on. Default: a part of DATA.")
    ] = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Find the best way to label your texts, score it on a test set that chose nothing, and save it.

    Example: uncttp fit reviews.csv --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --out fits/reviews
    """
    with reporting(how_to_go_on(given, out)):
        present(lambda: uncttp.fit(data, out=out, test=test, progress=True, **given), show_runs, as_json)


@with_flags("resume", without=("reread",), model=f"Default: {DEMO_MODEL}.")
def demo(out: Out = Path("uncttp-demo"), **given: Any) -> None:
    """Probe a small bundled data set and fit a classifier to it, with a local model and no key.

    Example: uncttp demo
    """
    data, model = files("uncttp.data") / "demo", given["model"] or DEMO_MODEL
    texts = [
        row
        for name in ("train.csv", "validation.csv")  # a fit validates on its training texts
        for row in csv.DictReader((data / name).read_text(encoding="utf-8").splitlines())
    ]
    with reporting():
        methods = [name for name in to_fit((), ModelOptions(model=model))[0] if name not in _NOT_IN_THE_DEMO]
    given |= {"model": model, "task": str(data / "reviews.toml"), "methods": methods, "seeds": 1}
    with reporting(how_to_go_on(given, out)):
        present(
            lambda: uncttp.fit(texts, out=out, test=str(data / "test.csv"), progress=True, **given), show_runs, False
        )
