"""The model card of an exported folder. It holds no training text, and no path."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from uncttp.classify.classifier_file import Saved
from uncttp.messages import visible
from uncttp.reports.fit import promise as promises
from uncttp.reports.fit.verdict import spelt_out, with_interval
from uncttp.stats.results import MAJORITY, Results
from uncttp.store import migrate
from uncttp.store.folder import Folder
from uncttp.store.label_summary import LabelSummary
from uncttp.store.manifest import FIT, Manifest
from uncttp.store.results import ResultFile

_WEAKEST = 5  # labels
_USE = """```sh
uncttp serve FOLDER
uncttp predict FOLDER new.csv
uncttp score FOLDER labelled.csv
```"""


def title(name: str) -> str:
    return f"# Text classifier {name}"


def text(saved: Saved, name: str, source: Path, needs: Sequence[str]) -> str:
    """`source` is the folder that it came from, which may hold its results."""
    manifest = Manifest.read(source)
    sections = {
        title(name): list(_about(saved)),
        "## Data and scores": list(_scores(Folder(source, manifest))) if manifest else [],
        "## Promise": list(_promise(saved)),
        "## Limits": ["\n".join(f"- {limit}" for limit in _limits(saved))],
        "## Labels": [", ".join(map(_escaped, saved.task.labels))],
        "## Use": [*(map(_escaped, needs) if needs else ["It needs no network, no cache and no torch."]), _USE],
    }
    unknown = ["They are not known, as it was exported without the results of a fit."]
    return "\n\n".join(part for head, parts in sections.items() for part in (head, *(parts or unknown))) + "\n"


def _about(saved: Saved) -> Iterator[str]:
    task, pipeline = saved.task, saved.pipeline
    count = "any number" if task.separator else "one"
    yield f"It gives a text {count} of {len(task.labels):,} labels, by uncttp's method {_escaped(saved.method)}."
    if task.fields:
        yield f"Each text has these parts: {', '.join(map(_escaped, task.fields))}."
    if models := [_escaped(_shown(one)) for one in dict.fromkeys(pipeline.embedding_models)]:
        yield f"It embeds texts with {' and '.join(models)}. The copy in this folder keeps its makers' licence."
    if pipeline.asks:
        which = "the texts that it is unsure of" if pipeline.gate else "every text"
        yield f"It asks the language model {_escaped(_shown(saved.model.name))} about {which}."


def _scores(run: Folder) -> Iterator[str]:
    if isinstance(summary := run.summary, LabelSummary):
        yield (
            f"It learnt from a language model's answers about {summary.asked:,} texts, of the {summary.instances:,} "
            "rows in a file. It has no score of its own, as the model kept the texts that it doubted. "
            "`uncttp score` gives one."
        )
    elif run.manifest.kind == FIT and (file := ResultFile(run, run.path / "results.json")).path.exists():
        yield from _of_a_fit(file.results, run.manifest)


def _of_a_fit(results: Results, manifest: Manifest) -> Iterator[str]:
    chosen, commonest = results.winner, results.result(MAJORITY)
    how = "each by a fit to the other folds" if results.folds else "which played no part in choosing it"
    learnt = results.learnt or manifest.data["train"].rows
    yield f"It learnt from {learnt:,} rows, and was scored on {chosen.texts:,} texts, {how}."
    yardstick = f" Always giving the commonest label scores {with_interval(commonest.score)}." if commonest else ""
    metric = _escaped(spelt_out(results.metric or "accuracy"))
    yield f"Its {metric}, in percent with a 95% interval, is {with_interval(chosen.score)}.{yardstick}"
    tested = sorted(((one.recall, label, one.texts) for label, one in chosen.per_label.items() if one.texts))
    if weak := [f"{_escaped(label)} ({recall:.0%} of {texts:,})" for recall, label, texts in tested if recall < 1]:
        yield f"These labels were found least often among their test texts: {', '.join(weak[:_WEAKEST])}."


def _promise(saved: Saved) -> Iterator[str]:
    if not saved.promise:
        yield "It makes no promise about its errors. A fit with a limit on its errors certifies one."
    elif not saved.grouped:
        yield migrate.UNGROUPED
    elif saved.promise.threshold is None:
        yield f"{promises.headline(saved.promise)} So every text is marked for review."
    else:
        yield " ".join([promises.headline(saved.promise), *promises.conclusions(saved.promise)])
        yield " ".join(promises.evidence(saved.promise))


def _limits(saved: Saved) -> Iterator[str]:
    pipeline = saved.pipeline
    yield "Its scores hold only for texts like those that it was tested on. `uncttp score` checks them on newer ones."
    if pipeline.first_stage.novelty:
        yield "Most texts that are unlike the training texts are marked for review, but some pass with a wrong label."
    else:
        yield "It has no novelty, so it cannot tell that a text is unlike the training texts."
    if saved.promise:
        yield "A promise is about all its answers together, and not about each label."
    if pipeline.asks:
        yield "Its answers change if the language model does."
    if pipeline.prompt and (examples := len(pipeline.prompt.examples)):
        yield f"classifier.json holds {examples:,} of the training texts in full, as examples for the language model."


def _shown(model: str) -> str:
    return PurePath(model).name if PurePath(model).is_absolute() else model


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~]", r"\\\g<0>", visible(text))
