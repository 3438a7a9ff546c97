"""The commands that make runs and carry them on: run, probe, evaluate, resume and merge."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

import uncttp
from uncttp.cli.flags import AsJson, RunPath, with_flags
from uncttp.cli.output import how_to_go_on, present, reporting, show_runs
from uncttp.evaluation.results import Results
from uncttp.reports import terminal

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the runs and the report go.")]
Validation = Annotated[str | None, typer.Option(metavar="FILE", help="Labelled texts on which examples are chosen.")]
Test = Annotated[str | None, typer.Option(metavar="FILE", help="Labelled texts on which they are scored.")]


@with_flags("run")
def run(
    data: Annotated[str, typer.Argument(help="A labelled file, or a TOML file of data sets and models.")],
    out: Out,
    validation: Validation = None,
    test: Test = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Split, probe, evaluate, select and report, in one command that can be resumed.

    Example: uncttp run reviews.csv --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --out runs/reviews
    """
    with reporting(how_to_go_on(given, out)):
        present(
            lambda: uncttp.run(data, out=out, validation=validation, test=test, progress=True, **given),
            show_runs,
            as_json,
        )


@with_flags("probe")
def probe(
    data: Annotated[str, typer.Argument(help="CSV, TSV, JSON, Parquet or xlsx: a file, a folder or a quoted pattern.")],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The run's folder. Default: under uncttp-runs/.")
    ] = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Ask about each text three ways, and sort it by whether the model wavers.

    Example: uncttp probe train.csv --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --out runs/first
    """
    with reporting(how_to_go_on(given, out)):
        present(lambda: uncttp.probe(data, out=out, progress=True, **given), show_runs, as_json)


@with_flags("evaluate", model="Give this run's examples to another model (transfer).")
def evaluate(
    folder: RunPath, validation: Validation = None, test: Test = None, as_json: AsJson = False, **given: Any
) -> None:
    """Choose examples on validation, score methods on test, and say whether a gain is real.

    Results are added to the run's. Shots, seeds and search stay those of its last evaluation, unless you give them.

    Example: uncttp evaluate runs/first --validation validation.csv --test test.csv --search race
    """
    with reporting(how_to_go_on(given, None if given["model"] else folder)):
        present(
            lambda: uncttp.evaluate(folder, validation=validation, test=test, progress=True, **given),
            _show_evaluation,
            as_json,
        )


def _show_evaluation(result: uncttp.Result) -> None:
    """With the model's earlier results too."""
    if result.evaluation.summary["methods"]:
        terminal.show_results(msgspec.convert(result.evaluation.summary, Results, str_keys=True))
    terminal.show_spending(result.summary)


@with_flags("resume", model="The same model, if its file has moved.")
def resume(folder: RunPath, as_json: AsJson = False, **given: Any) -> None:
    """Go on with a run, asking only for what is missing.

    Example: uncttp resume runs/first --rpm 500
    """
    with reporting(how_to_go_on(given, folder)):
        present(lambda: uncttp.resume(folder, progress=True, **given), show_runs, as_json)


def merge(
    shards: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The folders of all the shards.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The whole run's folder.")],
    as_json: AsJson = False,
) -> None:
    """Put the shards of a run together again.

    Example: uncttp merge runs/shard-0 runs/shard-1 --out runs/whole
    """
    with reporting():
        present(lambda: uncttp.merge(shards, out=out), show_runs, as_json)
