"""The paper's figures, each with a panel for every run."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from uncttp.probing.categories import GROUPS, group_of
from uncttp.reports.drawing import Drawing
from uncttp.stats.results import PRIMARY, SAMPLING, YARDSTICK
from uncttp.store.run import Run
from uncttp.tables import words

Chart = alt.Chart | alt.LayerChart | alt.ConcatChart | alt.HConcatChart

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#7b8794"
_BY_SHOTS = {YARDSTICK: GREY, SAMPLING: BLUE, PRIMARY: ORANGE}


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    panels: Sequence[Chart]


def svg(chart: Chart, drawing: Drawing | None = None) -> str:
    """The charts of one report share a `drawing`."""
    styled = (
        chart.configure_view(stroke=None)
        .configure_title(fontSize=12, anchor="start")
        .configure_axis(labelFontSize=11, titleFontWeight="normal", gridColor="#e8ebee")
        .configure_legend(orient="bottom", title=None, labelFontSize=11)
    )
    return (drawing or Drawing()).svg(styled.to_dict())


def _panel(run: Run, values: list[dict[str, object]], height: int = 160) -> alt.Chart:
    return alt.Chart(
        {"values": values},
        title=alt.Title(textwrap.wrap(run.title, 48, break_long_words=False, break_on_hyphens=False)),
        width=260,
        height=height,
    )


def _labels(bars: alt.Chart, field: str, pattern: str) -> alt.Chart:
    labels: alt.Chart = bars.mark_text(dy=-7).encode(alt.Text(field, format=pattern))
    return labels


def _group_colour() -> alt.Color:
    return alt.Color("group:N").scale(domain=list(map(words, GROUPS)), range=[BLUE, GREY, ORANGE])


def probing_figures(runs: Sequence[Run]) -> list[Figure]:
    runs = [run for run in runs if run.categorised.categorised]
    described = [
        ("Accuracy under each setting", "The further apart the bars, the more a given label sways the model."),
        (
            "Certain and uncertain texts",
            "Unc-TTP stands beside sampling, and beside what sampling would average where that is known.",
        ),
        ("The categories", "There is a digit for each setting, and 1 is a right answer."),
    ]
    draws = (_accuracy, _groups, _categories)
    return [
        Figure(
            f"figure-{number}",
            title,
            f"{caption} This follows Figure {number} of the Unc-TTP paper.",
            list(map(draw, runs)),
        )
        for number, draw, (title, caption) in zip((2, 3, 4), draws, described, strict=True)
        if runs
    ]


def _accuracy(run: Run) -> Chart:
    values: list[dict[str, object]] = [
        {"setting": words(s), "accuracy": a} for s, a in run.categorised.accuracy.items()
    ]
    bars = _panel(run, values).encode(
        alt.X("setting:N", sort=None, title=None).axis(labelAngle=0).scale(paddingInner=0.35),
        alt.Y("accuracy:Q").scale(domain=[0, 1]).axis(format="%", tickCount=5),
    )
    return alt.LayerChart(layer=[bars.mark_bar(color=BLUE), _labels(bars, "accuracy:Q", ".0%")])


def _groups(run: Run) -> Chart:
    values: list[dict[str, object]] = [
        {"way": way, "group": words(name), "share": count / run.categorised.categorised}
        for way, counts in run.categorised.groupings.items()
        for name, count in counts.items()
    ]
    bars: alt.Chart = (
        _panel(run, values, height=100)
        .mark_bar()
        .encode(
            alt.X("share:Q", title="share of the texts").scale(domain=[0, 1]).axis(format="%", tickCount=5),
            alt.Y("way:N", sort=None, title=None),
            _group_colour(),
        )
    )
    return bars


def _categories(run: Run) -> Chart:
    counts = run.categorised.categories
    values = [{"category": c, "texts": counts[c], "group": words(group_of(c))} for c in counts]
    bars = _panel(run, values).encode(
        alt.X("category:N", title=None).axis(labelAngle=0), alt.Y("texts:Q").axis(tickMinStep=1, tickCount=5)
    )
    return alt.LayerChart(layer=[bars.mark_bar().encode(_group_colour()), _labels(bars, "texts:Q", ".3~s")])


def shots_figures(runs: Sequence[Run]) -> list[Figure]:
    panels: list[Chart] = []
    for run in runs:
        values: list[dict[str, object]] = [
            {"method": r.method, "shots": r.shots, "mean": r.mean, "low": r.mean - r.std, "high": r.mean + r.std}
            for r in (run.results.methods if run.results else [])
            if r.method in _BY_SHOTS
        ]
        if values:
            base = _panel(run, values).encode(
                alt.X("shots:O", title="examples for each label").axis(labelAngle=0).scale(paddingInner=0.6),
                alt.XOffset("method:N"),
                alt.Color("method:N").scale(domain=list(_BY_SHOTS), range=list(_BY_SHOTS.values())),
            )
            mean = alt.Y("mean:Q", title="test accuracy").scale(zero=False).axis(format=".0%", tickCount=5)
            panels.append(base.mark_line(point=True).encode(mean) + base.mark_rule().encode(y="low:Q", y2="high:Q"))
    caption = (
        "Each point is the mean over the seeds, with its standard deviation. For more points, evaluate with 1, 2, 4, 8 "
        "and 16 shots. This follows Figure 5 of the Unc-TTP paper."
    )
    return [Figure("figure-5", "Accuracy against shots", caption, panels)] if panels else []
