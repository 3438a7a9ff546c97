"""resume: go on with a run of any kind, or with a grid."""

import dataclasses
import logging
from pathlib import Path
from typing import Annotated, Unpack

from msgspec import Meta, Struct
from msgspec.structs import replace

from uncttp.commands.command import RUN, Client, Command, start
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.files import anchored, sha256
from uncttp.keywords import ResumeKeywords, StrPath
from uncttp.messages import option
from uncttp.probing.options import ProbeOptions
from uncttp.result import Result
from uncttp.steps.carrying_out import carry_out
from uncttp.steps.experiment import Probing, to_the_report
from uncttp.steps.model_options import changed_by, reconfigured
from uncttp.steps.plan import Plan
from uncttp.steps.spec import ReportOptions, RunSpec, options_of
from uncttp.store.grid import read_index, runs_in
from uncttp.threads import blocking

log = logging.getLogger(__name__)


class ResumeOptions(Struct, frozen=True, kw_only=True):
    reread: Annotated[bool, Meta(title="Answers", description="Read the stored replies again. It makes no call.")] = (
        False
    )


OPTIONS = options_of(
    ModelOptions, ResumeOptions, ProbeOptions, ReportOptions, without={*ProbeOptions.__struct_fields__} - {"repeats"}
)


async def aresume(
    run: StrPath, *, client: Client = None, progress: bool = False, **options: Unpack[ResumeKeywords]
) -> Result:
    """Go on with a run or a grid, asking only for what is missing. The keywords change its limits."""
    spec, invocation = start(OPTIONS, options, client, progress, stored=True)
    return await carry_out(lambda _: _plan(spec, anchored(run)), invocation)


resume = blocking(aresume)


def _plan(spec: RunSpec, out: Path) -> Plan:
    runs = runs_in(out)
    for run in runs.values():
        run.manifest = reconfigured(run.manifest, changed_by(spec, run.manifest.model))
        run.manifest = replace(run.manifest, probing=spec.over(run.manifest.probing))
    splits = {split.source: split for run in runs.values() for split in run.manifest.data.values()}
    for source, split in splits.items():
        if split.source_sha256 and Path(source).is_file() and sha256(Path(source)) != split.source_sha256:
            log.warning("%s has changed since this run began. The run goes on with its copy of the old data.", source)
    plan = to_the_report(out, runs, read_index(out), spec)
    return _rereading(plan) if spec.own.reread else plan


def _rereading(plan: Plan) -> Plan:
    from uncttp.steps.reevaluating import Rereading  # numpy is slow to import, and a probe needs none

    own, flag = [step for step in plan.steps if isinstance(step, Probing) and not step.waits], option("reread", True)
    if not own:
        raise InputError(f"{flag} is for runs. A fit into a new folder reads the cached replies afresh.")
    if plan.spec.call.dry_run:
        raise InputError(f"{flag} makes no call, so it has no dry run.")
    return dataclasses.replace(plan, steps=[Rereading(step.run, False, step.evaluation) for step in own])


COMMAND = Command(
    name="resume",
    function=resume,
    help="Go on with a run, asking only for what is missing.",
    example="runs/first --rpm 500",
    arguments={"run": RUN},
    options=OPTIONS,
    helps={"model": "The same model, if its file has moved."},
)
