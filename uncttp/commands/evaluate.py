"""evaluate: score ways to choose examples on a probed run, and add them to its results."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Unpack

import msgspec
from msgspec.structs import replace

from uncttp.commands.command import METHODS_HELP, RUN, TEST, VALIDATION, Client, Command, Given, start
from uncttp.data.ingest import from_store
from uncttp.data.options import DataOptions
from uncttp.data.sources import Source
from uncttp.data.splits import SPLITS
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import total
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.table import provider_for
from uncttp.errors import InputError
from uncttp.files import anchored
from uncttp.keywords import EvaluateKeywords, StrPath
from uncttp.messages import command, option
from uncttp.probing.candidate import CustomSelector
from uncttp.reports import terminal
from uncttp.reports.experiment import terminal as experiment_terminal
from uncttp.result import Result
from uncttp.selectors.options import EvaluationOptions
from uncttp.stats.results import Results
from uncttp.steps.carrying_out import carry_out
from uncttp.steps.drafting import check_every_label, check_methods, read_held_out
from uncttp.steps.evaluation import Evaluation
from uncttp.steps.experiment import Probing
from uncttp.steps.model_options import changed_by, reconfigured, settled
from uncttp.steps.plan import Plan
from uncttp.steps.spec import RunSpec, options_of
from uncttp.store.folder import split_file
from uncttp.store.grid import open_run
from uncttp.store.manifest import FIT, PROBE
from uncttp.store.results import as_stored
from uncttp.threads import blocking

log = logging.getLogger(__name__)

OPTIONS = options_of(EvaluationOptions, ModelOptions, DataOptions, without=("task", "labels"))


async def aevaluate(
    run: StrPath,
    *,
    validation: Source | None = None,
    test: Source | None = None,
    selectors: Mapping[str, CustomSelector] | None = None,
    client: Client = None,
    progress: bool = False,
    **options: Unpack[EvaluateKeywords],
) -> Result:
    """Choose examples on `validation`, and score methods on `test`. There is a row for each method asked for.

    `run` is a probe's result or folder, which keeps both splits and adds these results to its earlier ones.
    Another `model` is given the run's examples (transfer). `selectors` adds methods: `f(candidates, shots, rng)`
    returns examples.
    """
    spec, invocation = start(OPTIONS, options, client, progress, stored=True)
    plan = partial(_plan, spec.on(validation=validation, test=test), anchored(run), selectors or {})
    return await carry_out(plan, invocation, _result)


evaluate = blocking(aevaluate)


def _plan(spec: RunSpec, out: Path, selectors: Mapping[str, CustomSelector], scratch: Path) -> Plan:
    """Shots, seeds and search are those of the run's last evaluation, unless they are given."""
    run = open_run(out)
    manifest, run.drafts = run.manifest, [scratch]
    if manifest.kind != PROBE:
        advice = f" To try other methods, give fit the same data and other {option('methods')}." * (
            manifest.kind == FIT
        )
        raise InputError(f"{out} is a {manifest.kind}, and only a probe can be evaluated.{advice}")
    if run.categorised.errors:
        raise InputError(f"{out} is not fully probed. First: {command('resume', out)}")
    options = spec.over(replace(manifest.evaluation, methods=())) if manifest.evaluation else spec.evaluation
    model = replace(manifest.model, cache=spec.over(manifest.model).cache)
    texts = run.instances("train")
    methods = check_methods(options, model, manifest.probing.samples, selectors, texts, dry=spec.call.dry_run)
    check_every_label(run.file(split_file("train")), manifest.task, manifest.probing.limit)
    transfer = None
    if "model" in spec.given:
        inherited = replace(manifest.model, model_id=None, price=None, extra_body=None)
        other = provider_for(changed_by(spec, inherited)).settled()
        if other.model != manifest.model.model:
            transfer = settled(other, manifest.answers), provider_for(other).identity()
    if transfer and (tied := [method.name for method in methods if method.tied_to_model]):
        raise InputError(f"The {tied[0]} method learns from one model, and has no examples to give to another.")
    # The encoding is never carried over from the training file: cp1252 would read any file, and garble UTF-8.
    reading = spec.over(replace(manifest.reading, member=None, encoding=None))
    reading = from_store(reading) if spec.sources else reading
    given = read_held_out(spec.sources, reading, manifest.task, scratch, lambda name: run.file(split_file(name)))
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
    return Plan(out, [Probing(run, False, Evaluation(options, data, transfer, selectors))], spec)


def _result(plan: Plan, invocation: Invocation, _: bool) -> Result:
    """Its rows are the methods that were asked for, and those of its `evaluation` all that the same model has."""
    (step,) = plan.steps
    assert isinstance(step, Probing) and step.evaluation
    asked, stored = as_stored(step.evaluation.results), as_stored(step.evaluation.stored)
    everything = Result(plan.out, stored, lambda: stored["methods"])
    return Result(plan.out, asked | total(invocation.meters), lambda: asked["methods"], lambda: everything)


def _show(result: Result, _: Given) -> None:
    """With the model's earlier results too."""
    if result.evaluation.summary["methods"]:
        results = msgspec.convert(result.evaluation.summary, Results, str_keys=True)
        experiment_terminal.show_evaluation(results, Path(result))
    terminal.show_spending(result.summary)


COMMAND = Command(
    name="evaluate",
    function=evaluate,
    help="Choose examples on validation, score methods on test, and say whether a gain is real.\n\n"
    "Results are added to the run's. Shots, seeds and search stay those of its last evaluation, unless you give them.",
    example="runs/first --validation validation.csv --test test.csv --search race",
    arguments={"run": RUN, "validation": VALIDATION, "test": TEST},
    options=OPTIONS,
    helps={"methods": METHODS_HELP, "model": "Give this run's examples to another model (transfer)."},
    show=_show,
    resumable=lambda given: None if given["model"] else given["run"],
)
