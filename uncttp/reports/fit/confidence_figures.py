"""Two charts of a classifier's confidence: whether it means what it says, and what a threshold on it buys."""

import altair as alt

from uncttp.reports.figures import BLUE, GREY, ORANGE, Chart, Figure
from uncttp.reports.verdict import percent
from uncttp.stats.results import Promise, Reliability, Results

_WIDTH, _HEIGHT = 340, 240  # pixels
_WHOLE = alt.Scale(domain=[0, 1])


def confidence_figures(results: Results, name: str, title: str) -> list[Figure]:
    if not (found := results.reliability):
        return []
    reliability = (
        f"The test texts in bands of confidence, with 95% intervals, for {title}. A point below the diagonal is "
        f"overconfident. The expected calibration error is {percent(found.ece)} points."
    )
    coverage = "How often the test answers are wrong if only the most confident are kept."
    if results.promise:
        coverage += " The dashed line is the limit that you set, and a dot marks the certified threshold."
    return [
        Figure(f"{name}-reliability", "Reliability", reliability, [_reliability(found)]),
        Figure(f"{name}-coverage", "Error against the share answered", coverage, [_coverage(found, results.promise)]),
    ]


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


def _coverage(found: Reliability, promise: Promise | None) -> Chart:
    x = alt.X("answered:Q", title="share answered", scale=_WHOLE).axis(format="%", tickCount=5)
    y = alt.Y("error:Q", title="share of those that are wrong").axis(format=".1%", tickCount=5)
    cuts = _chart([{"answered": cut.answered, "error": cut.error} for cut in found.cuts])
    layers = [cuts.mark_line(color=BLUE, point={"size": 10, "color": BLUE}).encode(x, y)]
    if promise:
        layers.append(_chart([{"error": promise.max_error}]).mark_rule(color=GREY, strokeDash=[4, 4]).encode(y))
    if promise and (test := promise.test) and test.answered:
        dot = _chart([{"answered": test.answered / test.texts, "error": test.wrong / test.answered}])
        layers.append(dot.mark_point(color=ORANGE, filled=True, size=110, opacity=1).encode(x, y))
    return alt.LayerChart(layer=layers)
