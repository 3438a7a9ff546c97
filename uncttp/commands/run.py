"""run: the paper's whole experiment, on one data set and model or on a grid of them."""

from functools import partial
from pathlib import Path
from typing import Unpack

from uncttp.commands.command import METHODS_HELP, TEST, VALIDATION, Client, Command, start
from uncttp.data.sources import Source
from uncttp.errors import InputError
from uncttp.files import anchored
from uncttp.keywords import RunKeywords, StrPath
from uncttp.messages import option
from uncttp.result import Result
from uncttp.steps.carrying_out import carry_out
from uncttp.steps.drafting import draft, placed
from uncttp.steps.experiment import to_the_report
from uncttp.steps.grid_file import RUN_OPTIONS, members
from uncttp.steps.plan import Plan
from uncttp.steps.spec import RunSpec
from uncttp.store.grid import ALONE, folder_of, read_index
from uncttp.store.manifest import Manifest
from uncttp.threads import blocking


async def arun(
    data: Source,
    *,
    out: StrPath,
    validation: Source | None = None,
    test: Source | None = None,
    client: Client = None,
    progress: bool = False,
    **options: Unpack[RunKeywords],
) -> Result:
    """Split, probe, evaluate, select and report. The result is that of `load(out)`, with the report's path.

    `data` may be a TOML file of data sets and models. Several models, or several tasks, make a grid of runs.
    """
    spec, invocation = start(RUN_OPTIONS, options, client, progress)
    return await carry_out(
        partial(_plan, spec.on(train=data, validation=validation, test=test), anchored(out)), invocation
    )


run = blocking(arun)


def _plan(spec: RunSpec, out: Path, scratch: Path) -> Plan:
    listed = list(members(spec))
    folders, first = {folder: folder for folder, _, _ in listed}, listed[0][1]
    if not first.call.dry_run and (read_index(out) if ALONE in folders else Manifest.read(out)):
        raise InputError(f"{out} holds a run with other models or data sets. Give another {option('out')}.")
    runs = {}
    for number, (usual, member, _) in enumerate(listed):
        manifest = draft(member, drafted := scratch / str(number), whole=True)
        folder = folders[usual] = folder_of(manifest, out, usual, folders.values())
        runs[folder] = placed(manifest, drafted, out / folder, dry=first.call.dry_run)
    index = {folders[usual]: source and folders.get(source, source) for usual, _, source in listed}
    return to_the_report(out, runs, index, first)


COMMAND = Command(
    name="run",
    function=run,
    help="Split, probe, evaluate, select and report, in one command that can be resumed.",
    example="reviews.csv --model hf:HuggingFaceTB/SmolLM2-360M-Instruct --out runs/reviews",
    arguments={
        "data": ("DATA", "A labelled file, or a TOML file of data sets and models."),
        "out": ("DIR", "Where the runs and the report go."),
        "validation": VALIDATION,
        "test": TEST,
    },
    options=RUN_OPTIONS,
    helps={"methods": METHODS_HELP},
)
