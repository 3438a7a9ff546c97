"""The example file: the best validated set, ready to paste."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from uncttp.classifiers.methods import LEARNT, has_embeddings
from uncttp.data.sampling import in_sample_order
from uncttp.data.task import Instance, Task, check
from uncttp.engine.request import Message
from uncttp.errors import InputError
from uncttp.evaluation.results import RETRIEVING, ZERO_SHOT, Difference, MethodResult, Results
from uncttp.files import read_json, write_json
from uncttp.messages import command
from uncttp.outputs import check_output, output
from uncttp.probing.options import AnswerOptions
from uncttp.probing.protocols import protocol_for
from uncttp.probing.unlabelled import TO_LABEL
from uncttp.runs.manifest import Manifest
from uncttp.selectors.method import chance_for
from uncttp.selectors.pool import Candidate, Pool
from uncttp.selectors.retrieval import Retrieval

if TYPE_CHECKING:
    from uncttp.runs.run import Run

log = logging.getLogger(__name__)

FORMAT = 2
EXAMPLES = "examples.json"  # in a run's folder


class SetScores(Struct, frozen=True):
    """Of this one set. Validation chose it, so only the test score is a fair one."""

    validation_accuracy: float | None  # None where each text has examples of its own
    validation_texts: int
    test_accuracy: float
    test_texts: int
    method_vs_random: Difference | None


class ExampleFile(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    model: str
    method: str
    category: str | None
    shots: int
    scores: SetScores
    messages: tuple[Message, ...]  # put the new text in place of {text}, or of each field's name in braces
    examples: list[Candidate]
    retrieval: Retrieval | None = None  # how each text's own are chosen from those; there are then no messages
    task: Task
    answers: AnswerOptions
    extra_body: str | None = None  # that the model was evaluated with


def select(run: "Run", out: Path, method: str | None, shots: tuple[int, ...]) -> ExampleFile:
    manifest, results = run.manifest, run.results
    if manifest.fit:
        raise InputError(f"{run.path} is a fit, and has chosen already. Give the folder itself to predict.")
    if results is None:
        raise InputError(
            f"{run.path} has no results. First: {command('evaluate', run.path, validation='FILE', test='FILE')}"
        )
    chosen = _retrieving(run, results, method, shots) if method in RETRIEVING else _fixed(run, results, method, shots)
    if chosen is None:
        have = ", ".join(
            f"{r.method} ({r.shots}-shot)"
            for r in results.methods
            if r.method in RETRIEVING or results.best_set(r.method, (r.shots,))
        )
        learnt = " To save a method that learns, use fit." if method in LEARNT and method not in RETRIEVING else ""
        raise InputError(f"No such example set was validated. This run has: {have or 'none'}.{learnt}")
    if out != run.path / EXAMPLES:
        check_output(out, "an example file", rb'(?s)(?=.*"messages":).*"scores":')
    with output(out) as scratch:
        write_json(scratch, chosen)
    return chosen


def _fixed(run: "Run", results: Results, method: str | None, shots: tuple[int, ...]) -> ExampleFile | None:
    if (best := results.best_set(method, shots)) is None:
        return None
    if best.tested.method != ZERO_SHOT and results.zero_shot_does_as_well(best):
        log.warning("This set is written as you asked, but on validation it did no better than zero-shot.")
    scores = SetScores(*best.on_validation, *best.on_test, best.tested.vs_random)
    return replace(_file(run, best.tested, scores, best.examples), category=best.validated.category)


def _retrieving(run: "Run", results: Results, method: str | None, shots: tuple[int, ...]) -> ExampleFile | None:
    """Validation has no score for these, so of several numbers of shots it is the fewest."""
    found = [r for r in results.methods if r.method == method and (not shots or r.shots in shots or not r.shots)]
    if not (result := min(found, key=lambda one: one.shots, default=None)) or not (asked := result.conditions):
        return None
    seed, number, labels = run.manifest.probing.seed, result.seeds[0], run.manifest.task.labels
    if result.method == "nearest":
        from uncttp.classifiers.study import candidates_of

        pool = candidates_of(in_sample_order(run.instances("train"), seed))
        retrieval = Retrieval("nearest", asked.neighbours or 1, asked.embedding_model if has_embeddings() else None)
    else:
        pool, salt = Pool.of(run.rows(), labels).all(), chance_for(result.method, result.shots, seed, number).random()
        retrieval = Retrieval("bm25" if method == "bm25" else "similarity", result.shots, asked.embedding_model, salt)
    retrieval = replace(retrieval, prefix=asked.embedding_prefix)
    file = _file(run, result, SetScores(None, 0, *result.by_seed[number], result.vs_random), [])
    return replace(file, messages=(), examples=pool, retrieval=retrieval)


def _file(run: "Run", result: MethodResult, scores: SetScores, shown: list[Candidate]) -> ExampleFile:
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


def load(path: Path) -> ExampleFile:
    from uncttp.classifiers.prompt import Prompt  # numpy is slow to import, and a probe needs none
    from uncttp.classifiers.soundness import Unsound, check_prompt

    if not (file := path / EXAMPLES if path.is_dir() else path).exists():
        raise InputError(_nothing_to_label_with(path))
    chosen = read_json(file, ExampleFile, newest=FORMAT)
    check(chosen.task)
    try:
        check_prompt(Prompt(chosen.examples, chosen.retrieval or None), chosen.task)
    except Unsound as error:
        raise InputError(f"{path} has been edited, or is damaged: {error}.") from error
    return chosen


def _nothing_to_label_with(path: Path) -> str:
    """What `path` is instead, and the step from there to something that can label texts."""
    wanted = "Give the folder of a fit, or a file that select wrote."
    if not path.exists():
        return f"{path} does not exist. {wanted}"
    lacks = f"{path} has no classifier and no example file."
    if not (manifest := Manifest.read(path)):
        inside = sorted(str(found.parent) for found in (*path.glob("*/run.json"), *path.glob("*/*/run.json")))
        return f"{lacks} Name one of the runs inside it: {', '.join(inside[:5])}" if inside else f"{lacks} {wanted}"
    if not protocol_for(manifest.probing).labelled:
        listed = path / TO_LABEL
        fit = command("fit", listed, test="FILE", out="DIR", skip_invalid=True)
        return (
            f"{lacks} It is a probe of texts without labels. Fill in the label column of {listed} from the top, "
            f"label some texts drawn at random for a test file, and then run: {fit}"
        )
    if (path / "results.json").exists():
        return f"{lacks} Write its best examples first: {command('select', path)}"
    evaluate = command("evaluate", path, validation="FILE", test="FILE")
    return f"{lacks} It has only been probed. Fit a classifier to its data, or run {evaluate} and then select."
