"""probe: ask about each text three ways. Its kind of run is also that of `run` and `evaluate`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

import msgspec

from uncttp.commands.command import Client, Command, start
from uncttp.data.sources import Source
from uncttp.files import anchored, read_lines
from uncttp.keywords import ProbeKeywords, StrPath
from uncttp.reports.experiment import terminal
from uncttp.result import Result
from uncttp.steps.carrying_out import carry_out
from uncttp.steps.drafting import draft, placed
from uncttp.steps.estimate import estimate
from uncttp.steps.experiment import Probing
from uncttp.steps.kinds import Kind, declared
from uncttp.steps.plan import Plan
from uncttp.steps.spec import PROBING, options_of
from uncttp.store.manifest import PROBE
from uncttp.store.results import as_stored
from uncttp.store.run import Run
from uncttp.threads import blocking

OPTIONS = options_of(*PROBING)


async def aprobe(
    data: Source,
    *,
    out: StrPath | None = None,
    client: Client = None,
    progress: bool = False,
    **options: Unpack[ProbeKeywords],
) -> Result:
    """Ask about each text three ways, and give it a category. The rows are those of probes.jsonl.

    `data` is a path, a list, a pandas or polars frame, or a Hugging Face data set. The keywords are the
    flags of `uncttp probe`. Raises `InputError` before anything is paid for, and `Stopped` after.
    """
    spec, invocation = start(OPTIONS, options, client, progress)

    def plan(scratch: Path) -> Plan:
        manifest = draft(spec.on(train=data), scratch)
        folder = anchored(out or manifest.default_folder)
        return Plan(folder, [Probing(placed(manifest, scratch, folder, dry=spec.call.dry_run))], spec)

    return await carry_out(plan, invocation)


probe = blocking(aprobe)


def _load(run: Run) -> Result:
    def rows() -> Iterable[dict[str, Any]]:
        return read_lines(run.file(run.protocol.file), dict[str, Any]) if run.summary else ()

    def evaluation() -> Result:
        transfers = [as_stored(file.results) for file in run.result_files if file.is_transfer]
        results = as_stored(run.results) | {"transfers": transfers}
        return Result(run.path, results, lambda: results["methods"])

    return Result(run.path, msgspec.to_builtins(run.summary) or {"complete": False}, rows, evaluation)


def _show(run: Run, result: Result) -> None:
    terminal.show_run(run, has_report=bool(result.summary.get("report")))


KIND = declared(Kind(name=PROBE, step=Probing.of, load=_load, show=_show, estimate=estimate))
COMMAND = Command(
    name="probe",
    function=probe,
    help="Ask about each text three ways, and sort it by whether the model wavers.",
    example="train.csv --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --out runs/first",
    arguments={
        "data": ("DATA", "CSV, TSV, JSON, Parquet or xlsx: a file, a folder or a quoted pattern."),
        "out": ("DIR", "The run's folder. Default: under uncttp-runs/."),
    },
    options=OPTIONS,
)
