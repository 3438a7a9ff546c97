"""A fit's part of the page: its verdict, its tables, and the chart of quality against cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import altair as alt

from uncttp.errors import InputError
from uncttp.messages import command, visible
from uncttp.reports.figures import BLUE, GREY, ORANGE, Figure
from uncttp.reports.fit import promise as promise_verdict
from uncttp.reports.fit import tables as fit_tables
from uncttp.reports.fit import verdict as fit_verdict
from uncttp.reports.fit.confidence_figures import confidence_figures
from uncttp.stats.results import Results
from uncttp.store.run import Run

_KINDS = {True: "calls the model", False: "no model call"}
_WIDTH, _HEIGHT, _LINE = 380, 250, 13  # pixels


class FitSection:
    def __init__(self, run: Run, number: int) -> None:
        if not (results := run.results):
            raise InputError(f"{run.path} has no results yet. Go on with {command('resume', run.path)}")
        self.run, self.results = run, results
        self.headline, self.conclusions = fit_verdict.headline(results), fit_verdict.conclusions(results)
        made = (fit_tables.methods, fit_tables.per_label, fit_tables.confusions, fit_tables.contest)
        tables = [make(results) for make in made]
        self.tables = [replace(one, name=f"fit-{number}-{one.name}", about={"run": run.title}) for one in tables]
        self.methods, self.per_label, self.confusions, self.contest = self.tables
        self.chart = _chart(results, f"fit-{number}-quality", run.title)
        self.promise = results.promise and promise_verdict.headline(results.promise)
        self.terms = promise_verdict.conclusions(results.promise) if results.promise else []
        self.confidence = confidence_figures(results, f"fit-{number}", run.title)


def _chart(results: Results, name: str, title: str) -> Figure:
    priced = any(result.cost_per_1000 for result in results.methods)
    points: list[dict[str, Any]] = [
        {
            "method": result.method,
            "kind": "chosen" if result.method == results.chosen else _KINDS[fit_verdict.asks(result)],
            "cost": (result.cost_per_1000 if priced else result.tokens_per_text) or 0,
            "score": result.score.value,
            "low": result.score.low,
            "high": result.score.high,
        }
        for result in sorted(results.methods, key=lambda result: result.method == results.chosen)  # drawn on top
        if result.score
    ]
    bottom = min(0.95, *(point["low"] for point in points)) // 0.05 * 0.05
    dearest = max(point["cost"] for point in points) or 100
    _place_names(points, bottom, _LINE * (1 - bottom) / _HEIGHT, 0.3 * dearest)
    y = alt.Scale(domain=[bottom, 1], nice=False)
    base = alt.Chart({"values": points}, width=_WIDTH, height=_HEIGHT).encode(
        alt.X("cost:Q", title="dollars for 1,000 texts" if priced else "prompt tokens for a text")
        .scale(domain=[-0.04 * dearest, 1.35 * dearest], nice=False)
        .axis(tickCount=5),
        alt.Color("kind:N").scale(domain=["chosen", *_KINDS.values()], range=[ORANGE, BLUE, GREY]),
    )
    quality = alt.Y("score:Q", title=visible(f"test {fit_verdict.metric_name(results)}"), scale=y).axis(format=".0%")
    layers = [
        base.mark_point(filled=True, size=70, opacity=1).encode(quality),
        base.mark_rule(opacity=0.35).encode(alt.Y("low:Q", scale=y), y2="high:Q"),
        base.mark_text(align="left", dx=9, fontWeight="bold").encode(alt.Y("named_at:Q", scale=y), text="method:N"),
    ]
    caption = "Higher and further left is better. The lines are 95% intervals."
    return Figure(name, f"Quality against cost: {title}", caption, [alt.LayerChart(layer=layers)])


def _place_names(points: Sequence[dict[str, Any]], bottom: float, height: float, width: float) -> None:
    """Each name goes beside its point, or below the names that would cover it, but never below the axis."""
    ranked = sorted(points, key=lambda point: -point["score"])

    def near(point: dict[str, Any], others: Sequence[dict[str, Any]]) -> list[float]:
        return [other["named_at"] for other in others if abs(other["cost"] - point["cost"]) < width]

    for at, point in enumerate(ranked):
        point["named_at"] = min([point["score"], *(above - height for above in near(point, ranked[:at]))])
    for at, point in reversed(list(enumerate(ranked))):
        floor = max([bottom + height / 2, *(below + height for below in near(point, ranked[at + 1 :]))])
        point["named_at"] = max(point["named_at"], floor)
