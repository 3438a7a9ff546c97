"""Two evaluations on the same test texts, as with another model, wording or corrected labels: is one better?"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from uncttp.evaluation.findings import corrected
from uncttp.evaluation.marks import Marks, indices
from uncttp.evaluation.results import MethodResult
from uncttp.evaluation.statistics import compare
from uncttp.reports.verdict import in_words, p_value
from uncttp.tables import Table

if TYPE_CHECKING:
    from uncttp.runs.result_files import ResultFile
    from uncttp.runs.run import Run


def paired_tables(runs: Sequence["Run"]) -> Iterator[Table]:
    """Each evaluation against the first one that has its test texts, in any order."""
    firsts: dict[tuple[str, ...], ResultFile] = {}
    files = [file for run in runs for file in run.result_files]
    for number, file in enumerate(files if len(files) > 1 else (), 1):
        texts = tuple(sorted(text.text for text in file.test_texts))
        if texts and (first := firsts.setdefault(texts, file)) is not file:
            yield _table(f"paired-{number}", first, file)


def _table(name: str, first: "ResultFile", second: "ResultFile") -> Table:
    # Labels that were renamed cannot be set against each other, and each run is then scored on its own.
    same_labels = {*first.run.prompter.labels} == {*second.run.prompter.labels}
    texts = [sorted(file.test_texts, key=lambda text: text.text) for file in (first, second)]
    changed = sum(a.label != b.label for a, b in zip(*texts, strict=True)) if same_labels else 0

    def aligned(file: "ResultFile", result: MethodResult, gold: int) -> Marks | None:
        order = sorted(range(len(file.test_texts)), key=lambda index: file.test_texts[index].text)
        marks = file.findings.marks_of(result)
        return marks and Marks(marks.predicted[:, order], indices(texts[gold], file.run.prompter.labels), marks.seeds)

    earlier, rows, differences = {result.key: result for result in first.results.methods}, {}, {}
    for result in filter(lambda one: one.key in earlier, second.results.methods):
        a, b, fixed = aligned(first, earlier[result.key], same_labels), aligned(second, result, 1), not result.shots
        if a and b and (found := compare(b.correct, a.correct, a_is_fixed=fixed, b_is_fixed=fixed)):
            rows[result.key], differences[result.key] = [f"{100 * np.mean(m.accuracy):.1f}" for m in (a, b)], found
    caption = (
        f"Percent right on the same {len(texts[0]):,} test texts. Intervals are 95%, and count the chance in both "
        "the texts and the example sets. Each p has Holm's correction over this table."
    )
    if changed:
        caption += f" {changed:,} test label(s) differ, and both runs are scored on those of the second."
    if not rows:
        caption += " No method has its answers stored in both. Resuming an older run stores them, from the cache."
    return Table(
        f"From {first.title} to {second.title}",
        ["method", "shots", first.title, second.title, "the second, in points", "p"],
        [[*key, *rows[key], in_words(found), p_value(found)] for key, found in corrected(differences).items()],
        caption,
        name,
    )
