"""A fit's one step: hold the contest, score its outcome on the test texts, and save the classifier."""

import logging
import shutil
from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct, UnsetType
from msgspec.structs import replace

from uncttp.classifiers.methods import MAY_EMBED, has_embeddings, to_fit
from uncttp.classifiers.options import FitOptions
from uncttp.data.overlap import shared
from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden
from uncttp.engine.engine import Engine
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import NO_MODEL, provider_for
from uncttp.errors import InputError
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.results import Results
from uncttp.runs import embedding, probing
from uncttp.runs.result_files import ResultFile
from uncttp.runs.run import Run
from uncttp.selectors import category
from uncttp.selectors.method import Contender
from uncttp.selectors.pool import Pool
from uncttp.threads import in_thread, to_the_end

if TYPE_CHECKING:
    from uncttp.classifiers.testing import Final
    from uncttp.evaluation.findings import Findings

log = logging.getLogger(__name__)


class _Options(Struct):
    evaluation: EvaluationOptions | None
    fit: FitOptions | UnsetType


def _options(run: Run) -> _Options:
    return _Options(run.manifest.evaluation, run.manifest.fit)


def is_finished(run: Run) -> bool:
    """With the options that it has now. One that a later release adds is read with its default."""
    made_with = run.results and run.results.options and msgspec.convert(run.results.options, _Options)
    return made_with == _options(run) and (run.path / "classifier.json").exists()


def _has_new_embeddings(run: Run) -> bool:
    assert run.results and run.manifest.evaluation
    return embedding.has_changed(run.manifest.evaluation.embedding_model, run.results.embedding_content)


async def fit(run: Run, engine: Engine, assume: Literal["least", "most"] = "most") -> None:
    """`assume` is for a dry run."""
    if await in_thread(lambda: is_finished(run) and not _has_new_embeddings(run)):
        if run.summary and run.summary.instances and probing.repeats_due(run):
            await run.probe(engine)
        return
    await in_thread(__import__, "uncttp.classifiers.confidence")  # scikit-learn is slow to import
    from uncttp.classifiers import confidence, promise
    from uncttp.classifiers.contest import Contest
    from uncttp.classifiers.questions import Questions
    from uncttp.classifiers.study import Study
    from uncttp.classifiers.testing import Final, rehearse

    manifest, provider = run.manifest, provider_for(run.manifest.model)
    options = manifest.evaluation
    assert manifest.fit and options
    methods, notes = to_fit(options.methods, manifest.model)
    embedding_model = None
    if has_embeddings() and set(MAY_EMBED).intersection(methods):
        embedding_model = options.embedding_model if engine.rough else await in_thread(embedding_model_of, run, notes)
    train, test = await in_thread(lambda: (list(run.instances("train")), list(run.instances("test"))))
    notes += [] if engine.dry else await in_thread(_leaks, train, test)
    for note in () if engine.dry else notes:
        log.warning("%s", note)

    seed, cache, fitting = manifest.probing.seed, manifest.model.cache_folder, manifest.fit
    train, held_out, rows = *await in_thread(promise.set_aside, train, fitting.max_error, seed), len(train)

    async def uncertain() -> tuple[Sequence[Contender], Pool, bool]:
        await run.probe(engine)
        taught = {one.id for one in train}
        pool = await in_thread(Pool.of, (row for row in run.rows() if row.id in taught), manifest.task.labels)
        summary = run.categorised
        return category.of_categories(pool, list(summary.categories)[1:-1]), pool, summary.informative is not False

    study = await in_thread(Study, train, run.prompter, fitting.metric, seed, cache, engine.price)
    logprobs = manifest.probing.logprobs or "calibrated" in options.methods
    has_model = manifest.model.model != NO_MODEL
    questions = Questions(study, methods, options, seed, provider.can, logprobs, has_model, engine.rough)
    contest = Contest(
        study, questions, engine, fitting.sample, fitting.max_price, bool(options.methods), uncertain, assume
    )
    await contest.hold(embedding_model)
    hint = (manifest.probing.hint or "paper") if fitting.challenge else None
    if engine.dry:
        await rehearse(contest, test, held_out)
        await confidence.rehearse(contest, hint, [*test, *held_out])
        return
    final, blank = await in_thread(Final, contest), _blank(run, notes)
    blank = replace(blank, embedding_content=await in_thread(embedding.content_of, embedding_model))
    await confidence.calibrate(final.chosen, contest, hint)
    if fitting.max_error:
        made = await confidence.certify(final.chosen, contest, held_out, fitting.max_error, rows)
        needed = made.rows_needed and promise.rounded_up(made.rows_needed * manifest.own_rows / rows)
        blank = replace(blank, promise=replace(made, rows_needed=needed))
    findings = await final.findings(test, blank)
    await to_the_end(_keep, run, final, findings, test)


def embedding_model_of(run: Run, notes: list[str]) -> str | None:
    """One that cannot be loaded, as with no network, is done without, unless the user asked for it."""
    from uncttp.classifiers.recipe import Embedder

    options = run.manifest.evaluation or EvaluationOptions()
    try:
        return Embedder.of(options.embedding_model, run.manifest.model.cache_folder).model
    except InputError as error:
        if "embedding" in options.methods or options.embedding_model != EvaluationOptions().embedding_model:
            raise
        notes.append(f"Embeddings are left out. {error}")
        return None


def _leaks(train: Sequence[Instance], test: Sequence[Instance]) -> list[str]:
    if not (found := shared(train, test)).count:
        return []
    return [f"{found.count} test text(s) are shared with train ({found.examples}), which may flatter the scores."]


def _blank(run: Run, notes: list[str]) -> Results:
    manifest = run.manifest
    return Results(
        model=manifest.model.model,
        identity=hidden(manifest.identity),
        examples_from=manifest.model.model,
        data={name: split.fingerprint for name, split in manifest.data.items()},
        search="race",
        seeds=1,
        methods=[],
        validation=[],
        notes=notes,
        complete=True,
        options=msgspec.to_builtins(_options(run)),
    )


def _keep(run: Run, final: "Final", findings: "Findings", test: list[Instance]) -> None:
    """The results are written last, as they say that the fit is finished."""
    from uncttp.classifiers import stored

    manifest, recipe, file = run.manifest, final.chosen.recipe(), ResultFile(run, run.path / "results.json")
    earlier = [file.path, file.answers, run.path / stored.CLASSIFIER, *run.path.glob(stored.ARRAYS)]
    if file.path.exists():
        aside = next(path for number in count(1) if not (path := run.path / "earlier" / f"fit-{number}").exists())
        aside.mkdir(parents=True)
        for path in filter(lambda path: path.exists(), earlier):
            shutil.copyfile(path, aside / path.name)
        file.path.unlink()
        log.info("The earlier classifier and its results are kept in %s.", aside)
    saved = stored.Saved(
        method=final.chosen.method,
        task=manifest.task,
        answers=manifest.answers,
        model=_portable(manifest.model),
        fitted_on=provider_for(manifest.model).fingerprint() if recipe.asks else None,
        recipe=recipe,
        promise=findings.results.promise,
    )
    stored.save(saved, run.path)
    file.save(findings, test)


def _portable(model: ModelOptions) -> ModelOptions:
    kept = ModelOptions(model=model.model, model_id=model.model_id, extra_body=model.extra_body, price=model.price)
    return replace(kept, base_url=tuple(map(hidden, model.base_url)), rpm=model.rpm, tpm=model.tpm)
