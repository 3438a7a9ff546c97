"""Summaries for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table

from uncttp.evaluation.results import Results
from uncttp.probing.categories import GROUPS, SETTINGS
from uncttp.probing.probe import NEAR_TIE
from uncttp.reports.console import dollars, duration, say, stdout, visible
from uncttp.reports.verdict import conclusions, in_words, mean_and_std

Summary = Mapping[str, Any]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        grid.add_column(name, overflow="fold")
    for row in rows:
        grid.add_row(*("" if cell is None else visible(cell) for cell in row))
    say(f"\n{title}", style="bold")
    stdout.print(grid)


def _words(name: str) -> str:
    return name.replace("_", " ")


def show_probe(summary: Summary) -> None:
    if "stances" in summary:
        table("When given each label in turn, the model", list(summary["stances"]), [summary["stances"].values()])
    elif total := sum(summary.get("categories", {}).values()):
        rows = [(_words(s), f"{summary['accuracy'][s]:.1%}", summary["no_answer"][s]) for s in SETTINGS]
        table(f"Accuracy on {total:,} texts", ["setting", "accuracy", "named no label"], rows)
        title = "Categories (1 is right; with no label, the right label, a wrong label)"
        table(title, list(summary["categories"]), [summary["categories"].values()])
        columns = {"Unc-TTP": "groups", "sampling": "sampling_groups", "expected of sampling": "sampling_expected"}
        shown = {name: summary[key] for name, key in columns.items() if summary[key]}
        shares = [[_words(g), *(f"{c[g]:,.0f} ({c[g] / total:.0%})" for c in shown.values())] for g in GROUPS]
        table("Groups", ["", *shown], shares)
        if summary["near_ties"]:
            say(f"\n{summary['near_ties']:,} text(s) had a near-tie (under {NEAR_TIE} logits): rounding may decide.")
    if "instances" in summary:
        say(
            f"\n{summary['instances']:,} texts: {summary['failed']:,} with a reply that named no label, "
            f"{summary['rejected']:,} rejected, {summary['errors']:,} without a reply."
        )


def show_results(results: Results) -> None:
    rows = [
        (
            result.method + (f" [{result.category}]" if result.category else ""),
            result.shots,
            mean_and_std(result),
            f"{100 * result.macro_f1:.1f}",
            "" if result.group == "random" else in_words(result.vs_random),
        )
        for result in results.methods
    ]
    if not rows:
        return
    texts = results.methods[0].texts
    title = f"Test accuracy of {results.model} on {texts:,} texts: mean (std) over {results.seeds} seed(s)"
    table(title, ["method", "shots", "accuracy", "F1", "against random"], rows)
    say("")
    for result in results.methods:
        counts = {
            "examples topped up at random": sum(result.topped_up),
            "replies with no label (counted wrong)": result.failed,
            "calls rejected (left out)": result.rejected,
            "calls without a reply (left out)": result.errors,
        }
        if notes := [f"{count:,} {what}" for what, count in counts.items() if count]:
            say(f"{result.method}, {result.shots}-shot: {'; '.join(notes)}.", style="dim")
    for line in conclusions(results):
        say(line, style="bold")


def show_spending(summary: Summary) -> None:
    if "requests" in summary:
        say(
            f"{summary['requests']:,} requests, {summary['cached']:,} more from the cache. "
            f"Cost: {dollars(summary['cost_usd'])}."
        )


def show_estimate(summary: Summary) -> None:
    figures = {
        "requests": lambda e: f"{e['requests']:,}",
        "cached": lambda e: f"{e['cached'] / max(e['cached'] + e['requests'], 1):.0%}",
        "input tokens": lambda e: f"{e['input_tokens']:,}",
        "output tokens": lambda e: f"{e['output_tokens']:,}",
        "cost": lambda e: dollars(e["cost_usd"]),
        "time, roughly": lambda e: "up to 24 h a pass" if e["seconds"] is None else duration(e["seconds"]),
    }
    searches = summary.get("search", {})
    columns = {f"--search {name}": list(ends.values()) for name, ends in searches.items()} or {"estimate": [summary]}
    rows = [
        [name, *(" to ".join(dict.fromkeys(map(show, ends))) for ends in columns.values())]
        for name, show in figures.items()
    ]
    table("Dry run: nothing was sent", ["", *columns], rows)
