"""The chart of quality against cost. Each method has a row, so that no name can be taken for another's."""

from typing import Any

import altair as alt

from uncttp.messages import visible
from uncttp.reports.figures import BLUE, GREY, ORANGE, Figure
from uncttp.reports.fit import verdict
from uncttp.reports.listing import short
from uncttp.reports.verdict import percent
from uncttp.stats.results import MAJORITY, Results, reads_the_model

_KINDS = {True: "calls the model", False: "no model call"}
_WIDTH, _COST_WIDTH, _ROW = 290, 90, 34  # pixels


def quality_figure(results: Results, name: str, title: str) -> Figure:
    priced = any(result.cost_per_1000 for result in results.methods)
    # Far below the rest, it would squeeze their differences out of sight.
    left_out = MAJORITY if verdict.beats_majority(results) and len(results.methods) > 2 else None
    points: list[dict[str, Any]] = [
        {
            "method": result.method,
            "kind": "chosen" if result.method == results.chosen else _KINDS[reads_the_model(result.inputs)],
            "cost": (result.cost_per_1000 if priced else result.tokens_per_text) or 0,
            "price": verdict.cost_per_1000(result) if priced else f"{result.tokens_per_text or 0:,.0f}",
            "score": result.score.value,
            "shown": percent(result.score.value),
            "low": result.score.low,
            "high": result.score.high,
        }
        for result in results.methods
        if result.score and result.method != left_out
    ]
    points.sort(key=lambda point: -point["score"])
    dearest = max(point["cost"] for point in points)
    colours = {"chosen": ORANGE, _KINDS[True]: BLUE, _KINDS[False]: GREY}
    colours = {kind: colour for kind, colour in colours.items() if any(point["kind"] == kind for point in points)}
    colour = alt.Color("kind:N").scale(domain=list(colours), range=list(colours.values()))
    row = alt.Y("method:N", title=None, sort=[point["method"] for point in points])
    axis = visible(short(f"{'cross-validated' if results.folds else 'test'} {verdict.metric_name(results)}"))
    base = alt.Chart({"values": points}, width=_WIDTH - _COST_WIDTH * bool(dearest), height=_ROW * len(points))
    score = alt.X("score:Q", title=axis).scale(zero=False, padding=14, nice=False).axis(format=".1~%", tickCount=4)
    scores = base.encode(row.axis(labelFontSize=12, ticks=False, domain=False, grid=True))
    quality = alt.LayerChart(
        layer=[
            scores.mark_rule(strokeWidth=2, opacity=0.5).encode(alt.X("low:Q", title=axis), colour, x2="high:Q"),
            scores.mark_point(filled=True, size=70, opacity=1).encode(score, colour),
            scores.mark_text(dy=-11).encode(score, text="shown:N"),
        ]
    )
    caption = "Further right is better, and the lines are 95% intervals."
    if not dearest:
        return Figure(name, f"Quality: {title}", caption, [quality])
    unit = "dollars for 1,000 texts" if priced else "tokens for a text"
    bars = base.properties(width=_COST_WIDTH).encode(
        row.axis(None),
        alt.X("cost:Q", title=unit).scale(domain=[0, 1.8 * dearest]).axis(labels=False, ticks=False, grid=False),
    )
    cost = alt.LayerChart(
        layer=[bars.mark_bar(size=10).encode(colour), bars.mark_text(align="left", dx=4).encode(text="price:N")]
    )
    panel = alt.hconcat(quality, cost, spacing=12)
    return Figure(name, f"Quality against cost: {title}", f"{caption} The bars show what each method costs.", [panel])
