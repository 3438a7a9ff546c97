"""Summaries for the terminal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import rich.table
from rich import box
from rich.console import Console

from uncttp.messages import option, visible
from uncttp.probing.summary import Summary
from uncttp.reports.console import dollars, duration, say, stdout
from uncttp.reports.fit import promise as promise_verdict
from uncttp.reports.fit import tables as fit_tables
from uncttp.reports.fit import verdict as fit_verdict
from uncttp.reports.verdict import advice, conclusions, in_words, mean_and_std, percent, random_share
from uncttp.stats.results import YARDSTICK, Results
from uncttp.tables import Table

_MOST_LABELS = 8


def show(table: Table, to: Console = stdout) -> None:
    grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in table.header:
        grid.add_column(visible(name), overflow="fold")
    for row in table.rows:
        grid.add_row(*("" if cell is None else visible(cell) for cell in row))
    say(f"\n{table.title}", style="bold", to=to)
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


def show_results(results: Results) -> None:
    if not results.methods:
        return
    rows = [
        (
            r.title,
            r.shots,
            len(r.accuracy),
            mean_and_std(r),
            percent(r.macro_f1),
            in_words(r.vs_random) if r.contender != YARDSTICK else "",
        )
        for r in results.methods
    ]
    title = f"Test accuracy of {results.model} on {results.methods[0].texts:,} texts: mean (std) over the example sets"
    show(Table(title, ["method", "shots", "sets", "accuracy", "F1", "against random"], rows))
    say("")
    for result in results.methods:
        counts = {
            random_share(result): sum(result.topped_up),
            "replies named no label, and count as wrong": result.failed,
            "calls were rejected, and are left out": result.rejected,
            "calls got no reply, and are left out": result.errors,
        }
        if notes := [f"{count:,} {what}" for what, count in counts.items() if count]:
            say(f"{result.method}, {result.shots}-shot: {'; '.join(notes)}.", style="dim")
    for line in [*conclusions(results), *advice(results)]:
        say(line, style="bold")


def show_fit(results: Results) -> None:
    show(fit_tables.overview(results))
    if len((labels := fit_tables.per_label(results)).rows) > _MOST_LABELS:
        labels = replace(labels, rows=labels.rows[:_MOST_LABELS], caption="The weakest labels. The report has all.")
    show(labels)
    for note in results.notes:
        say(note, style="dim")
    say(f"\n{fit_verdict.headline(results)}", style="bold")
    for line in fit_verdict.conclusions(results):
        say(line)
    if results.promise:
        say(f"\n{promise_verdict.headline(results.promise)}", style="bold")
        say(" ".join(promise_verdict.conclusions(results.promise)))


def show_spending(spent: Mapping[str, Any]) -> None:
    if "requests" in spent:
        cost = dollars(spent["cost_usd"])
        say(f"{spent['requests']:,} requests, {spent['cached']:,} more from the cache. Cost: {cost}.")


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
