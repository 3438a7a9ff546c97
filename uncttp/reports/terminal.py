"""What the last screens of all commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rich.table
from rich import box
from rich.console import Console

from uncttp.messages import option, visible
from uncttp.probing.summary import Summary
from uncttp.reports.console import dollars, duration, say, shell, stdout
from uncttp.tables import Table


def show(table: Table, to: Console = stdout) -> None:
    grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in table.header:
        grid.add_column(visible(name), overflow="fold")
    for row in table.rows:
        grid.add_row(*("" if cell is None else visible(cell) for cell in row))
    say(f"\n{table.title}".rstrip(), style="bold", to=to)
    if table.header:
        to.print(grid)
    if table.caption:
        say(table.caption, style="dim", to=to)


def show_summary(summary: Summary) -> None:
    for table in summary.tables():
        show(table)
    say(
        f"\n{summary.instances:,} texts: {summary.failed:,} with a reply that named no label, "
        f"{summary.rejected:,} rejected, {summary.errors:,} without a reply."
        + (f" {summary.cut_off:,} replies were cut off by the token cap." if summary.cut_off else "")
    )


def show_next(steps: Mapping[str, str], unreported: Path | None = None) -> None:
    """From what each step is for to its command. A folder that has no page yet gets the step that writes one."""
    steps = {**steps, "see the rest": shell("report", unreported)} if unreported else steps
    width = max(map(len, steps), default=0)
    if steps:
        say("\n".join(["", *(f"To {purpose + ':':<{width + 1}} {line}" for purpose, line in steps.items())]))


def show_spending(spent: Mapping[str, Any]) -> None:
    if spent.get("requests") or spent.get("cached"):
        cost = dollars(spent["cost_usd"])
        say(f"{spent['requests']:,} requests were sent, and {spent['cached']:,} came from the cache. Cost: {cost}.")


def show_estimate(estimate: Mapping[str, Any]) -> None:
    figures = {
        "requests": lambda e: f"{e['requests']:,}",
        "cached": lambda e: f"{e['cached'] / max(e['cached'] + e['requests'], 1):.0%}",
        "input tokens": lambda e: f"{e['input_tokens']:,}",
        "output tokens": lambda e: f"{e['output_tokens']:,}",
        "cost": lambda e: dollars(e["cost_usd"]),
        "time, roughly": lambda e: "up to 24 h a pass" if e["seconds"] is None else duration(e["seconds"]),
    }
    searches = estimate.get("search", {})
    columns = {option("search", name): list(ends.values()) for name, ends in searches.items()} or {
        "estimate": [estimate.get("low", estimate), estimate]
    }
    rows = [
        [name, *(" to ".join(dict.fromkeys(map(figure, ends))) for ends in columns.values())]
        for name, figure in figures.items()
    ]
    reasoning = "The high end is for a model that reasons up to its token cap." if "low" in estimate else ""
    reasoning = estimate.get("ends", reasoning)
    if estimate.get("fit"):
        reasoning = "The low end is for prompts that all drop out at once, and the high end for none that does."
    show(Table("Dry run: nothing was sent", ["", *columns], rows, reasoning))
