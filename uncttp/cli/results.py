"""report and audit."""

from pathlib import Path
from typing import Annotated

import typer

import uncttp
from uncttp.cli.flags import RunPath
from uncttp.cli.output import reporting
from uncttp.files import as_path
from uncttp.reports import overview, terminal
from uncttp.reports.console import say, stderr
from uncttp.runs.grid import runs_in


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs to set side by side.")],
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write tables (CSV, Markdown, LaTeX) and figures (SVG).")
    ] = None,
) -> None:
    """Write report.html in the first folder: one page, which opens offline.

    Example: uncttp report runs/first runs/second --export figures
    """
    with reporting():
        path = uncttp.report(folders, export=export)
        if len(runs := [run for folder in folders for run in runs_in(as_path(folder)).values()]) > 1:
            terminal.show(overview.overview(overview.told_apart(runs)), to=stderr)  # stdout has the path alone
        say(path.absolute())


def audit(
    folder: RunPath, out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: audit.csv in DIR.")] = None
) -> None:
    """Rank the texts whose gold label is most likely wrong, as a CSV for review.

    Example: uncttp audit runs/first
    """
    with reporting():
        found = uncttp.audit(folder, out=out)
        say(f"The model disagrees with {found.summary['suspects']:,} label(s), likeliest first:\n{found.path}")
