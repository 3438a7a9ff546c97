"""Evaluating a probed run: what is not yet in its results is found out, and added to them."""

import dataclasses
import logging
import random
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from uncttp.classify.scoring import Scoring
from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden
from uncttp.engine.engine import Engine
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.evaluation.experiment import Arm, Experiment, arms, lacking
from uncttp.files import digest, slug
from uncttp.fitting.in_experiment import contenders_of
from uncttp.methods import for_an_experiment
from uncttp.selectors.method import Materials, Method
from uncttp.stats.findings import Findings
from uncttp.stats.results import ZERO_SHOT, Results
from uncttp.steps import probing
from uncttp.steps.evaluation import Evaluation
from uncttp.steps.materials import blank_results, materials, with_embedding_model, with_probes
from uncttp.store import migrate
from uncttp.store.results import ResultFile, transfer_file
from uncttp.store.run import Run
from uncttp.threads import in_thread, to_the_end

log = logging.getLogger(__name__)


async def evaluate(run: Run, engine: Engine, invocation: Invocation, evaluation: Evaluation) -> None:
    """`engine` is that of the model that was probed."""
    options, manifest = evaluation.options, run.manifest
    methods, notes = for_an_experiment(options, manifest.model, manifest.probing.samples, evaluation.selectors)
    given, embedding_model = await in_thread(with_embedding_model, materials(run, options, engine), methods, notes)
    options = given.options
    if not embedding_model:
        methods = [one for one in methods if "embeddings" not in one.needs]
    if evaluation.needs_selfcheck(run):
        await probing.add_selfcheck(run, engine)
    model, identity = evaluation.transfer or (manifest.model, manifest.identity)
    data = {name: split.fingerprint for name, split in evaluation.data.items()}
    blank = replace(blank_results(run, options, notes), model=model.model, identity=hidden(identity), data=data)
    own = ResultFile(run, run.path / "results.json")
    file = await in_thread(transfer_file, run, model.model, identity) if evaluation.transfer else own
    earlier = await in_thread(lambda: found.findings if (found := file.on(blank.data)) else Findings(blank, {}))
    wanted = arms(methods, options)
    missing, if_free = lacking(earlier, wanted)
    given = await in_thread(with_probes, given, run)
    experiment = await prepare(run, given, evaluation, [arm.method for arm in missing + if_free], notes)
    experiment = _sparing_zero_shot(experiment, earlier.results)
    for note in () if engine.dry else notes:
        log.warning("%s", note)
    if if_free:
        async with Invocation(dry=True).engine(model, identity) as cached:
            again = await experiment.run(Scoring(cached, given.context), if_free, options.search, {}, blank)
        missing += [arm for arm in if_free if earlier.is_cached(arm.key, again)]

    async def score(by: Engine) -> Findings:
        todo = [arm for arm in wanted if arm in missing]
        search = evaluation.search or options.search
        found = await experiment.run(Scoring(by, given.context), todo, search, earlier.marks, blank)
        provisional = not by.dry and await in_thread(by.rejected_for_now)
        return Findings(replace(found.results, provisional=provisional), found.marks)

    if evaluation.transfer:
        await engine.backend.aclose()  # its workers may hold the GPU
        async with invocation.engine(model, identity, transfer_state(run, model, identity)) as other:
            fresh = await score(other)
    else:
        fresh = await score(engine)
    if not engine.dry:
        await to_the_end(_keep, evaluation, file, earlier, fresh, wanted, list(experiment.test))
        for note in fresh.results.notes[len(notes) :]:
            log.warning("%s", note)
    if not fresh.results.complete:
        engine.stop_unless_dry("Some calls of the evaluation got no reply. The results leave them out.")


def _sparing_zero_shot(experiment: Experiment, earlier: Results) -> Experiment:
    """It is not validated twice."""
    whole = (s for s in earlier.validation if s.complete and s.texts == len(experiment.validation))
    if ZERO_SHOT not in {score.contender for score in whole}:
        return experiment
    plain = [dataclasses.replace(one, validated=False) for one in experiment.contenders.get(ZERO_SHOT, ())]
    return dataclasses.replace(experiment, contenders={**experiment.contenders, ZERO_SHOT: plain})


def _keep(
    evaluation: Evaluation,
    file: ResultFile,
    earlier: Findings,
    fresh: Findings,
    wanted: Sequence[Arm],
    texts: list[Instance],
) -> None:
    added = earlier.added(fresh)
    evaluation.changed = not file.path.exists() or any(
        getattr(file.results, part) != getattr(added.results, part) for part in ("methods", "validation")
    )
    file.save(added, texts)
    evaluation.stored = added.results
    latest = earlier.added(fresh, keep_stronger=False).results
    by_key, shots = {result.key: result for result in latest.methods}, evaluation.options.shots
    evaluation.results = replace(
        latest,
        seeds=evaluation.options.seeds,
        methods=[by_key[arm.key] for arm in wanted if arm.key in by_key],
        validation=[score for score in latest.validation if score.shots in shots],
        complete=fresh.results.complete,
    )


def transfer_state(run: Run, model: ModelOptions, identity: str) -> Path:
    """The folder for a transfer's open batches."""
    folder = run.path / f"transfer-{slug(model.model)}-{digest(identity)}"
    migrate.move_batches(folder)
    return folder


async def prepare(
    run: Run, given: Materials, evaluation: Evaluation, methods: Sequence[Method], notes: list[str]
) -> Experiment:
    """Gather each method's contenders. What the user should know of them is added to `notes`."""

    def texts(split: str) -> list[Instance]:
        return list(run.instances(split, evaluation.data[split].fingerprint))

    manifest, options, pool = run.manifest, evaluation.options, given.pool
    validation, test = await in_thread(texts, "validation"), await in_thread(texts, "test")
    notes += replace(run.manifest, data=dict(evaluation.data)).overlaps
    random.Random(manifest.probing.seed).shuffle(validation)  # a race's slices must not follow the file's order
    most = "shortest" not in (evaluation.search or "")
    entered = {method.name: await contenders_of(method, given, most=most) for method in dict.fromkeys(methods)}
    contenders = {name: [one for one in some if one.selector] for name, some in entered.items()}
    if empty := sorted({one.name for some in entered.values() for one in some if not one.selector}):
        notes.append(f"Empty categories are dropped: {', '.join(empty)}.")
    if dropped := [name for name, some in contenders.items() if not some]:
        notes.append(f"These methods have no examples, and so no result: {', '.join(dropped)}.")
    label, fewest = min(pool.by_label.items(), key=lambda entry: len(entry[1]))
    if len(fewest) < max(options.shots):
        notes.append(f"The label '{label}' has only {len(fewest)} usable text(s), so larger sets hold fewer of it.")
    drawn = {} if evaluation.drawn is None else evaluation.drawn
    return Experiment(pool, contenders, manifest.probing.seed, options.seeds, validation, test, drawn)
