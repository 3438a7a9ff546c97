"""A fit's one step: hold the contest, score its outcome on the test texts, and save the classifier."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec.structs import replace

from uncttp.classifiers.methods import MAY_EMBED, has_embeddings, to_fit
from uncttp.data.task import Instance
from uncttp.engine.credentials import hidden
from uncttp.engine.engine import Engine
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers import NO_MODEL, provider_for
from uncttp.errors import InputError
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.results import Results
from uncttp.runs import embedding, fit_folder, probing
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


def _is_final(run: Run) -> bool:
    if not run.holds_its_fit:
        return False
    assert run.results and run.manifest.evaluation
    new_embeddings = embedding.has_changed(run.manifest.evaluation.embedding_model, run.results.embedding_content)
    return not (run.results.provisional or new_embeddings)


async def fit(run: Run, engine: Engine, assume: Literal["least", "most"] = "most") -> None:
    """`assume` is for a dry run."""
    if await in_thread(_is_final, run):
        if run.summary and run.summary.instances and probing.repeats_due(run):
            await run.probe(engine)
        return
    if not engine.dry:
        await to_the_end(run.set_fit_aside)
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
    notes += manifest.overlaps
    for note in () if engine.dry else notes:
        log.warning("%s", note)

    seed, cache, fitting = manifest.probing.seed, manifest.model.cache_folder, manifest.fit
    rows = await in_thread(promise.divided, train, test, fitting.max_error, seed, own_test=not manifest.split_off)
    train, held_out = rows.learnt, [] if rows.of_test else rows.certifying

    async def uncertain() -> tuple[Sequence[Contender], Pool, bool]:
        await run.probe(engine)
        taught = {one.id for one in train}
        probed = await in_thread(lambda: [row for row in run.rows() if row.id in taught and row.category])
        present = {row.label for row in probed}  # a rare label's rows may all be held out
        pool = await in_thread(Pool.of, probed, [label for label in manifest.task.labels if label in present])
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
    hint = manifest.probing.hint if fitting.challenge else None
    if engine.dry:
        await rehearse(contest, test, held_out)
        await confidence.rehearse(contest, hint, [*test, *held_out])
        return
    final, blank = await in_thread(Final, contest), _blank(run, notes)
    blank = replace(blank, embedding_content=await in_thread(embedding.content_of, embedding_model))
    await confidence.calibrate(final.chosen, contest, hint)
    if fitting.max_error:
        made = await confidence.certify(final.chosen, contest, rows, fitting.max_error)
        in_the_file = 1 if made.of_test else manifest.own_rows / manifest.data["train"].rows
        needed = made.rows_needed and promise.rounded_up(made.rows_needed * in_the_file)
        blank = replace(blank, promise=replace(made, rows_needed=needed))
    findings = await final.findings(test, rows.checking, blank)
    provisional = await in_thread(engine.rejected_for_now)
    findings = dataclasses.replace(findings, results=replace(findings.results, provisional=provisional))
    await to_the_end(_keep, run, final, findings, test, sorted(engine.screen.answered_by if engine.screen else ()))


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
        options=msgspec.to_builtins(fit_folder.FitRequest.of(manifest)),
    )


def _keep(run: Run, final: "Final", findings: "Findings", test: list[Instance], answered_by: list[str]) -> None:
    """The results are written last, as they say that the fit is finished."""
    from uncttp.classifiers import stored

    manifest, recipe, file = run.manifest, final.chosen.recipe(), ResultFile(run, run.path / "results.json")
    saved = stored.Saved(
        method=final.chosen.method,
        task=manifest.task,
        answers=manifest.answers,
        model=_portable(manifest.model),
        fitted_on=provider_for(manifest.model).fingerprint() if recipe.asks else None,
        answered_by=answered_by if recipe.asks else [],
        recipe=recipe,
        grouped=manifest.grouped,
        promise=findings.results.promise,
    )
    stored.save(saved, run.path)
    unscored = set(findings.results.unscored)
    file.save(findings, [text for text in test if text.id not in unscored])


def _portable(model: ModelOptions) -> ModelOptions:
    kept = ModelOptions(model=model.model, model_id=model.model_id, extra_body=model.extra_body, price=model.price)
    return replace(kept, base_url=model.base_url, rpm=model.rpm, tpm=model.tpm, dtype=model.dtype).storable()
