"""bench."""

import inspect
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from uncttp.cli.flags import AsJson, with_flags
from uncttp.cli.output import reporting
from uncttp.engine.options import ModelOptions
from uncttp.outputs import check_output
from uncttp.probing.options import AnswerOptions
from uncttp.reports.console import say
from uncttp.steps.spec import RunSpec, options_of
from uncttp.threads import blocking

OPTIONS = options_of(ModelOptions, AnswerOptions, without=("batch", "cache", "model_id", "pay_again"))


def bench(
    levels: Annotated[
        str | None, typer.Option(help="Concurrencies to try, as 1,8,64; for a local model, wave sizes.")
    ] = None,
    instances: Annotated[int | None, typer.Option(min=1, help="Texts at each level. Default: by level.")] = None,
    formats: Annotated[
        str, typer.Option(help="For a llama: model, the weight formats to try, or none. The copies are kept.")
    ] = "q8_0,q4_0",
    plot: Annotated[Path, typer.Option(metavar="FILE", help="Where the plot goes, as SVG.")] = Path("uncttp-bench.svg"),
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Find the settings that suit your endpoint or local model. With no --model, it tries a simulated provider.

    Example: uncttp bench --model openai:my-model --base-url http://localhost:8000/v1 --price 0.1,0.4 --max-cost 0.5
    """
    from uncttp.bench import display
    from uncttp.bench.sweep import planned
    from uncttp.engine.providers.local.llama.quantize import checked_format

    with reporting(), planned(spec := RunSpec.parse(OPTIONS, given), levels, instances) as sweep:
        if plot.suffix.lower() != ".svg":
            check_output(plot, "a plot", rb"<svg", "plot")
        kinds = [] if formats.strip().lower() == "none" else list(map(checked_format, formats.split(",")))
        plan = blocking(sweep.aestimate)()
        display.announce(plan)
        if spec.call.dry_run:
            say(json.dumps(plan) if as_json else "Nothing was sent.")
            return
        try:
            blocking(sweep.arun)()
            blocking(sweep.acompare)(kinds, instances)
        finally:  # a stop at --max-cost still shows the levels that were finished
            if sweep.measured:
                display.show(sweep, plot, as_json)


*_own, _ = inspect.signature(bench).parameters.values()
flagged = with_flags(bench, _own, OPTIONS, {"concurrency": None, "wave": None})
