"""A fit's work: hold the contest, score its outcome on the test texts, and save the classifier."""

import dataclasses
import logging

import msgspec
from msgspec.structs import replace

from uncttp.classify import classifier_file
from uncttp.classify.classifier_file import Saved
from uncttp.classify.embedding.models import content_of
from uncttp.data.sampling import with_a_test
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.options import ModelOptions
from uncttp.engine.providers.table import provider_for
from uncttp.fitting import confidence, cross_validation, promise
from uncttp.fitting.contest import Contest
from uncttp.fitting.dry_run import count_fit
from uncttp.fitting.finalists import Finalists
from uncttp.fitting.learner import probabilities_for
from uncttp.fitting.options import FitOptions
from uncttp.fitting.promise import Division
from uncttp.fitting.training_set import TrainingSet
from uncttp.fitting.trials import Trial
from uncttp.methods import for_a_fit
from uncttp.selectors.method import Materials
from uncttp.stats.findings import Findings
from uncttp.stats.results import Promise
from uncttp.steps import probing
from uncttp.steps.materials import blank_results, materials, with_embedding_model, with_probes
from uncttp.store import fit_folder
from uncttp.store.manifest import UNLABELLED, Manifest
from uncttp.store.results import ResultFile
from uncttp.store.run import Run
from uncttp.threads import in_thread, to_the_end

log = logging.getLogger(__name__)


async def fit(run: Run, engine: Engine, *, most: bool = True, tested: bool = True) -> None:
    """A dry run counts the `most` calls that it may take, or else the fewest. If not `tested`, there are no results."""
    if await in_thread(_is_final, run):
        if run.summary and run.summary.instances and probing.repeats_due(run):
            await probing.probe(run, engine)
        return
    if not engine.dry:  # so that a stop cannot leave the earlier classifier to pass for the new one
        await to_the_end(fit_folder.set_aside, run.path)
        run.forget()
    manifest, options = run.manifest, run.manifest.fit
    assert options and manifest.evaluation
    given = materials(run, manifest.evaluation, engine)
    given = dataclasses.replace(given, context=dataclasses.replace(given.context, cuts=True))
    methods, notes = for_a_fit(given.options, manifest.model, sets=bool(manifest.task.separator))
    given, embedding_model = await in_thread(with_embedding_model, given, methods, notes)
    if options.prefer == "speed":
        given = dataclasses.replace(given, second_embedding=False)
    notes += manifest.overlaps
    train, test, unlabelled = await in_thread(lambda: [_rows(run, split) for split in ("train", "test", UNLABELLED)])
    if unlabelled and not embedding_model:
        notes.append("The unlabelled texts are not used. That takes a method with embeddings, such as stacked.")
    for note in () if engine.dry else notes:
        log.warning("%s", note)
    seed, own_test = manifest.probing.seed, bool(test) and not manifest.split_off
    rows = await in_thread(promise.divided, train, test, options.max_error, seed, own_test=own_test)
    if most and tested:  # a dry run comes here twice
        log.info("%s", _uses(rows, test, own_test=own_test))

    async def probe() -> Materials:
        await probing.probe(run, engine)
        return await in_thread(with_probes, given, run, {one.id for one in rows.learnt})

    data = await in_thread(
        TrainingSet,
        *(rows.learnt, given, options.metric, embedding_model, probabilities_for(given, methods)),
        thrifty=_is_thrifty(options, manifest.model),
        unlabelled=[one.text for one in unlabelled],
    )
    contest, hint = Contest(data, methods, engine, options, probe), manifest.probing.hint if options.challenge else None
    if engine.dry:
        await count_fit(contest, rows, test, hint, most=most)
        return
    await contest.hold()
    finalists = await in_thread(Finalists, contest)
    await confidence.calibrate(finalists.chosen, contest, hint)
    await in_thread(confidence.add_novelty, finalists.chosen, data)
    blank = replace(
        blank_results(run, given.options, notes),
        seeds=1,
        learnt=len(rows.learnt),
        options=msgspec.to_builtins(fit_folder.FitRequest.of(manifest)),
        embedding_content=await in_thread(content_of, embedding_model),
        promise=await _promised(manifest, finalists.chosen, contest, rows),
    )
    if not tested:
        await to_the_end(_save_classifier, run, engine, finalists.chosen, blank.promise)
        return
    if test:
        found = await finalists.on(test)
    else:
        test, found, folds = await cross_validation.scored(contest, finalists, rows.learnt, hint)
        blank = replace(blank, folds=folds, unscored=sorted({one.id for one in train} - {one.id for one in test}))
    own = found[finalists.chosen.method]
    forecasts = await in_thread(confidence.forecast, finalists.chosen, data, own, train, test, own_test=own_test)
    findings = await in_thread(finalists.findings, found, test, rows.checking, replace(blank, limits=forecasts))
    for note in findings.results.notes[len(notes) :]:
        log.warning("%s", note)
    await to_the_end(_keep, run, engine, finalists.chosen, findings, test)


