"""report and audit."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import uncttp
from uncttp.cli.flags import AsJson, RunPath
from uncttp.cli.output import present, reporting
from uncttp.files import as_path
from uncttp.messages import command
from uncttp.reports import overview, terminal
from uncttp.reports.console import say, stderr
from uncttp.runs.grid import runs_in
from uncttp.runs.run import Run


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
            _show_side_by_side(overview.told_apart(runs))
        say(path.absolute())


def _show_side_by_side(runs: Sequence[Run]) -> None:
    from uncttp.reports.paired_fits import paired_fit_tables  # numpy is slow to import

    fits, experiments, _ = overview.by_kind(runs)
    overviews = [table for table in (overview.fit_overview(fits), overview.overview(experiments)) if table.rows]
    for table in (*overviews, *paired_fit_tables(fits)):
        terminal.show(table, to=stderr)  # stdout has the path alone


def audit(
    folder: RunPath,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: audit.csv in DIR. With --apply, the corrected copy.")
    ] = None,
    apply: Annotated[
        Path | None, typer.Option(metavar="REVIEWED", help="An audit with its decisions filled in, to carry out.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of that audit, if not UTF-8.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank the labelled rows by how likely their label is wrong, as a CSV for review. It makes no call.

    Example: uncttp audit fits/reviews
    """
    with reporting():
        work = partial(uncttp.audit, folder, out=out, apply=apply, encoding=encoding)
        present(work, _show_changes if apply else partial(_show_audit, folder), as_json)


def _show_audit(folder: str, found: uncttp.Result) -> None:
    summary = found.summary
    if summary["too_weak"]:
        say("No label is listed, because the classifier is too weak for an audit.")
        return
    say(
        f"Of {summary['suspects']:,} ranked label(s), {summary['disputed']:,} have another that is likelier. They come "
        f"first. Where you find one wrong, type the right label under `decision`. Then run: "
        f"{command('audit', folder, apply=found.path, out='FILE')}\n{found.path}"
    )


def _show_changes(found: uncttp.Result) -> None:
    say(
        f"{found.summary['changed']:,} label(s) were changed, and {found.summary['confirmed']:,} confirmed. Fit this "
        f"copy into a new folder. The cache serves every reply that has been paid for.\n{found.path}"
    )
