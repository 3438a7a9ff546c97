"""select and predict."""

from typing import Annotated, Any

import msgspec
import typer

import uncttp
from uncttp.cli.flags import AsJson, RunPath, with_flags
from uncttp.cli.output import how_to_go_on, present, reporting
from uncttp.probing.summary import Summary
from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.tables import Table


def select(
    folder: RunPath,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Default: examples.json in DIR.")] = None,
    method: Annotated[str | None, typer.Option(help="Only among this method's sets.")] = None,
    shots: Annotated[str | None, typer.Option(metavar="N", help="Only among sets of this many shots.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the best validated example set, with chat messages that are ready to paste.

    Example: uncttp select runs/first --out examples.json
    """
    with reporting():
        present(lambda: uncttp.select(folder, method=method, shots=shots, out=out), _show_selection, as_json)


def _show_selection(result: uncttp.Result) -> None:
    chosen, scores = result.summary, result.summary["scores"]
    rows = [(example["label"], example["text"]) for example in result]
    terminal.show(Table(f"From {chosen['method']}, {chosen['shots']}-shot", ["label", "text"], rows))
    say(
        f"\nThis set scored {scores['validation_accuracy']:.1%} on {scores['validation_texts']:,} validation texts, "
        f"and {scores['test_accuracy']:.1%} on {scores['test_texts']:,} test texts.\n{result.path}"
    )


@with_flags("predict", without=["label_column"])
def predict(
    examples: Annotated[str, typer.Argument(help="A file from `uncttp select`.")],
    data: Annotated[str, typer.Argument(help="The texts to label.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="A .csv or .jsonl file.")] = "predictions.csv",
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Label new texts with an example file. The model is the file's own, unless you name another.

    Example: uncttp predict examples.json new.csv --out labelled.csv
    """
    with reporting(how_to_go_on(given)):
        present(lambda: uncttp.predict(examples, data, out=out, progress=True, **given), _show_labels, as_json)


def _show_labels(result: uncttp.Result) -> None:
    terminal.show_summary(msgspec.convert(result.summary, Summary))
    terminal.show_spending(result.summary)
    say(result.path or "Nothing was written.")
