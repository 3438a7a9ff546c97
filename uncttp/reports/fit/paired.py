"""Two fits on the test texts that they share, as with another model or more labels: is one better?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uncttp.data.overlap import text_key
from uncttp.data.task import Instance
from uncttp.messages import option
from uncttp.reports.fit.verdict import spelt_out
from uncttp.reports.paired import places_of
from uncttp.reports.verdict import in_words, p_value, percent
from uncttp.stats.clusters import groups_of
from uncttp.stats.codebook import Codebook
from uncttp.stats.marks import FAILED
from uncttp.stats.metrics import Codes, Metric
from uncttp.stats.results import MAJORITY, MethodResult
from uncttp.stats.significance import corrected
from uncttp.store.results import ResultFile
from uncttp.store.run import Run
from uncttp.tables import Table

_ENOUGH = 30  # shared texts; fewer may be stock phrases that unrelated data sets have in common


def paired_fit_tables(fits: Sequence[Run]) -> Iterator[Table]:
    """Each fit against the first one that shares its test texts. A table with no rows says why it has none."""
    files = [run.result_files[0] for run in fits if run.results]
    places = list(map(places_of, files)) if len(files) > 1 else []
    for second, theirs in list(enumerate(places))[1:]:
        name = f"paired-fits-{second + 1}"
        for first, ours in enumerate(places[:second]):
            shared = [(ours[text], place) for text, place in theirs.items() if text in ours]
            if len(shared) >= _ENOUGH or 2 * len(shared) > min(len(ours), len(theirs)):
                yield _Pair(files[first], files[second], shared).table(name)
                break
        else:
            why = f"It shares too few test texts with them. Give every fit the same {option('test')} file."
            yield Table(f"{files[second].title} is not compared with the fits before it", [], [], why, name)


@dataclass
class _Pair:
    """Everything is in the second fit's labels, which are the corrected ones if any were corrected."""

    first: ResultFile
    second: ResultFile
    shared: Sequence[tuple[int, int]]  # the places of a text in each test set

    def table(self, name: str) -> Table:
        title = f"From {self.first.title} to {self.second.title}"
        for file in (self.first, self.second):
            if not all(map(file.findings.marks_of, file.results.methods)):
                return Table(title, [], [], f"The answers in {file.answers} are missing or damaged.", name)
        if not self._unseen:
            why = f"A fit learnt from every test text that the two share. Give both another {option('test')} file."
            return Table(title, [], [], why, name)
        if self._renaming is None:
            return Table(title, [], [], "They sort the texts into different labels, so are not compared.", name)
        chosen, *others = self._contenders()
        rows = [*self._rows([chosen], " (chosen)"), *self._rows(others)]
        header = ["method", "metric", self.first.title, self.second.title, "the second, in points", "p"]
        return Table(title, header, rows, self._caption(), name)

    @cached_property
    def _unseen(self) -> list[tuple[int, int]]:
        """A text that either fit learnt from would flatter that fit."""
        keys = [text_key(self.second.test_texts[place].text) for _, place in self.shared]
        with_a_test = (file for file in (self.first, self.second) if not file.results.folds)
        training = (row for file in with_a_test for row in file.run.instances("train"))
        learnt = set(keys).intersection(text_key(row.text) for row in training)
        return [places for places, key in zip(self.shared, keys, strict=True) if key not in learnt]

    @cached_property
    def _labels(self) -> list[tuple[str, str]]:
        """Of each text, in each fit."""
        return [(self.first.test_texts[a].label or "", self.second.test_texts[b].label or "") for a, b in self._unseen]

    @cached_property
    def _renaming(self) -> Mapping[str, str] | None:
        """The second fit's name for each label of the first. None if labels were split or merged."""
        ours, theirs = self.first.run.prompter.labels, self.second.run.prompter.labels
        tasks = [file.run.manifest.task for file in (self.first, self.second)]
        if any(task.separator for task in tasks):
            alike = (ours, tasks[0].separator) == (theirs, tasks[1].separator)
            return {name: name for name in self.first.findings.names} if alike else None
        same = {label: label for label in ours if label in theirs}
        pairs = {(a, b) for a, b in self._labels if a not in same or b not in same}
        renamed = dict(pairs)
        one_to_one = len(pairs) == len(renamed) == len(set(renamed.values()))
        return same | renamed if one_to_one and same.keys().isdisjoint([*renamed, *renamed.values()]) else None

    @cached_property
    def _texts(self) -> list[Instance]:
        return [self.second.test_texts[place] for _, place in self._unseen]

    @cached_property
    def _gold(self) -> Codes:
        return self._codebook.of(self._texts)

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self.second.run.manifest.task)

    @cached_property
    def _metrics(self) -> list[Metric]:
        """Each fit's own, as one alone would favour the fit that was tuned for it."""
        own, theirs = (file.results.metric or "accuracy" for file in (self.first, self.second))
        labels = self.second.run.prompter.labels
        if own.startswith("f1:"):
            renamed = (self._renaming or {}).get(own.removeprefix("f1:"))
            own = theirs if renamed is None else f"f1:{renamed}"
        sets = self._codebook if self._codebook.has_sets else None
        return [Metric(name, labels, groups_of(self._texts), sets) for name in dict.fromkeys([own, theirs])]

    def _contenders(self) -> list[tuple[MethodResult, MethodResult]]:
        """The two classifiers that were saved, and then each method that both tested."""
        ours, theirs = self.first.results, self.second.results
        names = [(ours.chosen, theirs.chosen), *((r.method, r.method) for r in theirs.methods if r.method != MAJORITY)]
        found = ((ours.result(a), theirs.result(b)) for a, b in dict.fromkeys(names))
        return [(old, new) for old, new in found if old and new]

    def _rows(self, contenders: Sequence[tuple[MethodResult, MethodResult]], mark: str = "") -> list[list[object]]:
        cells, differences = {}, {}
        for old, new in contenders:
            a, b = self._said(old, 0), self._said(new, 1)
            for metric in self._metrics:
                row = ", then ".join(dict.fromkeys([old.method, new.method])) + mark, spelt_out(metric.name)
                cells[row] = [percent(metric.of(self._gold, predicted)) for predicted in (a, b)]
                differences[row] = metric.compare(self._gold, b, a)
        return [[*row, *cells[row], in_words(found), p_value(found)] for row, found in corrected(differences).items()]

    def _said(self, result: MethodResult, side: int) -> Codes:
        file = (self.first, self.second)[side]
        names = [(self._renaming or {}).get(name) if file is self.first else name for name in file.findings.names]
        codes = np.array([FAILED if name is None else self._codebook.code(name) for name in names])
        predicted = file.findings.marks[result.key].predicted[0, [places[side] for places in self._unseen]]
        return np.where(predicted >= 0, codes[predicted.clip(0)], FAILED)

    def _caption(self) -> str:
        caption = (
            f"Scores are in percent, on the {len(self._unseen):,} test texts that both have. A text with no label "
            "counts as wrong. Intervals are 95%. Each p has Holm's correction, among the chosen methods and "
            "among the others."
        )
        if learnt := len(self.shared) - len(self._unseen):
            caption += f" {learnt:,} more text(s) are left out, because a fit learnt from them."
        if len(self._metrics) > 1:
            caption += " The two were chosen by different metrics, so both are given."
        if changed := sum((self._renaming or {}).get(a) != b for a, b in self._labels):
            caption += f" {changed:,} test label(s) differ, and both fits are scored on those of the second."
        return caption
