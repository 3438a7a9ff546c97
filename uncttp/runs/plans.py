"""What each command means for the runs that it touches. Planning reads and checks everything, and sends nothing."""

import dataclasses
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from uncttp.classifiers.methods import check_model, methods_for
from uncttp.data import taskfile
from uncttp.data.splits import SPLITS
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import provider_for
from uncttp.errors import InputError
from uncttp.files import sha256
from uncttp.messages import command, option
from uncttp.runs import create, defaults, embedding, fit_draft, fitting, grid, migrations
from uncttp.runs.evaluating import Evaluation
from uncttp.runs.grid import ALONE
from uncttp.runs.manifest import Manifest
from uncttp.runs.models import changed_by, reconfigured, settled
from uncttp.runs.reevaluating import reread
from uncttp.runs.run import Run, split_file
from uncttp.runs.spec import RunSpec
from uncttp.selectors.method import CustomSelector
from uncttp.threads import in_thread

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    run: Run
    probe: bool
    evaluation: Evaluation | None = None

    @property
    def transfer(self) -> tuple[ModelOptions, str] | None:
        return self.evaluation.transfer if self.evaluation else None

    @property
    def model(self) -> ModelOptions:
        return self.transfer[0] if self.transfer else self.run.manifest.model

    async def take(self, invocation: Invocation) -> None:
        run = self.run
        if self.probe:
            await in_thread(migrations.drop_superseded_rows, run)
        own = dataclasses.replace(invocation, client=None) if self.transfer else invocation
        async with own.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            if self.probe:
                await run.probe(engine)
            try:
                if self.evaluation:
                    await run.evaluate(engine, invocation, self.evaluation)
            finally:  # summary.json tells what this invocation spent, its evaluation included
                if self.evaluation and not self.transfer and run.summary:
                    run.save_summary(run.summary, [engine.meter])


class Rereading(Step):
    async def take(self, invocation: Invocation) -> None:
        await reread(self.run, invocation, self.evaluation)


@dataclass(frozen=True)
class Fitting(Step):
    assume: Literal["least", "most"] = "most"  # of the calls, in a dry run

    async def take(self, invocation: Invocation) -> None:
        run = self.run
        async with invocation.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            try:
                await fitting.fit(run, engine, self.assume)
            finally:
                summary = replace(run.summary or run.protocol.tally(()), complete=run.holds_its_fit)
                run.save_summary(summary, [engine.meter])


@dataclass(frozen=True)
class Plan:
    out: Path
    steps: list[Step]
    dry: bool
    index: Mapping[str, str | None] = field(default_factory=dict)  # of a grid
    to_report: bool = False

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(step.run for step in self.steps))


def to_probe(spec: RunSpec, out: Path | None, scratch: Path) -> Plan:
    manifest, dry = defaults.with_room_for_labels(create.draft(spec, scratch), spec), spec.call.dry_run
    out = out or manifest.default_folder
    return Plan(out, [Step(create.placed(manifest, scratch, out, dry=dry), probe=True)], dry)


def to_run(spec: RunSpec, out: Path, scratch: Path) -> Plan:
    members = list(grid.members(spec))
    folders, dry = {folder: folder for folder, _, _ in members}, members[0][1].call.dry_run
    if not dry and (grid.read_index(out) if ALONE in folders else Manifest.read(out)):
        raise InputError(f"{out} holds a run with other models or data sets. Give another {option('out')}.")
    runs = {}
    for number, (usual, member, _) in enumerate(members):
        manifest = create.draft(member, drafted := scratch / str(number), whole=True)
        manifest = defaults.with_room_for_labels(manifest, member)
        folder = folders[usual] = grid.folder_of(manifest, out, usual, folders.values())
        runs[folder] = create.placed(manifest, drafted, out / folder, dry=dry)
    index = {folders[usual]: source and folders.get(source, source) for usual, _, source in members}
    return _whole(out, runs, index, dry)


def to_fit(spec: RunSpec, out: Path, scratch: Path) -> Plan:
    if not (dry := spec.call.dry_run) and grid.read_index(out):
        raise InputError(f"{out} holds a grid of runs. Give another {option('out')}.")
    manifest = defaults.with_room_for_labels(fit_draft.draft(spec, scratch), spec)
    return Plan(out, [Fitting(create.placed(manifest, scratch, out, dry=dry), probe=False)], dry, to_report=True)


