"""bench."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from uncttp.cli.flags import AsJson, DryRun, with_flags
from uncttp.cli.output import reporting
from uncttp.engine.options import ModelOptions
from uncttp.probing.options import AnswerOptions
from uncttp.reports.console import say


@with_flags(ModelOptions, AnswerOptions, without=("concurrency", "wave", "batch", "cache", "model_id"))
def bench(
    levels: Annotated[
        str | None, typer.Option(help="Concurrencies to try, as 1,8,64; for a local model, wave sizes.")
    ] = None,
    instances: Annotated[int | None, typer.Option(min=1, help="Texts at each level. Default: by level.")] = None,
    plot: Annotated[Path, typer.Option(metavar="FILE", help="Where the plot goes, as SVG.")] = Path("uncttp-bench.svg"),
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Find the settings that suit your endpoint or GGUF. With no --model, it tries a simulated provider.

    Example: uncttp bench --model openai:my-model --base-url http://localhost:8000/v1 --price 0.1,0.4 --max-cost 0.5
    """
    from uncttp.api.blocking import blocking
    from uncttp.bench import display
    from uncttp.bench.sweep import planned

    with reporting(), planned(given, levels, instances) as sweep:
        plan = blocking(sweep.aestimate)()
        display.announce(plan)
        if dry_run:
            say(json.dumps(plan) if as_json else "Nothing was sent.")
            return
        try:
            blocking(sweep.arun)()
        finally:  # a stop at --max-cost still shows the levels that were finished
            if sweep.measured:
                display.show(sweep, plot, as_json)
