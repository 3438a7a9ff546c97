"""Scoring the contest's outcome on the test texts, once. The winner is settled before any of them is read."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from uncttp.classifiers.contest import Contest
from uncttp.classifiers.entries import Entry
from uncttp.classifiers.labeller import Labelled, Labeller
from uncttp.classifiers.prompt import Case
from uncttp.data.groups import FEWEST_NEW
from uncttp.data.task import Instance
from uncttp.engine.engine import Engine
from uncttp.engine.request import Request
from uncttp.errors import InputError
from uncttp.evaluation.calibration import answered, reliability
from uncttp.evaluation.clusters import groups_of, of_some
from uncttp.evaluation.cost import Cost
from uncttp.evaluation.findings import Findings, corrected
from uncttp.evaluation.marks import ERROR, Marks, indices
from uncttp.evaluation.metrics import Codes, Metric, label_fields
from uncttp.evaluation.results import MAJORITY, ZERO_SHOT, Difference, MethodResult, Results, ValidationResult
from uncttp.evaluation.scoring import score_fields
from uncttp.threads import in_thread


class Final:
    """The entries that go on to the test, by the name that their results have."""

    def __init__(self, contest: Contest) -> None:
        self._contest, self._study, judge = contest, contest.study, contest.study.judge
        methods = contest.questions.methods
        eligible = [entry for entry in contest.entries if entry.method in methods]
        if not eligible:
            raise InputError(" ".join(["None of these methods could be tried.", *contest.notes]))
        self.chosen = judge.winner(eligible)
        (majority,) = contest.of(MAJORITY)
        if MAJORITY in methods and not judge.is_better_than_nothing(self.chosen, majority):
            self.chosen = majority
        self.best = {MAJORITY: majority} | {m: judge.strongest(some) for m in methods if (some := contest.of(m))}
        self.best[self.chosen.method] = self.chosen
        free = judge.winner([entry for entry in contest.entries if not entry.asks])
        free = free if self.chosen.asks else self.chosen
        self.no_model = next((name for name, entry in self.best.items() if entry is free), free.contender)
        self.best[self.no_model] = free
        # What zero-shot's calls also serve is scored for nothing.
        plain = self.best[ZERO_SHOT].asker if ZERO_SHOT in self.best else None
        self.tested = {
            name: entry
            for name, entry in self.best.items()
            if contest.named or not entry.dropped or entry.asker is plain
        }

    async def findings(self, texts: Sequence[Instance], checking: Sequence[Instance], blank: Results) -> Findings:
        """A promise in `blank` is put to the test too, on the `checking` ones among the texts."""
        engine, entries = self._contest.engine, list(self.tested.values())
        labellers, cases = await ask(engine, "test", self._study.cache, entries, texts)
        gold = indices(texts, self._study.prompter.labels)

        def read() -> Findings:
            costs = {name: Cost(self._study.price) for name in self.tested}
            found = {
                name: all_labelled(engine, labeller, some, costs[name])
                for name, labeller, some in zip(self.tested, labellers, cases, strict=True)
            }
            said, _, confidence = found[self.chosen.method]
            right, checks = said == gold, np.isin([one.id for one in texts], [one.id for one in checking])
            promise = blank.promise and replace(
                blank.promise, test=answered(confidence[checks], right[checks], blank.promise.threshold)
            )
            scored, notes = self._scored(texts, gold, said)
            metric = dataclasses.replace(self._study.judge.metric, groups=of_some(groups_of(texts), scored))
            trusted = replace(
                blank,
                reliability=reliability(confidence[scored], right[scored], metric.groups),
                promise=promise,
                unscored=[one.id for one in compress(texts, ~scored)],
                notes=[*blank.notes, *notes],
            )
            return self._findings(
                metric, gold[scored], {n: one.said[scored] for n, one in found.items()}, costs, trusted
            )

        return await engine.reading(read, writes=False)

    def _scored(self, texts: Sequence[Instance], gold: Codes, said: Codes) -> tuple[NDArray[np.bool_], list[str]]:
        """Which texts count, and a note. Stock texts do only if they lower the score, as they may not come again."""
        new, metric = np.array([one.stock is None for one in texts]), self._study.judge.metric
        if new.all():
            return new, []
        example = Counter(one.text for one in compress(texts, ~new)).most_common(1)[0][0]
        rows = f"{(~new).sum():,} of the {len(texts):,} test rows hold stock texts, such as '{example[:60]}'."
        if new.sum() < FEWEST_NEW:
            return np.ones_like(new), [f"{rows} So the score, and any promise, are only for texts of those wordings."]
        with_them, without = metric.of(gold, said), metric.of(gold[new], said[new])
        if with_them < without:
            return np.ones_like(new), [f"{rows} They lower the score, which would be {without:.1%} without them."]
        return new, [f"{rows} They are left out of the score, which would be {with_them:.1%} with them."]

    def _findings(
        self, metric: Metric, gold: Codes, said: Mapping[str, Codes], costs: Mapping[str, Cost], blank: Results
    ) -> Findings:
        marks, methods = {}, {}
        for name, entry in self.tested.items():
            marks[name, entry.shots] = own = Marks(said[name][None], gold, np.arange(1), metric.groups)
            methods[name] = MethodResult(
                method=name,
                inputs=entry.inputs,
                **self._fields(entry, own, metric) | costs[name].fields,
                **label_fields(own, metric.labels),
            )
        chosen = self.chosen.method
        for field, other in {"vs_majority": MAJORITY, "vs_zero_shot": ZERO_SHOT, "vs_no_model": self.no_model}.items():
            gains = {
                name: metric.compare(gold, said[name], said[other]) for name in said if other in said.keys() - {name}
            }
            planned = {chosen: gains.pop(chosen)} if chosen in gains else {}  # the others have Holm's correction
            for name, gain in (corrected(gains) | planned).items():
                methods[name] = replace(methods[name], **{field: gain})
        known = self._study.judge.gold
        validation = [
            ValidationResult(
                method=next((name for name, best in self.best.items() if best is entry), entry.method),
                chosen=entry in self.best.values(),
                dropped=entry.dropped,
                vs_chosen=self._lead_of_the_model(entry),
                **self._fields(
                    entry, Marks(entry.said[None], known[: len(entry.said)], np.arange(1)), self._study.judge.metric
                ),
            )
            for entry in self._contest.entries
        ]
        results = replace(
            blank,
            chosen=chosen,
            metric=metric.name,
            threshold=self.chosen.recipe().rule.threshold,
            no_model=self.no_model,
            beats_chance=metric.beats_chance(gold, said[chosen]),
            methods=list(methods.values()),
            validation=validation,
            notes=[*blank.notes, *self._contest.notes],
        )
        return Findings(results, marks)

    def _lead_of_the_model(self, entry: Entry) -> Difference | None:
        """On validation. It tells a model that adds nothing from one whose gain there were too few texts to show."""
        if self.chosen.asks or not entry.asks:
            return None
        judge = self._study.judge
        return judge.metric.compare(judge.gold[: len(entry.said)], entry.said, self.chosen.said)

    def _fields(self, entry: Entry, marks: Marks, metric: Metric) -> dict[str, Any]:
        return {
            "shots": entry.shots,
            "contender": entry.contender,
            "category": entry.category,
            "score": metric.estimate(marks.gold, marks.predicted[0]),
            **entry.cost.fields,
            **score_fields(marks, [entry.selection]),
        }


async def rehearse(contest: Contest, texts: Sequence[Instance], held_out: Sequence[Instance]) -> None:
    """Count a dry run's test calls. At the most, each method has a prompt of its own, and the longest of them.

    `held_out` are the texts for a promise, which only the winner labels.
    """
    most, taken = contest.assume == "most", dict[str, Entry]()
    for entry in reversed(contest.entries) if most else contest.entries:
        shares = any(entry.asker is other.asker for other in taken.values())
        if (most and not shares) or (not most and (contest.named or entry.method == ZERO_SHOT)):
            taken.setdefault(entry.method, entry)
    plain = [entry for entry in contest.entries if most and not entry.asker.prompt.examples]

    async def test(some: Callable[[], Iterable[Instance]]) -> None:
        await ask(contest.engine, "test", contest.study.cache, [*plain, *taken.values()], list(some()))

    await contest.engine.about(texts.__iter__, test)
    if most and held_out:
        await ask(contest.engine, "certifying", contest.study.cache, list(taken.values())[:1], held_out)


async def ask(
    engine: Engine, title: str, cache: Path, entries: Sequence[Entry], texts: Sequence[Instance]
) -> tuple[list[Labeller], list[list[Case]]]:
    """One pass, prompt after prompt. Entries that share a prompt are asked together, and share its calls."""
    labellers = await in_thread(lambda: [Labeller(entry.recipe(), entry.asker, cache) for entry in entries])
    found = await in_thread(lambda: {asker: asker.cases(texts) for asker in dict.fromkeys(e.asker for e in entries)})
    cases = await in_thread(lambda: {one: one.gated(found[one.asker]) for one in labellers})

    def requests() -> Iterator[Request]:
        for asker in found:
            sharing = [one for one in labellers if one.asker is asker]
            for at in range(len(texts)):
                yield from dict.fromkeys(r for one in sharing for r in one.requests(cases[one][at]).values())

    if draws := await in_thread(lambda: sum(1 for _ in requests())):
        await engine.fill(title, requests, draws, labellers[0].asker.prompter.answer)
    for one, some in cases.items():
        await one.challenge(engine, some.__iter__, len(some))
    return labellers, list(cases.values())


def all_labelled(engine: Engine, labeller: Labeller, cases: Sequence[Case], cost: Cost) -> Labelled:
    """It counts the `cost`, and stops if a reply is missing."""
    parts = []
    for chunk in labeller.chunks(engine, cases):
        parts.append(chunk.labelled)
        for replies in chunk.replies:
            cost.count(replies)
    labelled = Labelled(*map(np.concatenate, zip(*parts, strict=True)))
    if lost := int((labelled.said == ERROR).sum()):
        engine.stop_unless_dry(f"{lost} held-out text(s) got no reply.")
    return labelled