def to_resume(spec: RunSpec, out: Path, scratch: Path) -> Plan:
    runs = grid.runs_in(out)
    for run in runs.values():
        migrations.check_resumable(run)
        run.manifest = reconfigured(run.manifest, changed_by(spec, run.manifest.model))
        run.manifest = replace(run.manifest, probing=spec.over(run.manifest.probing))
    splits = {split.source: split for run in runs.values() for split in run.manifest.data.values()}
    for source, split in splits.items():
        if split.source_sha256 and Path(source).is_file() and sha256(Path(source)) != split.source_sha256:
            log.warning("%s has changed since this run began. The run goes on with its copy of the old data.", source)
    plan = _whole(out, runs, grid.read_index(out), spec.call.dry_run)
    if not spec.resuming.reread:
        return plan
    if any(run.manifest.fit for run in plan.runs):
        raise InputError(
            f"{option('reread', True)} is for runs. A fit into a new folder reads the cached replies afresh."
        )
    if plan.dry:
        raise InputError(f"{option('reread', True)} makes no call, so it has no dry run.")
    own = [Rereading(step.run, False, step.evaluation) for step in plan.steps if not step.transfer]
    return dataclasses.replace(plan, steps=[*own])


def _whole(out: Path, runs: Mapping[str, Run], index: Mapping[str, str | None], dry: bool) -> Plan:
    steps = [
        Fitting(run, probe=False)
        if run.manifest.fit
        else Step(run, True, Evaluation(asked, run.manifest.data) if (asked := run.manifest.evaluation) else None)
        for run in runs.values()
    ]
    for folder, source in index.items():
        if source and (taker := runs[folder].manifest).evaluation:
            if source not in runs:
                raise InputError(f"{folder} is to take the examples of {source}, which has other wordings.")
            giver = runs[source]
            transfer = settled(taker.model, giver.manifest.answers), taker.identity
            steps.append(Step(giver, False, Evaluation(taker.evaluation, giver.manifest.data, transfer)))
    return Plan(out, steps, dry, {} if ALONE in index else index, steps[0].run.manifest.pipeline)


def to_evaluate(spec: RunSpec, out: Path, selectors: Mapping[str, CustomSelector], scratch: Path) -> Plan:
    """Shots, seeds and search are those of the run's last evaluation, unless they are given."""
    run = Run.open(out)
    manifest, run.drafts = run.manifest, [scratch]
    if manifest.fit:
        raise InputError(f"{out} is a fit. To try other methods, give fit the same data and other {option('methods')}.")
    if run.categorised.errors:
        raise InputError(f"{out} is not fully probed. First: {command('resume', out)}")
    options = spec.over(replace(manifest.evaluation, methods=())) if manifest.evaluation else spec.evaluation
    methods, _ = methods_for(options.methods, manifest.probing.samples, selectors)
    if not spec.call.dry_run:
        embedding.try_out(options.embedding_model, methods, spec.over(manifest.model).cache_folder)
    create.check_every_label(run.file(split_file("train")), manifest.task, manifest.probing.limit)
    transfer = None
    if "model" in spec.given:
        inherited = replace(manifest.model, model_id=None, price=None, extra_body=None)
        other = provider_for(changed_by(spec, inherited)).settled()
        if other.model != manifest.model.model:
            transfer = settled(other, manifest.answers), provider_for(other).identity()
    check_model(options.methods, manifest.model, transfer=bool(transfer))
    # The encoding is never carried over from the training file: cp1252 would read any file, and garble UTF-8.
    task_file = manifest.reading.task
    at_hand = task_file and (task_file in taskfile.PRESETS or Path(task_file).is_file())
    reading = spec.over(replace(manifest.reading, task=task_file if at_hand else None, member=None, encoding=None))
    given = create.read_held_out(spec.sources, reading, manifest.task, scratch, lambda name: run.file(split_file(name)))
    data = manifest.data | given
    if missing := [name for name in SPLITS if name not in data]:
        raise InputError(f"Give {option(missing[0])}: labelled texts that are not among those probed.")
    replaced = [name for name, old in manifest.data.items() if old.fingerprint != data[name].fingerprint]
    if transfer and manifest.evaluation:  # the run's own results stay beside the texts that they are of
        for name, split in given.items():
            if name in replaced:
                (scratch / split_file(name)).rename(scratch / split_file(name, split.fingerprint))
    else:
        for name in replaced:
            log.warning("These %s texts replace those that the run was last evaluated on.", name)
        run.manifest = replace(manifest, data=data)
    if not transfer:
        run.manifest = replace(reconfigured(run.manifest, changed_by(spec, manifest.model)), evaluation=options)
    return Plan(out, [Step(run, False, Evaluation(options, data, transfer, selectors))], spec.call.dry_run)
