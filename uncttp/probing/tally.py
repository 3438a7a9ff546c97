"""Counts over a probe's rows, kept as they stream past."""

from collections import Counter
from typing import Any

from uncttp.probing import categories
from uncttp.probing.categories import CATEGORIES, GROUPS, SETTINGS
from uncttp.probing.probe import NEAR_TIE, Row
from uncttp.probing.unlabelled import Stance

_NAMED = 5


class Outcomes:
    """What any kind of row can come to."""

    def __init__(self) -> None:
        self.instances = self.failed = self.rejected = self.errors = 0
        self.problems: list[str] = []

    def add(self, id_: int, failed: bool, rejected: str | None, error: str | None) -> None:
        self.instances += 1
        self.failed += failed
        self.rejected += rejected is not None
        self.errors += error is not None
        if (rejected and self.rejected <= _NAMED) or (error and self.errors <= _NAMED):
            self.problems.append(f"id {id_}: {rejected or error}")

    def summary(self) -> dict[str, Any]:
        return {**vars(self), "complete": not self.errors}


class Tally:
    def __init__(self, labels: tuple[str, ...]) -> None:
        self._labels = labels
        self._outcomes = Outcomes()
        self._categories: Counter[str] = Counter()
        self._answers: Counter[tuple[str | None, ...]] = Counter()
        self._sampling: Counter[str] = Counter()
        self._expected = dict.fromkeys(GROUPS, 0.0)
        self._with_chances = self._with_margins = self._near_ties = 0

    def add(self, row: Row) -> Row:
        self._outcomes.add(row.id, row.failed, row.rejected, row.error)
        if row.category is None:
            return row
        self._categories[row.category] += 1
        self._answers.update(zip(SETTINGS, row.answers.all(), strict=True))
        if row.margins:
            self._with_margins += 1
            self._near_ties += min(row.margins) < NEAR_TIE
        if row.samples_right is not None:
            self._sampling[categories.group(row.samples_right, len(row.samples))] += 1
            if row.probabilities:
                self._with_chances += 1
                for name, chance in categories.expected_groups(row.probabilities[row.label], len(row.samples)).items():
                    self._expected[name] += chance
        return row

    def summary(self) -> dict[str, Any]:
        counts = {category: self._categories[category] for category in CATEGORIES}
        total = sum(counts.values())
        groups = dict.fromkeys(GROUPS, 0)
        for category, count in counts.items():
            groups[categories.group(category.count("1"), 3)] += count
        # Where a few texts lack probabilities, the others stand in for them.
        expected = {name: round(n * total / (self._with_chances or 1), 2) for name, n in self._expected.items()}
        return {
            **self._outcomes.summary(),
            "categories": counts,
            "groups": groups,
            "sampling_groups": {name: self._sampling[name] for name in GROUPS} if self._sampling else None,
            "sampling_expected": expected if self._with_chances > 0.9 * total else None,
            "accuracy": {
                setting: sum(n for category, n in counts.items() if category[i] == "1") / total if total else None
                for i, setting in enumerate(SETTINGS)
            },
            "answers": {s: {label: self._answers[s, label] for label in self._labels} for s in SETTINGS},
            "no_answer": {setting: self._answers[setting, None] for setting in SETTINGS},
            "near_ties": self._near_ties if self._with_margins else None,
        }


class StanceTally:
    def __init__(self) -> None:
        self._outcomes = Outcomes()
        self._stances = dict.fromkeys(("holds", "wavers", "follows"), 0)

    def add(self, row: Stance) -> Stance:
        self._outcomes.add(row.id, row.failed, row.rejected, row.error)
        if row.stance:
            self._stances[row.stance] += 1
        return row

    def summary(self) -> dict[str, Any]:
        return {**self._outcomes.summary(), "stances": self._stances}
