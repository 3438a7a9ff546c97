"""The example file: the best validated set, ready to paste."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct, UnsetType

from uncttp.data.task import Instance, Task, check
from uncttp.engine.request import Message
from uncttp.errors import InputError
from uncttp.evaluation.results import Difference
from uncttp.files import read_json, write_json
from uncttp.messages import command
from uncttp.outputs import check_output, output
from uncttp.probing.options import AnswerOptions
from uncttp.selectors.pool import Candidate

if TYPE_CHECKING:
    from uncttp.runs.run import Run

FORMAT = 1
EXAMPLES = "examples.json"  # in a run's folder


class SetScores(Struct, frozen=True):
    """Of this one set. Validation chose it, so only the test score is a fair one."""

    validation_accuracy: float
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
    examples: list[Candidate]
    messages: tuple[Message, ...]  # put the new text in place of {text}, or of each field's name in braces
    task: Task
    answers: AnswerOptions
    extra_body: str | UnsetType = UNSET  # that the model was evaluated with


def select(run: "Run", out: Path, method: str | None, shots: tuple[int, ...]) -> ExampleFile:
    manifest, results = run.manifest, run.results
    if results is None:
        raise InputError(
            f"{run.path} has no results. First: {command('evaluate', run.path, validation='FILE', test='FILE')}"
        )
    if (best := results.best_set(method, shots)) is None:
        have = ", ".join(
            f"{r.method} ({r.shots}-shot)" for r in results.methods if results.best_set(r.method, (r.shots,))
        )
        raise InputError(f"No such example set was validated. This run has: {have or 'none'}.")
    if out != run.path / EXAMPLES:
        check_output(out, "an example file", rb'(?s)(?=.*"messages":).*"scores":')
    slot = Instance(0, "{text}", fields={name: f"{{{name}}}" for name in manifest.task.fields} or None)
    chosen = ExampleFile(
        model=manifest.model.model,
        method=best.tested.method,
        category=best.validated.category,
        shots=best.tested.shots,
        scores=SetScores(*best.on_validation, *best.on_test, best.tested.vs_random),
        examples=best.examples,
        messages=run.prompter.plain(slot, run.prompter.examples(one.instance for one in best.examples)).messages,
        task=manifest.task,
        answers=manifest.answers,
        extra_body=manifest.model.extra_body or UNSET,
    )
    with output(out) as scratch:
        write_json(scratch, chosen)
    return chosen


def load(path: Path) -> ExampleFile:
    chosen = read_json(path / EXAMPLES if path.is_dir() else path, ExampleFile, newest=FORMAT)
    check(chosen.task)
    return chosen
