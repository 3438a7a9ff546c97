"""Choosing the example set to write, from the results of an evaluated run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from uncttp.classify.embedding.models import ENGLISH
from uncttp.data.task import Instance
from uncttp.errors import InputError
from uncttp.files import write_json
from uncttp.messages import command
from uncttp.methods import method_named
from uncttp.outputs import check_output, output
from uncttp.probing.candidate import Candidate
from uncttp.selectors.method import Contender
from uncttp.selectors.options import EvaluationOptions
from uncttp.stats.results import ZERO_SHOT, MethodResult, Results
from uncttp.steps.materials import materials, with_probes
from uncttp.store.example_file import ExampleFile, SetScores
from uncttp.store.folder import EXAMPLES
from uncttp.store.manifest import FIT, PROBE
from uncttp.store.run import Run

log = logging.getLogger(__name__)


def select(run: Run, out: Path, method: str | None, shots: tuple[int, ...]) -> ExampleFile:
    manifest, results = run.manifest, run.results
    if manifest.kind != PROBE:
        advice = " It has chosen already, so give the folder itself to predict." if manifest.kind == FIT else ""
        raise InputError(f"{run.path} is a {manifest.kind}, and has no example sets.{advice}")
    if results is None:
        raise InputError(
            f"{run.path} has no results. First: {command('evaluate', run.path, validation='FILE', test='FILE')}"
        )
    chosen = _retrieving(run, results, method, shots) or _fixed(run, results, method, shots)
    if chosen is None:
        usable = [one for one in results.methods if one.retrieves or results.best_set(one.method, (one.shots,))]
        have, named = ", ".join(f"{one.method} ({one.shots}-shot)" for one in usable), method_named(method)
        learnt = " To save a method that learns, use fit." if named and not named.contenders else ""
        raise InputError(f"No such example set was validated. This run has: {have or 'none'}.{learnt}")
    if out != run.path / EXAMPLES:
        check_output(out, "an example file", rb'(?s)(?=.*"messages":).*"scores":')
    with output(out) as scratch:
        write_json(scratch, chosen)
    return chosen


def _fixed(run: Run, results: Results, method: str | None, shots: tuple[int, ...]) -> ExampleFile | None:
    if (best := results.best_set(method, shots)) is None:
        return None
    if best.tested.method != ZERO_SHOT and results.zero_shot_does_as_well(best):
        log.warning("This set is written as you asked, but on validation it did no better than zero-shot.")
    scores = SetScores(*best.on_validation, *best.on_test, best.tested.vs_random)
    return replace(_file(run, best.tested, scores, best.examples), category=best.validated.category)


def _retrieving(run: Run, results: Results, method: str | None, shots: tuple[int, ...]) -> ExampleFile | None:
    """Validation has no score for these, so of several numbers of shots it is the fewest."""
    found = [r for r in results.methods if r.method == method and r.retrieves and r.shots in (0, *(shots or [r.shots]))]
    result, named = min(found, key=lambda one: one.shots, default=None), method_named(method)
    if not (result and result.conditions and named and named.contenders):
        return None
    asked, number, options = result.conditions, result.seeds[0], EvaluationOptions()
    model, neighbours = asked.embedding_model or ENGLISH, asked.neighbours or options.neighbours
    given = with_probes(materials(run, EvaluationOptions(embedding_model=model, neighbours=neighbours)), run)
    (contender,) = cast(Sequence[Contender], named.contenders(given))
    prompt = contender.sets(given.pool, result.shots, given.probing.seed, number + 1)[number].prompt
    assert prompt and prompt.retrieval
    retrieval = replace(prompt.retrieval, prefix=asked.embedding_prefix)
    file = _file(run, result, SetScores(None, 0, *result.by_seed[number], result.vs_random), [])
    return replace(file, messages=(), examples=list(prompt.examples), retrieval=retrieval)


def _file(run: Run, result: MethodResult, scores: SetScores, shown: list[Candidate]) -> ExampleFile:
    manifest = run.manifest
    slot = Instance(0, "{text}", fields={name: f"{{{name}}}" for name in manifest.task.fields} or None)
    return ExampleFile(
        model=manifest.model.model,
        method=result.method,
        category=None,
        shots=result.shots,
        scores=scores,
        messages=run.prompter.plain(slot, run.prompter.examples(one.instance for one in shown)).messages,
        examples=shown,
        task=manifest.task,
        answers=manifest.answers,
        extra_body=manifest.model.storable().extra_body,
    )
