"""Two evaluations on the same test texts, as with another model, wording or corrected labels: is one better?"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from uncttp.reports.verdict import in_words, p_value, percent
from uncttp.stats.marks import Marks, indices
from uncttp.stats.results import Difference, MethodResult
from uncttp.stats.significance import compare, corrected
from uncttp.store.manifest import FIT
from uncttp.store.results import ResultFile
from uncttp.store.run import Run
from uncttp.tables import Table

Places = dict[tuple[str, int], int]  # of each test text, and of each repeat of it


def paired_tables(runs: Sequence[Run]) -> Iterator[Table]:
    """Each evaluation against the first one that has most of its test texts, in any order.

    A fit is set against an evaluation here, and against another fit in `paired_fits`.
    """
    files = [file for run in runs for file in run.result_files]
    places = list(map(places_of, files)) if len(files) > 1 else []
    for second, theirs in enumerate(places):
        for first, ours in enumerate(places[:second]):
            if files[first].run.manifest.kind == files[second].run.manifest.kind == FIT:
                continue
            if any(files[at].run.manifest.task.separator for at in (first, second)):
                continue
            if 2 * len(shared := sorted(ours.keys() & theirs.keys())) > min(len(ours), len(theirs)):
                columns = [[some[text] for text in shared] for some in (ours, theirs)]
                yield _table(f"paired-{second + 1}", files[first], files[second], columns)
                break


def places_of(file: ResultFile) -> Places:
    seen, places = Counter[str](), {}
    for place, one in enumerate(file.test_texts):
        seen[one.text] += 1
        places[one.text, seen[one.text]] = place
    return places


def _table(name: str, first: ResultFile, second: ResultFile, columns: Sequence[list[int]]) -> Table:
    # Labels that were renamed cannot be set against each other, and each run is then scored on its own.
    same_labels = {*first.run.prompter.labels} == {*second.run.prompter.labels}
    texts = [[file.test_texts[place] for place in some] for file, some in zip((first, second), columns, strict=True)]
    changed = sum(a.label != b.label for a, b in zip(*texts, strict=True)) if same_labels else 0

    def aligned(file: ResultFile, result: MethodResult, side: int) -> Marks | None:
        marks, gold = file.findings.marks_of(result), indices(texts[same_labels or side], file.run.prompter.labels)
        return marks and Marks(marks.predicted[:, columns[side]], gold, marks.seeds)

    earlier, rows, differences = {result.key: result for result in first.results.methods}, {}, {}
    both = [(earlier[result.key], result) for result in second.results.methods if result.key in earlier]
    for old, new in both:
        a, b = aligned(first, old, 0), aligned(second, new, 1)
        if a and b and (found := _difference(old, new, a, b)):
            rows[new.key], differences[new.key] = [percent(float(np.mean(m.accuracy))) for m in (a, b)], found
    caption = (
        f"Scores are the percent right on the {len(texts[0]):,} test texts that both have. Intervals are 95%, and "
        "count the chance in both the texts and the example sets. Each p has Holm's correction over this table."
    )
    if changed:
        caption += f" {changed:,} test label(s) differ, and both runs are scored on those of the second."
    if not both:
        caption = "The two have no method in common at the same shots."
    elif not rows:
        caption = "The answers of one of the two are not stored. Evaluate it again, which takes them from the cache."
    return Table(
        f"From {first.title} to {second.title}",
        ["method", "shots", first.title, second.title, "the second, in points", "p"],
        [[*key, *rows[key], in_words(found), p_value(found)] for key, found in corrected(differences).items()],
        caption,
        name,
    )


def _difference(old: MethodResult, new: MethodResult, a: Marks, b: Marks) -> Difference | None:
    """Where both were shown the same example sets, the sets are paired too, and their luck cancels out."""
    shown = [(one.seeds, [[example.text for example in some] for some in one.examples]) for one in (old, new)]
    if shown[0] == shown[1]:
        gains = b.correct - a.correct
        return compare(gains, np.zeros_like(gains), a_is_fixed=not new.shots, b_is_fixed=True)
    return compare(b.correct, a.correct, a_is_fixed=not new.shots, b_is_fixed=not new.shots)
