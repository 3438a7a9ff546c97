"""The example file: the best validated set, ready to paste."""

from pathlib import Path

from msgspec import Struct

from uncttp.classify.checks import Unsound
from uncttp.classify.prompt import Prompt
from uncttp.classify.retrieval import Retrieval
from uncttp.data.task import Task, check
from uncttp.engine.request import Message
from uncttp.errors import InputError
from uncttp.files import read_json
from uncttp.messages import command
from uncttp.probing.candidate import Candidate
from uncttp.probing.options import AnswerOptions
from uncttp.probing.protocols import protocol_for
from uncttp.probing.unlabelled import TO_LABEL
from uncttp.stats.results import Difference
from uncttp.store.folder import EXAMPLES
from uncttp.store.manifest import Manifest

FORMAT = 2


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


def load(path: Path) -> ExampleFile:
    if not (file := path / EXAMPLES if path.is_dir() else path).exists():
        raise InputError(_nothing_to_label_with(path))
    chosen = read_json(file, ExampleFile, newest=FORMAT)
    check(chosen.task)
    try:
        Prompt(chosen.examples, chosen.retrieval).check(chosen.task)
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
