"""Two charts of a classifier's confidence: whether it means what it says, and what a threshold on it buys."""

from collections.abc import Sequence

import altair as alt

from uncttp.reports.figures import BLUE, GREY, ORANGE, Chart, Figure
from uncttp.reports.fit.limits import to_review, with_the_promise
from uncttp.reports.verdict import percent
from uncttp.stats.results import Limit, Reliability, Results

_WIDTH, _HEIGHT = 340, 240  # pixels
_WHOLE = alt.Scale(domain=[0, 1])


def confidence_figures(results: Results, name: str) -> list[Figure]:
    if not (found := results.reliability):
        return []
    reliability = (
        "The test texts are put in bands of confidence, with 95% intervals. A point below the diagonal is "
        f"overconfident. The expected calibration error is {percent(found.ece)} points."
    )
    coverage = (
        "The line shows how often the test answers were wrong, in hindsight, as more of the least confident go to "
        "review. A promise needs a margin, so it sends more than the line suggests."
    )
    limits = [one for one in with_the_promise(results) if one.threshold is not None]
    coverage += " Each dot marks what a limit on errors would send." * bool(limits)
    figures = [Figure(f"{name}-reliability", "Reliability", reliability, [_reliability(found)])]
    if len(found.cuts) > 1:
        chart = _coverage(found, limits)
        figures.insert(0, Figure(f"{name}-coverage", "Errors against the share sent to review", coverage, [chart]))
    return figures


def _chart(values: list[dict[str, float]]) -> alt.Chart:
    return alt.Chart({"values": values}, width=_WIDTH, height=_HEIGHT)


def _reliability(found: Reliability) -> Chart:
    x = alt.X("confidence:Q", scale=_WHOLE).axis(format="%", tickCount=5)
    y = alt.Y("right:Q", title="share right", scale=_WHOLE).axis(format="%", tickCount=5)
    bands = _chart(
        [
            {"confidence": b.confidence, "right": b.right.value, "low": b.right.low, "high": b.right.high, "n": b.texts}
            for b in found.bins
        ]
    )
    layers = [
        _chart([{"confidence": end, "right": end} for end in (0, 1)]).mark_line(color=GREY, strokeWidth=1).encode(x, y),
        bands.mark_rule(color=BLUE, opacity=0.4).encode(x, alt.Y("low:Q", title="share right"), y2="high:Q"),
        bands.mark_point(color=BLUE, filled=True, opacity=1).encode(
            x, y, alt.Size("n:Q", legend=None).scale(range=[20, 220])
        ),
    ]
    return alt.LayerChart(layer=layers)


def _coverage(found: Reliability, limits: Sequence[Limit]) -> Chart:
    x = alt.X("review:Q", title="share sent to review", scale=_WHOLE).axis(format="%", tickCount=5)
    y = alt.Y("error:Q", title="share of the rest that is wrong").axis(format=".1~%", tickCount=5)
    cuts = _chart([{"review": 1 - cut.answered, "error": cut.error} for cut in found.cuts])
    layers = [cuts.mark_line(color=BLUE).encode(x, y)]
    if limits:
        dots = _chart([{"review": to_review(one.test), "error": one.max_error} for one in limits]).encode(x, y)
        named = dots.mark_text(align="left", dx=9).transform_calculate(name="'limit ' + format(datum.error, '~%')")
        layers += [dots.mark_point(color=ORANGE, filled=True, size=90, opacity=1), named.encode(text="name:N")]
    return alt.LayerChart(layer=layers)