def _rows(run: Run, split: str) -> list[Instance]:
    return list(run.instances(split)) if split in run.manifest.data else []


def _uses(rows: Division, test: list[Instance], *, own_test: bool) -> str:
    parts = {
        "are learnt from": len(rows.learnt),
        "are set aside to certify the promise": 0 if rows.of_test else len(rows.certifying),
        "are held out for the test": 0 if own_test else len(test),
    }
    *first, last = (f"{count:,} {use}" for use, count in parts.items() if count)
    said = (
        f"Of {sum(parts.values()):,} rows, {', '.join(first)} and {last}."
        if first
        else f"All {len(rows.learnt):,} rows are learnt from."
    )
    return said if test else f"{said} They are too few to spare a test, so the fit is cross-validated."


def _is_thrifty(options: FitOptions, model: ModelOptions) -> bool:
    if options.prefer:
        return options.prefer == "speed"
    return provider_for(model).remote or bool(model.price) or options.max_price is not None


def _is_final(run: Run) -> bool:
    if not fit_folder.is_finished(run):
        return False
    assert run.results and run.manifest.evaluation
    then = run.results.embedding_content
    has_new_weights = then and content_of(run.manifest.evaluation.embedding_model) not in (None, then)
    return not (run.results.provisional or has_new_weights)


async def _promised(manifest: Manifest, chosen: Trial, contest: Contest, rows: Division) -> Promise | None:
    if not contest.options.max_error:
        return None
    made = await confidence.certify(chosen, contest, rows, contest.options.max_error)
    in_the_file = 1 if made.of_test else manifest.own_rows / manifest.data["train"].rows
    if "test" not in manifest.data:  # with more rows, it would have one
        in_the_file = with_a_test(made.rows_needed or 0)
    return replace(made, rows_needed=made.rows_needed and promise.rounded_up(made.rows_needed * in_the_file))


def _keep(run: Run, engine: Engine, chosen: Trial, findings: Findings, test: list[Instance]) -> None:
    """The results are written last, as they say that the fit is finished."""
    _save_classifier(run, engine, chosen, findings.results.promise)
    results = replace(findings.results, provisional=engine.rejected_for_now())
    unscored, file = set(results.unscored), ResultFile(run, run.path / "results.json")
    file.save(dataclasses.replace(findings, results=results), [text for text in test if text.id not in unscored])


def _save_classifier(run: Run, engine: Engine, chosen: Trial, promised: Promise | None) -> None:
    manifest, pipeline = run.manifest, chosen.pipeline()
    saved = Saved(
        method=chosen.method,
        task=manifest.task,
        answers=manifest.answers,
        model=_portable(manifest.model),
        fitted_on=provider_for(manifest.model).fingerprint() if pipeline.asks else None,
        answered_by=sorted(engine.screen.answered_by) if pipeline.asks and engine.screen else [],
        pipeline=pipeline,
        grouped=manifest.grouped,
        cuts=True,
        promise=promised,
    )
    classifier_file.save(saved, run.path)


def _portable(model: ModelOptions) -> ModelOptions:
    kept = ModelOptions(model=model.model, model_id=model.model_id, extra_body=model.extra_body, price=model.price)
    return replace(kept, base_url=model.base_url, rpm=model.rpm, tpm=model.tpm, dtype=model.dtype).storable()
