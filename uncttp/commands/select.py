"""select: write the best example set of an evaluated run."""

from collections.abc import Sequence
from typing import Any

import msgspec

from uncttp.commands.command import RUN, Command, Given
from uncttp.files import anchored
from uncttp.keywords import StrPath
from uncttp.reports import terminal
from uncttp.reports.console import say
from uncttp.result import Result
from uncttp.selectors.options import EvaluationOptions
from uncttp.steps.spec import RunSpec, options_of
from uncttp.store.folder import EXAMPLES
from uncttp.store.grid import open_run
from uncttp.tables import Table


def select(
    run: StrPath,
    *,
    method: str | None = None,
    shots: str | int | Sequence[int] | None = None,
    out: StrPath | None = None,
) -> Result:
    """Write the best validated example set of an evaluated run, by default to examples.json in its folder.

    The summary is the file's content, with ready chat `messages`. The rows are the examples: none if
    no set did better than zero-shot, and for a `method` that retrieves, all that it chooses from.
    """
    from uncttp.steps import selecting  # numpy is slow to import, and a probe needs none

    among = (
        RunSpec.parse(options_of(EvaluationOptions), {"shots": shots}, environment=False).evaluation.shots
        if shots
        else ()
    )
    path = anchored(out) if out else anchored(run) / EXAMPLES
    chosen = selecting.select(open_run(anchored(run)), path, method, among)
    summary: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(chosen))
    return Result(path, summary, lambda: summary["examples"])


def _show(result: Result, _: Given) -> None:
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


COMMAND = Command(
    name="select",
    function=select,
    help="Write the best validated example set, with chat messages that are ready to paste.",
    example="runs/first --out examples.json",
    arguments={
        "run": RUN,
        "out": ("FILE", "Default: examples.json in DIR."),
        "method": ("TEXT", "Only among this method's sets."),
        "shots": ("N", "Only among sets of this many shots."),
    },
    show=_show,
)
