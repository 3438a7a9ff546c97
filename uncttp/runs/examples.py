"""The example file: the best validated set, ready to paste."""

from pathlib import Path

from msgspec import Struct

from uncttp.data.task import Instance, Task, check
from uncttp.engine.request import Message
from uncttp.errors import InputError
from uncttp.evaluation.results import Difference, MethodResult, Results, ValidationResult
from uncttp.files import read_json
from uncttp.probing.options import AnswerOptions
from uncttp.probing.prompts import Prompts
from uncttp.runs.folder import RunFolder
from uncttp.selectors.pool import Candidate

FORMAT = 1


class Scores(Struct, frozen=True):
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
    scores: Scores
    examples: list[Candidate]
    messages: tuple[Message, ...]  # put the new text in place of {text}, or of each field's name in braces
    task: Task
    answers: AnswerOptions


def best_set(
    results: Results, method: str | None = None, shots: int | None = None
) -> tuple[MethodResult, ValidationResult, int] | None:
    """The set that scored highest on validation, among those that went on to the test, and its seed."""
    validated = {(score.group, score.shots): score for score in results.validation}
    sets = [
        (result, validated[result.group, result.shots], seed)
        for result in results.methods
        if (result.group, result.shots) in validated
        and method in (None, result.method)
        and shots in (None, result.shots)
        for seed in range(results.seeds)
    ]
    return max(sets, key=lambda found: _merit(*found), default=None)


def _merit(result: MethodResult, validation: ValidationResult, seed: int) -> tuple[float, int, bool]:
    """Accuracy less a standard error, as a race leaves some sets with a lucky score on few texts.

    Ties go to fewer shots, which are cheaper, and then to the paper's method.
    """
    return validation.accuracy[seed] - 0.5 / validation.texts**0.5, -result.shots, result.method == "ttp-uncertain"


def select(folder: RunFolder, method: str | None = None, shots: int | None = None) -> ExampleFile:
    manifest, results = folder.manifest(), folder.results()
    if results is None:
        raise InputError(
            f"{folder.path} has no results. First run: uncttp evaluate {folder.path} --validation F --test F"
        )
    if (best := best_set(results, method, shots)) is None:
        validated = {score.group for score in results.validation}
        have = ", ".join(f"{r.method} ({r.shots}-shot)" for r in results.methods if r.group in validated)
        raise InputError(f"No such example set was validated. This run has: {have or 'none'}.")
    result, validation, seed = best
    prompts, fields = Prompts(manifest.task), manifest.task.fields
    slot = Instance(0, "{text}", fields={name: f"{{{name}}}" for name in fields} or None)
    examples = result.examples[seed]
    return ExampleFile(
        model=manifest.model.model,
        method=result.method,
        category=validation.category,
        shots=result.shots,
        scores=Scores(
            validation.accuracy[seed],
            validation.answered[seed],
            result.accuracy[seed],
            result.answered[seed],
            result.vs_random,
        ),
        examples=examples,
        messages=prompts.plain(prompts.input(slot), prompts.examples(e.instance for e in examples)),
        task=manifest.task,
        answers=manifest.answers,
    )


def load(path: Path) -> ExampleFile:
    chosen = read_json(path / "examples.json" if path.is_dir() else path, ExampleFile, newest=FORMAT)
    check(chosen.task)
    return chosen
