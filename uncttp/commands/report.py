"""report: one page for one run or several."""

from collections.abc import Iterable
from pathlib import Path

from uncttp.commands.command import Command, Given, optional_path, paths_of
from uncttp.keywords import StrPath
from uncttp.reports import terminal
from uncttp.reports.console import say, stderr
from uncttp.reports.experiment.terminal import grid_table
from uncttp.reports.overview import by_kind, fit_overview, told_apart
from uncttp.result import Result
from uncttp.steps.kinds import write_page
from uncttp.store.grid import runs_in


def report(*runs: StrPath | Iterable[StrPath], export: StrPath | None = None) -> Path:
    """Write report.html in the first folder, and return its path. `export` is a folder for tables and figures."""
    folders = paths_of(runs)
    return write_page(
        [one for folder in folders for one in runs_in(folder).values()], folders[0], optional_path(export)
    )


def _as_a_result(*runs: str, export: str | None = None) -> Result:
    return Result(report(*runs, export=export), {})


def _show(result: Result, given: Given) -> None:
    from uncttp.reports.fit.paired import paired_fit_tables  # numpy is slow to import

    runs = [one for folder in paths_of(given["runs"]) for one in runs_in(folder).values()]
    if len(runs) > 1:
        fits, experiments, _ = by_kind(told_apart(runs))
        overviews = [table for table in (fit_overview(fits), grid_table(experiments)) if table.rows]
        for table in (*overviews, *paired_fit_tables(fits)):
            terminal.show(table, to=stderr)  # stdout has the path alone
    say(Path(result).absolute())


COMMAND = Command(
    name="report",
    function=_as_a_result,
    help="Write report.html in the first folder: one page, which opens offline.",
    example="runs/first runs/second --export figures",
    arguments={
        "runs": ("DIR...", "Runs to set side by side."),
        "export": ("DIR", "Also write tables (CSV, Markdown, LaTeX) and figures (SVG)."),
    },
    show=_show,
    has_json=False,
)
