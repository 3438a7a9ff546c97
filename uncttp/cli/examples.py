"""select and predict."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from uncttp.cli.flags import AsJson, DryRun, RunPath, with_flags
from uncttp.cli.output import present, reporting
from uncttp.data.options import DataOptions
from uncttp.engine.options import ModelOptions
from uncttp.probing.options import AnswerOptions
from uncttp.reports.console import say

if TYPE_CHECKING:
    from uncttp.api.result import Result


def select(
    folder: RunPath,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Default: examples.json in DIR.")] = None,
    method: Annotated[str | None, typer.Option(help="Only among this method's sets.")] = None,
    shots: Annotated[int | None, typer.Option(help="Only among sets of this many shots.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the best validated example set, with chat messages that are ready to paste.

    Example: uncttp select runs/first --out examples.json
    """
    import uncttp

    with reporting():
        present(lambda: uncttp.select(folder, method=method, shots=shots, out=out), _show_selection, as_json)


def _show_selection(result: "Result") -> None:
    from uncttp.reports.terminal import table

    chosen, scores = result.summary, result.summary["scores"]
    table(
        f"From {chosen['method']}, {chosen['shots']}-shot", ["label", "text"], [(e["label"], e["text"]) for e in result]
    )
    say(
        f"\nThis set scored {scores['validation_accuracy']:.1%} on {scores['validation_texts']:,} validation texts, "
        f"and {scores['test_accuracy']:.1%} on {scores['test_texts']:,} test texts.\n{result.path}"
    )


@with_flags(ModelOptions, DataOptions, AnswerOptions, without=("task", "labels", "label_column"))
def predict(
    examples: Annotated[str, typer.Argument(help="A file from `uncttp select`.")],
    data: Annotated[str, typer.Argument(help="The texts to label.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="A .csv or .jsonl file.")] = "predictions.csv",
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Label new texts with an example file. The model is the file's own, unless you name another.

    Example: uncttp predict examples.json new.csv --out labelled.csv
    """
    import uncttp

    with reporting():
        present(
            lambda: uncttp.predict(examples, data, out=out, dry_run=dry_run, progress=True, **given),
            _show_labels,
            as_json,
        )


def _show_labels(result: "Result") -> None:
    from uncttp.reports import terminal

    terminal.show_probe(result.summary)
    terminal.show_spending(result.summary)
    say(result.path)
