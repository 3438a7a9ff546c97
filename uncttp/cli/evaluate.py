"""evaluate."""

from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from uncttp.cli.flags import AsJson, DryRun, RunPath, with_flags
from uncttp.cli.output import present, reporting
from uncttp.data.options import DataOptions
from uncttp.engine.options import ModelOptions
from uncttp.evaluation.options import EvaluationOptions

if TYPE_CHECKING:
    from uncttp.api.result import Result

Validation = Annotated[str | None, typer.Option(metavar="FILE", help="Labelled texts on which examples are chosen.")]
Test = Annotated[str | None, typer.Option(metavar="FILE", help="Labelled texts on which they are scored.")]


@with_flags(EvaluationOptions, ModelOptions, DataOptions, without=("task", "labels"))
def evaluate(
    folder: RunPath,
    validation: Validation = None,
    test: Test = None,
    model: Annotated[
        str | None, typer.Option(help="Give this run's examples to another model (transfer).", rich_help_panel="Model")
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Choose examples on validation, score every method on test, and say whether a gain is real.

    Example: uncttp evaluate runs/first --validation validation.csv --test test.csv --search race
    """
    import uncttp

    given |= {"validation": validation, "test": test, "model": model, "dry_run": dry_run}
    with reporting(None if model else folder, given["max_cost"]):
        present(lambda: uncttp.evaluate(folder, progress=True, **given), _show, as_json)


def _show(result: "Result") -> None:
    from uncttp.evaluation.results import Results
    from uncttp.reports import terminal

    if result.summary["methods"]:
        terminal.show_results(msgspec.convert(result.summary, Results))
    terminal.show_spending(result.summary)
