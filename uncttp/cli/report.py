"""report and audit."""

from pathlib import Path
from typing import Annotated

import typer

from uncttp.cli.flags import RunPath
from uncttp.cli.output import reporting
from uncttp.reports.console import say


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs to set side by side.")],
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write tables (CSV, Markdown, LaTeX) and figures (SVG).")
    ] = None,
) -> None:
    """Write report.html in the first folder: one page, which opens offline.

    Example: uncttp report runs/first runs/second --export figures
    """
    from uncttp.reports.page import write_report

    with reporting():
        say(write_report(folders, export and export.expanduser()).absolute())


def audit(
    folder: RunPath, out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: audit.csv in DIR.")] = None
) -> None:
    """Rank the texts whose gold label is most likely wrong, as a CSV for review.

    Example: uncttp audit runs/first
    """
    from uncttp.runs.folder import RunFolder
    from uncttp.runs.ranking import write_audit

    with reporting():
        path = (out or Path(folder) / "audit.csv").expanduser()
        count = write_audit(RunFolder(Path(folder).expanduser()), path)
        say(f"The model disagrees with {count:,} label(s), likeliest first:\n{path}")
