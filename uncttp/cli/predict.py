"""select and predict."""

import os
from functools import partial
from typing import Annotated, Any

import msgspec
import typer

import uncttp
from uncttp.cli.flags import AsJson, RunPath, with_flags
from uncttp.cli.output import how_to_go_on, present, reporting
from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.runs.prediction_summary import PredictionSummary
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
    if chosen["retrieval"]:
        say(
            f"{chosen['method']} finds each text's examples among the {len(rows):,} in this file, for predict. "
            f"It scored {scores['test_accuracy']:.1%} on {scores['test_texts']:,} test texts.\n{result.path}"
        )
        return
    if rows:
        terminal.show(Table(f"From {chosen['method']}, {chosen['shots']}-shot", ["label", "text"], rows))
    else:
        say("This is the zero-shot prompt, with no examples.")
    say(
        f"\nThis set scored {scores['validation_accuracy']:.1%} on {scores['validation_texts']:,} validation texts, "
        f"and {scores['test_accuracy']:.1%} on {scores['test_texts']:,} test texts.\n{result.path}"
    )


class Typed(os.PathLike[str]):
    """A file's name as it was typed. A `Path` would spoil the slashes of hf://."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __fspath__(self) -> str:
        return self._name


@with_flags("predict", without=["label_column"])
def predict(
    examples: Annotated[str, typer.Argument(metavar="DIR|FILE", help="A fit's folder, or a file from select.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="The texts to label: files, or a pattern.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="A .csv or .jsonl file.")] = "predictions.csv",
    to_label: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also list the texts that are most worth labelling, as a .csv.")
    ] = None,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Label new texts with a fitted classifier or an example file. Each row keeps its other columns.

    Example: uncttp predict fits/reviews new.csv --out labelled.csv
    """
    files = list(map(Typed, data))
    with reporting(how_to_go_on(given)):
        work = partial(uncttp.predict, examples, files, out=out, to_label=to_label, progress=True, **given)
        present(work, _show_labels, as_json)


def _show_labels(result: uncttp.Result) -> None:
    terminal.show_summary(summary := msgspec.convert(result.summary, PredictionSummary))
    if summary.promised:
        say(summary.promised)
    terminal.show_spending(result.summary)
    say(result.path or "Nothing was written.")
