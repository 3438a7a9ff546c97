"""run and demo."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

from uncttp.cli.evaluate import Test, Validation
from uncttp.cli.flags import AsJson, DryRun, with_flags
from uncttp.cli.output import present, reporting, show_runs
from uncttp.data.options import DataOptions, SplitOptions
from uncttp.engine.options import ModelOptions
from uncttp.evaluation.options import EvaluationOptions
from uncttp.probing.options import AnswerOptions, ProbeOptions

DEMO_MODEL = "llama:HuggingFaceTB/SmolLM2-360M-Instruct"  # 135M is near chance on the demo once it has examples
DEMO_METHODS = "zero-shot,random,ttp-uncertain,random-best"

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the runs and the report go.")]


@with_flags(
    DataOptions,
    SplitOptions,
    EvaluationOptions,
    ProbeOptions,
    AnswerOptions,
    ModelOptions,
    without=("shard", "unlabelled"),
)
def run(
    data: Annotated[str, typer.Argument(help="A labelled file, or a TOML file of data sets and models.")],
    out: Out,
    model: Annotated[
        list[str] | None,
        typer.Option(envvar="UNCTTP_MODEL", show_envvar=False, help="openai:NAME or llama:...; repeat it for several."),
    ] = None,
    validation: Validation = None,
    test: Test = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Split, probe, evaluate, select and report, in one command that can be resumed.

    Example: uncttp run reviews.csv --model llama:HuggingFaceTB/SmolLM2-360M-Instruct --out runs/reviews
    """
    from uncttp.api.blocking import blocking
    from uncttp.api.whole import arun

    given |= {"validation": validation, "test": test}
    with reporting(out, given["max_cost"]):
        present(
            lambda: blocking(arun)(data, model or [], out, given, dry_run=dry_run, progress=True), show_runs, as_json
        )


@with_flags(ModelOptions)
def demo(
    out: Out = Path("uncttp-demo"),
    model: Annotated[str, typer.Option(rich_help_panel="Model")] = DEMO_MODEL,
    **given: Any,
) -> None:
    """Go all the way on a small bundled data set, with a local model and no key.

    Example: uncttp demo
    """
    data = files("uncttp.data") / "demo"
    splits = {name: str(data / f"{name}.csv") for name in ("train", "validation", "test")}
    answers = "choice" if model.startswith("llama:") else "free"
    given |= {"task": str(data / "reviews.toml"), "answers": answers, "methods": DEMO_METHODS, "search": "race"}
    run(splits["train"], out, [model], splits["validation"], splits["test"], **given)
