"""audit: list the labels that may be wrong, or carry out the decisions on such a list."""

from itertools import islice
from pathlib import Path

from uncttp.commands.command import RUN, Command, Given, optional_path
from uncttp.files import anchored
from uncttp.keywords import StrPath
from uncttp.messages import command
from uncttp.reports import terminal
from uncttp.reports.console import say, shell
from uncttp.reports.listing import short
from uncttp.result import Result
from uncttp.store.grid import open_run
from uncttp.tables import Table

_FIRST, _COLUMNS = 5, ("text", "label", "suggested")  # of the list, in the terminal


def audit(
    run: StrPath, *, out: StrPath | None = None, apply: StrPath | None = None, encoding: str | None = None
) -> Result:
    """Rank the labelled rows by how likely their label is wrong, by default in audit.csv in the run's folder.

    With `apply`, such a list with its decisions filled in, write a corrected copy of the data to `out` instead.
    The rows are then the changes. `encoding` is that of the list, if it is not UTF-8.
    """
    opened = open_run(anchored(run))
    if apply:
        from uncttp.auditing import reviewed

        return reviewed.apply(opened, anchored(apply), encoding, optional_path(out))
    from uncttp.auditing import ranking  # numpy is slow to import, and only the ranking needs it

    return ranking.audit(opened, optional_path(out) or opened.path / "audit.csv")


def _show(found: Result, given: Given) -> None:
    summary, path = found.summary, Path(found)
    if given["apply"]:
        say(f"{summary['changed']:,} label(s) were changed, and {summary['confirmed']:,} confirmed.", style="bold")
        say(f"The corrected copy of {summary['source'] or 'the data'} is {path}")
        say("Fit it into a new folder. The cache serves every reply that has been paid for.")
        terminal.show_next({"fit the copy": shell("fit", path, out="FOLDER")})
    elif summary["too_weak"]:
        say("No label is listed, because the classifier is too weak for an audit.")
    else:
        disputed = f"Of {summary['suspects']:,} ranked label(s), {summary['disputed']:,} have another that is likelier."
        say(disputed, style="bold")
        first = islice(found, min(summary["disputed"], _FIRST))
        if rows := [[short(row[name]) for name in _COLUMNS] for row in first]:
            terminal.show(Table("The most doubtful", _COLUMNS, rows))
        say(f"\nThey come first in {path}\nWhere you find one wrong, type the right label under `decision`.")
        terminal.show_next({"write a corrected copy": command("audit", given["run"], apply=path, out="FILE")})


COMMAND = Command(
    name="audit",
    function=audit,
    help="Rank the labelled rows by how likely their label is wrong, as a CSV for review. It makes no call.",
    example="fits/reviews",
    arguments={
        "run": RUN,
        "out": ("FILE", "Default: audit.csv in DIR. With --apply, the corrected copy."),
        "apply": ("REVIEWED", "An audit with its decisions filled in, to carry out."),
        "encoding": ("TEXT", "Of that audit, if not UTF-8."),
    },
    show=_show,
)
