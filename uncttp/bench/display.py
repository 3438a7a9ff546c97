"""What `uncttp bench` prints and draws."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import altair as alt

from uncttp.bench.setups import Setup, fastest
from uncttp.bench.sweep import Sweep
from uncttp.messages import flag, option
from uncttp.outputs import write_text
from uncttp.reports.console import dollars, say, stderr
from uncttp.reports.figures import svg
from uncttp.reports.terminal import show as show_table
from uncttp.tables import Table


def announce(plan: Mapping[str, Any]) -> None:
    say(
        f"The sweep makes about {plan['requests']:,} requests, with {plan['input_tokens']:,} input tokens. "
        f"Expected cost: {dollars(plan['cost_usd'])}.",
        to=stderr,
    )


def show(sweep: Sweep, plot: Path, as_json: bool) -> None:
    levels, advised = list(map(asdict, sweep.measured)), sweep.advised
    base = alt.Chart({"values": levels}, width=280, height=200).mark_line(point=True)
    base = base.encode(alt.X("level:O", title=flag(sweep.varied)).axis(labelAngle=0))
    speed = base.encode(alt.Y("instances_a_second:Q", title="instances a second"))
    write_text(plot, svg(speed | base.encode(alt.Y("p95:Q", title="latency in seconds, p95"))))
    if as_json:
        summary = {"levels": levels, sweep.varied: advised.level, "cost_usd": sweep.spent, "plot": str(plot)}
        if sweep.setups:
            summary |= {"setups": list(map(asdict, sweep.setups)), "fastest": asdict(fastest(sweep.setups))}
        print(json.dumps(summary, indent=2))
        return
    rows = [
        [m.level, f"{m.instances_a_second:,.1f}", f"{m.tokens_a_second:,.0f}"]
        + [f"{1000 * seconds:,.0f}" for seconds in (m.p50, m.p95, m.p99)]
        for m in sweep.measured
    ]
    show_table(Table("Probing speed", [sweep.varied, "instances/s", "tokens/s", "p50 ms", "p95 ms", "p99 ms"], rows))
    say(f"\nUse: {option(sweep.varied, advised.level)}", style="bold")
    say(f"Cost for 1,000 texts of 15 words: {dollars(advised.cost_a_thousand)}. The plot is in {plot}")
    if len(sweep.setups) > 1:
        _show_setups(sweep.setups)


def _show_setups(setups: Sequence[Setup]) -> None:
    rows = [[s.format, s.workers, f"{s.instances_a_second:,.1f}", f"{s.changed} of {s.answers}"] for s in setups]
    show_table(Table("Weight formats and workers", ["weights", "workers", "instances/s", "answers changed"], rows))
    best, speed = fastest(setups), fastest(setups).instances_a_second / setups[0].instances_a_second
    if best is setups[0]:
        say("\nNothing is clearly faster than the model as it is given.", style="bold")
        return
    say(f"\nFastest: {option('model', best.model)} {option('workers', best.workers)}", style="bold")
    say(f"That is {speed:.1f} times as fast, and changes {best.changed} of {best.answers} answers to sample reviews.")
