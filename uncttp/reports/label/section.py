"""The page's part for a run of `label`: its verdict, agreement against calls, the shares, and sample texts."""

from dataclasses import replace

import altair as alt

from uncttp.errors import InputError
from uncttp.messages import command, visible
from uncttp.reports.figures import BLUE, GREY, ORANGE, Chart, Figure
from uncttp.reports.label import verdict
from uncttp.store.label_summary import LabelSummary
from uncttp.store.run import Run

_WIDTH, _HEIGHT, _BAR = 380, 240, 20  # pixels
_MOST_BARS = 25
_SERIES = {"head": "the head's own estimate", "sample": "estimated from the sample", "bound": "vouched for"}


class LabelSection:
    def __init__(self, run: Run, number: int) -> None:
        if not (isinstance(summary := run.summary, LabelSummary) and summary.asked):
            raise InputError(f"{run.path} has no labels yet. Go on with {command('resume', run.path)}")
        self.run, self.summary, self.headline = run, summary, verdict.headline(summary)
        self.saving, self.shortfall = list(verdict.saving(summary)), list(verdict.shortfall(summary))
        self.accuracy = [*verdict.accuracy(summary), *verdict.wavering(summary)]
        self.table = replace(verdict.shares(summary), name=f"label-{number}-shares", about={"run": run.title})
        self.samples = {label: texts for label, *_ in self.table.rows if (texts := summary.samples[str(label)])}
        about = (
            "Each point is the share of rows that would have the model's label, had the run stopped there. The dashed "
            "line is the target."
        )
        self.agreement = Figure(f"label-{number}-agreement", "Agreement against calls", about, [_agreement(summary)])
        about = "The bars show how the model would have labelled all rows, with 95% intervals."
        about += f" These are the {_MOST_BARS} commonest." * (len(summary.shares) > _MOST_BARS)
        self.shares = Figure(f"label-{number}-bars", "Shares", about, [_shares(summary)])


def _agreement(summary: LabelSummary) -> Chart:
    points = [{"calls": one.calls, "agreement": one.agreement, "series": _SERIES[one.by]} for one in summary.curve]
    bound = {"calls": summary.asked, "agreement": summary.agreement, "series": _SERIES["bound"]}
    lowest = min([summary.agreement, summary.target - 0.01, *(one.agreement for one in summary.curve)])
    x = alt.X("calls:Q", title=f"texts asked about, of {summary.distinct:,}").scale(domain=[0, summary.distinct])
    y = alt.Y("agreement:Q", title="agreement with the model").scale(domain=[lowest // 0.05 * 0.05, 1], nice=False)
    colour = alt.Color("series:N").scale(domain=list(_SERIES.values()), range=[GREY, BLUE, ORANGE]).legend(columns=2)
    encoding = x.axis(tickCount=5), y.axis(format=".0%", tickCount=5), colour

    def chart(values: object) -> alt.Chart:
        return alt.Chart({"values": values}, width=_WIDTH, height=_HEIGHT)

    layers = [
        chart([{"agreement": summary.target}]).mark_rule(color=GREY, strokeDash=[4, 4]).encode(encoding[1]),
        chart(points).mark_line(point={"size": 14}).encode(*encoding),
        chart([bound]).mark_point(filled=True, size=90, opacity=1).encode(*encoding),
    ]
    return alt.LayerChart(layer=layers)


def _shares(summary: LabelSummary) -> Chart:
    commonest = sorted(summary.shares.items(), key=lambda entry: -entry[1].share)[:_MOST_BARS]
    values = [
        {"label": visible(label), "share": one.share, "low": one.low, "high": one.high} for label, one in commonest
    ]
    base = alt.Chart({"values": values}, width=_WIDTH - 100, height=_BAR * len(values)).encode(
        alt.Y("label:N", title=None, sort=None)
    )
    bars = base.mark_bar(color=BLUE, opacity=0.6).encode(
        alt.X("share:Q", title="share of rows").axis(format="%", tickCount=5)
    )
    return alt.LayerChart(layer=[bars, base.mark_rule().encode(alt.X("low:Q", title="share of rows"), x2="high:Q")])
