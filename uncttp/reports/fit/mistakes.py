"""From a weak label to the texts that it got wrong: each label's scores, the confusions, and the mistakes."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from uncttp.data.label_sets import members
from uncttp.data.task import Task
from uncttp.errors import InputError
from uncttp.reports.listing import Cell, Filter, Listing, excerpt, short
from uncttp.reports.verdict import percent
from uncttp.stats.results import LabelScore, Results
from uncttp.store.results import ResultFile
from uncttp.tables import NO_VALUE, Table

if TYPE_CHECKING:  # numpy is slow to import, and a probe needs none
    from uncttp.stats.marks import Answer

MAX_ROWS = 2000  # of mistakes, on a page
_MOST_CONFUSIONS = 200
_NONE = "(no label)"


def f1(score: LabelScore) -> float:
    return 2 * score.precision * score.recall / (score.precision + score.recall) if score.recall else 0.0


def weakest_first(results: Results) -> dict[str, LabelScore]:
    """Labels with no test text come last. Of two that are as weak, the one with more texts matters more."""
    scores = results.winner.per_label.items()
    return dict(sorted(scores, key=lambda entry: (not entry[1].texts, f1(entry[1]), -entry[1].texts)))


class Mistakes:
    """Of the chosen method. A label is missed if a text has it and is not given it, and wrongly given in reverse."""

    def __init__(self, file: ResultFile, prefix: str) -> None:
        self._file, self._task, self._chosen = file, file.run.manifest.task, file.results.winner
        self._scores, self._prefix = weakest_first(file.results), prefix
        self._places = {label: place for place, label in enumerate(self._scores)}
        self._missed, self._given = Counter[str](), Counter[str]()
        for one in self._chosen.confusions:
            missed, given = _differences(one.label, one.answer, self._task)
            self._missed.update(dict.fromkeys(missed, one.count))
            self._given.update(dict.fromkeys(given, one.count))

    def link(self, shown: str, missed: Sequence[str] = (), given: Sequence[str] = ()) -> Cell:
        return Cell(shown, link=f"{self._prefix}-mistakes-list", tags=self._tags(missed, given))

    def of_label(self, shown: str, label: str) -> str:
        """A link to the texts that it missed, or to those that it was wrongly given if they are more."""
        if self._given[label] > self._missed[label]:
            return self.link(shown, given=[label])
        return self.link(shown, missed=[label]) if self._missed[label] else shown

    def per_label(self) -> Table:
        rows = []
        for label, score in self._scores.items():
            missed, given = self._missed[label], self._given[label]
            rows.append(
                [
                    self.of_label(label, label),
                    percent(f1(score)) if score.texts else NO_VALUE,
                    percent(score.precision) if score.recall or given else NO_VALUE,
                    percent(score.recall) if score.texts else NO_VALUE,
                    f"{score.texts:,}",
                    self.link(f"{missed:,}", missed=[label]) if missed else "0",
                    self.link(f"{given:,}", given=[label]) if given else "0",
                ]
            )
        header = ["label", "F1", "precision", "recall", "test texts", "missed", "wrongly given"]
        caption = (
            "Scores are in percent, and the weakest label comes first. A label that was never given has no precision, "
            "and one with no test text has no recall."
        )
        return Table(f"Each label, with {self._chosen.method}", header, rows, caption, f"{self._prefix}-labels")

    def confusions(self) -> Table:
        found, rows = self._chosen.confusions, []
        for one in found[:_MOST_CONFUSIONS]:
            count = f"{one.count:,}"
            if not self._task.separator:  # the filters go by single labels, and cannot pick out two whole sets
                count = self.link(count, [one.label], [one.answer or _NONE])
            rows.append([one.label or _NONE, one.answer or _NONE, count])
        caption = "The commonest mistakes on the test texts come first."
        if len(found) > len(rows):
            caption += f" These are {len(rows)} of {len(found):,} kinds. All are in results.json."
        title, name = f"Confusions of {self._chosen.method}", f"{self._prefix}-confusions"
        return Table(title, ["label", "taken for", "texts"], rows, caption, name)

    def texts(self, most: int) -> Listing:
        title, name = f"The texts that {self._chosen.method} got wrong", f"{self._prefix}-mistakes"
        if not self._chosen.confusions and not self._chosen.rejected:
            return Listing(title, [], [], "It got every test text right.", name)
        try:
            texts = {one.id: one.text for one in self._file.test_texts}
            own = (one for one in self._file.read_answers() if one.method == self._chosen.method)
            wrong = [one for one in own if one.answer != one.label and one.id in texts]
        except InputError:  # the rest of the page needs neither file
            wrong = []
        if not wrong:
            why = f"The test texts or their answers in {self._file.run.path} are missing or damaged."
            return Listing(title, [], [], why, name)
        wrong.sort(key=lambda one: -(one.confidence or 0))
        kept = [wrong[at] for at in sorted(at for *_, at in heapq.nsmallest(most, self._turns(wrong)))]
        trusted = any(one.confidence is not None for one in kept)  # earlier releases stored no confidence
        rows = [
            [excerpt(texts[one.id]), one.label or _NONE, one.answer or _NONE, *self._trust(one)[: 2 * trusted], one.id]
            for one in kept
        ]
        header = ["text", "label", "taken for", *["confidence", "to review"] * trusted, "id"]
        caption = "The most confident mistakes come first. Some of those may be wrong labels. " * trusted
        caption += "An id is the text's row in its file, from 0."
        caption += " Cross-validation does not tell which texts are unfamiliar." * bool(self._file.results.folds)
        if len(kept) < len(wrong):
            caption += f" These are {len(kept):,} of {len(wrong):,}, shared among the labels. All are in answers.jsonl."
        sides = [self._sides(one) for one in kept]
        tags = [self._tags(*both) for both in sides]
        return Listing(title, header, rows, caption, name, filters=self._filters(), tags=tags)

    def _sides(self, one: "Answer") -> tuple[list[str], list[str]]:
        missed, given = _differences(one.label or "", one.answer, self._task)
        return missed, given if one.answer else [_NONE]

    def _turns(self, wrong: Sequence["Answer"]) -> Iterator[tuple[int, int, int]]:
        """The labels take turns, the weakest first, so that a common one cannot crowd out a rare one's mistakes."""
        taken = Counter[str]()
        for at, one in enumerate(wrong):
            tags = self._tags(*self._sides(one)).split()
            yield min((taken[tag] for tag in tags), default=0), self._places.get(one.label or "", 0), at
            taken.update(tags)

    def _trust(self, one: "Answer") -> list[str]:
        """Its confidence, and whether `predict` would mark it."""
        if one.confidence is None:
            return [NO_VALUE, "yes"]
        promise = self._file.results.promise
        doubted = promise and (promise.threshold is None or one.confidence < promise.threshold)
        marked = doubted or not self._chosen.inputs
        return [f"{one.confidence:.2f}", "yes, as unfamiliar" if one.unfamiliar else "yes" if marked else "no"]

    def _tags(self, missed: Sequence[str], given: Sequence[str]) -> str:
        sides = {"m": missed, "g": given}
        return " ".join(f"{side}{self._places.get(label, '')}" for side, some in sides.items() for label in some)

    def _filters(self) -> list[Filter]:
        unlabelled = sum(one.count for one in self._chosen.confusions if not one.answer)
        missed = {self._tags([label], []): f"{short(label)} ({n:,})" for label, n in sorted(self._missed.items())}
        counts = [*sorted(self._given.items()), *[(_NONE, unlabelled)] * bool(unlabelled)]
        given = {self._tags([], [label]): f"{short(label)} ({n:,})" for label, n in counts}
        return [Filter("Missed", missed), Filter("Wrongly given", given)]


def _differences(label: str, answer: str | None, task: Task) -> tuple[list[str], list[str]]:
    """The labels that were missed, and those that were wrongly given."""
    held, given = members(label, task), members(answer, task) if answer else []
    return [one for one in held if one not in given], [one for one in given if one not in held]
