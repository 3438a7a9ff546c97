"""Evaluating a probed run: what is not yet in its results is found out, and added to them."""

import dataclasses
import logging
import random
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from uncttp.classifiers.methods import methods_for
from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden
from uncttp.engine.engine import Engine
from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import provider_for
from uncttp.engine.request import Request
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.results import ZERO_SHOT, Key, Results
from uncttp.files import digest, slug
from uncttp.runs import migrations, probing
from uncttp.runs.manifest import Split
from uncttp.runs.result_files import ResultFile
from uncttp.selectors.method import CustomSelector, Learning, Materials, Method
from uncttp.selectors.pool import Pool, Selection
from uncttp.threads import in_thread, to_the_end

if TYPE_CHECKING:
    from uncttp.evaluation.experiment import Experiment, Trial
    from uncttp.evaluation.findings import Findings
    from uncttp.evaluation.search import Search
    from uncttp.runs.run import Run

log = logging.getLogger(__name__)


@dataclass
class Evaluation:
    """What is asked for, and afterwards what came of it."""

    options: EvaluationOptions
    data: Mapping[str, Split]
    transfer: tuple[ModelOptions, str] | None = None  # another model, and its identity, to give the examples to
    selectors: Mapping[str, CustomSelector] = field(default_factory=dict)
    search: "Search | None" = None  # for a dry run, in place of that of the options
    drawn: "dict[Key, list[Selection]] | None" = None  # for a dry run, whose searches share their example sets
    selfchecked: bool = False  # for a dry run that has counted the SelfCheck calls already
    results: Results | None = None  # for the methods asked for
    stored: Results | None = None  # with the earlier ones
    changed: bool = False  # whether the stored results did

    def needs_selfcheck(self, run: "Run") -> bool:
        methods, _ = methods_for(self.options.methods, run.manifest.probing.samples, self.selectors)
        return not self.selfchecked and any("selfcheck" in method.needs for method in methods)


async def evaluate(run: "Run", engine: Engine, invocation: Invocation, evaluation: Evaluation) -> None:
    """`engine` is that of the model that was probed."""
    await in_thread(__import__, "uncttp.evaluation.experiment")  # numpy is slow to import, and a probe needs none
    from uncttp.evaluation.experiment import trials
    from uncttp.evaluation.findings import Findings
    from uncttp.evaluation.scoring import Scorer

    options, manifest = evaluation.options, run.manifest
    methods, notes = methods_for(options.methods, manifest.probing.samples, evaluation.selectors)
    if evaluation.needs_selfcheck(run):
        await probing.add_selfcheck(run, engine)
    model, identity = evaluation.transfer or (manifest.model, manifest.identity)
    blank = Results(
        model=model.model,
        identity=hidden(identity),
        examples_from=manifest.model.model,
        data={name: split.fingerprint for name, split in evaluation.data.items()},
        search=options.search,
        seeds=options.seeds,
        methods=[],
        validation=[],
        notes=notes,
        complete=True,
    )
    own = ResultFile(run, run.path / "results.json")
    file = await in_thread(ResultFile.of_transfer, run, model.model, identity) if evaluation.transfer else own
    earlier = await in_thread(lambda: found.findings if (found := file.on(blank.data)) else Findings(blank, {}))
    wanted = trials(methods, options)
    missing, if_free = earlier.lacking(wanted)
    experiment = await prepare(run, engine, evaluation, [trial.method for trial in missing + if_free], notes)
    experiment = _sparing_zero_shot(experiment, earlier.results)
    for note in () if engine.dry else notes:
        log.warning("%s", note)
    if if_free:
        async with Invocation(dry=True).engine(model, identity) as cached:
            again = await experiment.run(Scorer(cached, run.prompter), if_free, options.search, {}, blank)
        missing += [trial for trial in if_free if earlier.is_cached(trial, again)]

    async def score(by: Engine) -> "Findings":
        todo = [trial for trial in wanted if trial in missing]
        search = evaluation.search or options.search
        found = await experiment.run(Scorer(by, run.prompter), todo, search, earlier.marks, blank)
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


def _sparing_zero_shot(experiment: "Experiment", earlier: Results) -> "Experiment":
    """It is not validated twice."""
    whole = (s for s in earlier.validation if s.complete and s.texts == len(experiment.validation))
    if ZERO_SHOT not in {score.contender for score in whole}:
        return experiment
    plain = [dataclasses.replace(one, validated=False) for one in experiment.contenders.get(ZERO_SHOT, ())]
    return dataclasses.replace(experiment, contenders={**experiment.contenders, ZERO_SHOT: plain})


def _keep(
    evaluation: Evaluation,
    file: ResultFile,
    earlier: "Findings",
    fresh: "Findings",
    wanted: Sequence["Trial"],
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
        methods=[by_key[trial.key] for trial in wanted if trial.key in by_key],
        validation=[score for score in latest.validation if score.shots in shots],
        complete=fresh.results.complete,
    )


def transfer_state(run: "Run", model: ModelOptions, identity: str) -> Path:
    """The folder for a transfer's open batches."""
    folder = run.path / f"transfer-{slug(model.model)}-{digest(identity)}"
    migrations.move_batches(folder)
    return folder


async def prepare(
    run: "Run", engine: Engine, evaluation: Evaluation, methods: Sequence[Method], notes: list[str]
) -> "Experiment":
    """Gather each method's contenders. What the user should know of them is added to `notes`."""
    from uncttp.evaluation.experiment import Experiment

    async def ask(title: str, requests: Sequence[Request]) -> list[str | None]:
        await engine.fill(title, lambda: requests, len(requests), run.prompter.answer)
        replies = await engine.reading(lambda: [r[""][0] for _, r in engine.read(requests, lambda one: {"": one})])
        if any(reply.error for reply in replies):
            engine.stop_unless_dry(f"Some calls for {title} got no reply.")
        return list(map(run.prompter.answer, replies))

    def texts(split: str) -> list[Instance]:
        return list(run.instances(split, evaluation.data[split].fingerprint))

    manifest, options = run.manifest, evaluation.options
    pool = await in_thread(Pool.of, run.rows(), manifest.task.labels)
    validation, test = await in_thread(texts, "validation"), await in_thread(texts, "test")
    notes += replace(run.manifest, data=dict(evaluation.data)).overlaps
    random.Random(manifest.probing.seed).shuffle(validation)  # a race's slices must not follow the file's order
    given = Materials(
        pool=pool,
        categories=list(run.categorised.categories),
        samples=manifest.probing.samples,
        queries=[text.text for text in test],
        embedding_model=options.embedding_model,
        cache=manifest.model.cache_folder,
        prompter=run.prompter,
        ask=ask,
        rough=engine.rough,
        learning=Learning(
            training=lambda: run.instances("train"),
            options=options,
            seed=manifest.probing.seed,
            engine=engine,
            can=provider_for(manifest.model).can,
            logprobs=manifest.probing.logprobs,
        ),
    )
    entered = {}
    for method in dict.fromkeys(methods):
        found = await in_thread(method.contenders, given)
        entered[method.name] = await found if isinstance(found, Awaitable) else found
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
