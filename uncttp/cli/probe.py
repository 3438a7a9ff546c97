"""probe, resume and merge."""

from pathlib import Path
from typing import Annotated, Any

import typer

from uncttp.cli.flags import AsJson, DryRun, RunPath, with_flags
from uncttp.cli.output import present, reporting, show_runs
from uncttp.data.options import DataOptions
from uncttp.engine.options import ModelOptions
from uncttp.probing.options import AnswerOptions, ProbeOptions


@with_flags(ModelOptions, DataOptions, ProbeOptions, AnswerOptions)
def probe(
    data: Annotated[str, typer.Argument(help="CSV, TSV, JSON, Parquet or xlsx; also in .gz or .zip, or at hf://.")],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="The run's folder. Default: under uncttp-runs/.")
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Ask about each text three ways, and sort it by whether the model wavers.

    Example: uncttp probe train.csv --model llama:HuggingFaceTB/SmolLM2-360M-Instruct --out runs/first
    """
    import uncttp

    with reporting(out, given["max_cost"]):
        present(lambda: uncttp.probe(data, out=out, dry_run=dry_run, progress=True, **given), show_runs, as_json)


@with_flags(ModelOptions)
def resume(
    folder: RunPath,
    model: Annotated[
        str | None, typer.Option(help="The same model, if its file has moved.", rich_help_panel="Model")
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    **given: Any,
) -> None:
    """Go on with a run, asking only for what is missing.

    Example: uncttp resume runs/first --rpm 500
    """
    from uncttp.api.blocking import blocking
    from uncttp.api.whole import aresume

    with reporting(folder, given["max_cost"]):
        changes = {**given, "model": model}
        present(lambda: blocking(aresume)(Path(folder), changes, dry_run=dry_run, progress=True), show_runs, as_json)


def merge(
    shards: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The folders of all the shards.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The whole run's folder.")],
    as_json: AsJson = False,
) -> None:
    """Put the shards of a run together again.

    Example: uncttp merge runs/shard-0 runs/shard-1 --out runs/whole
    """
    from uncttp.api.result import Result
    from uncttp.runs import merge
    from uncttp.runs.folder import RunFolder

    with reporting():
        out = out.expanduser()
        present(lambda: Result(out, merge.merge(list(map(RunFolder, shards)), RunFolder(out))), show_runs, as_json)
