"""Results with the answers behind them. A later evaluation adds to them, and the comparisons follow from them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from uncttp.stats.marks import Marks, Trust
from uncttp.stats.results import (
    CONTROL,
    PRIMARY,
    YARDSTICK,
    Difference,
    Key,
    MethodResult,
    Results,
    Score,
)
from uncttp.stats.significance import compare, corrected

S = TypeVar("S", bound=Score)

_ITSELF = Difference(diff=0.0, low=0.0, high=0.0, p=1.0, p_adjusted=1.0)


@dataclass(frozen=True)
class Findings:
    results: Results
    marks: Mapping[Key, Marks]  # on the test texts; the yardstick's too, whether or not it was asked for
    names: Sequence[str] = ()  # that the marks' codes stand for, where those may be more than the task's labels
    trust: Mapping[Key, Sequence[Trust]] = dataclasses.field(default_factory=dict)  # in a new fit, for each test text

    def marks_of(self, result: MethodResult) -> Marks | None:
        """None if the answers behind this result are not stored."""
        marks = self.marks.get(result.key)
        marks = marks and marks.first(result.seeds[-1] + 1)
        return marks if marks and marks.accuracy == result.accuracy else None

    def is_cached(self, key: Key, from_cache: "Findings") -> bool:
        """Whether the cache alone gave a whole result for the key, or else as much as is stored."""
        ours, theirs = ([r for r in found.results.methods if r.key == key] for found in (self, from_cache))
        same = [(r.contender, r.by_seed) for r in ours] == [(r.contender, r.by_seed) for r in theirs]
        return same or any(result.complete for result in theirs)

    def added(self, new: "Findings", *, keep_stronger: bool = True) -> "Findings":
        old, fresh = self.results, new.results
        methods = _merged(old.methods, fresh.methods, keep_stronger)
        winners = {(result.category or result.contender, result.shots) for result in methods}
        chosen = {score.key for score in [*old.validation, *fresh.validation] if score.chosen}
        validation = [
            replace(s, chosen=s.key in chosen and (s.category or s.contender, s.shots) in winners)
            for s in _merged(old.validation, fresh.validation, keep_stronger)
        ]
        taken = {result.key for result in fresh.methods if any(result is kept for kept in methods)}
        marks = dict(self.marks)
        for key, some in new.marks.items():
            # The yardstick may have no result of its own, so its answers compete by their number.
            if key in taken or (key[0] == YARDSTICK and _answers(some) > _answers(marks.get(key))):
                marks[key] = some
        outdated = tuple(
            start for key in taken for start in (heading(key), f"{key[0]} is left out", f"Left out: {key[0]}.")
        )
        results = replace(
            fresh,
            seeds=max((result.conditions.seeds for result in methods if result.conditions), default=fresh.seeds),
            methods=methods,
            validation=validation,
            notes=list(dict.fromkeys([*(note for note in old.notes if not note.startswith(outdated)), *fresh.notes])),
            provisional=fresh.provisional or (old.provisional and any(r.rejected or r.left_out for r in methods)),
            complete=fresh.complete and all(result.complete for result in methods),
        )
        best = results.best_set()
        return Findings(replace(results, chosen=best and best.tested.method), marks)._compared()

    def _compared(self) -> "Findings":
        """A comparison whose answers are not stored stays as it is."""
        by_key = {result.key: result for result in self.results.methods}
        for key, result in by_key.items():
            if result.contender == YARDSTICK:
                by_key[key] = replace(result, vs_random=_ITSELF)
            elif (own := self.marks_of(result)) and (asked := result.conditions):
                for field, name in {"vs_random": YARDSTICK, "vs_random_best": CONTROL}.items():
                    if (name == YARDSTICK or result.method == PRIMARY) and (b := self.marks.get((name, asked.shots))):
                        found = compare(
                            own.correct, b.first(asked.seeds).correct, own.groups, a_is_fixed=not result.shots
                        )
                        by_key[key] = replace(by_key[key], **{field: found})
        primary = self.results.primary
        family = {
            (key, field): difference
            for key, result in by_key.items()
            for field in ("vs_random", "vs_random_best")
            if (difference := getattr(result, field)) and difference is not _ITSELF
        }
        alone = {k: family.pop(k) for k in [(primary.key, "vs_random")] if k in family} if primary else {}
        for (key, field), difference in (corrected(family) | corrected(alone)).items():
            by_key[key] = replace(by_key[key], **{field: difference})
        return Findings(replace(self.results, methods=list(by_key.values())), self.marks)


def heading(key: Key) -> str:
    """How a note about one result begins."""
    return f"{key[0]}, {key[1]}-shot:"


def _answers(marks: Marks | None) -> int:
    return int(marks.answered.sum()) if marks else 0


def _merged(old: Sequence[S], new: Sequence[S], keep_stronger: bool) -> list[S]:
    merged = {score.key: score for score in old}
    for score in new:
        if not (keep_stronger and score.key in merged and _stronger(merged[score.key], score)):
            merged[score.key] = score
    return list(merged.values())


def _stronger(old: Score, new: Score) -> bool:
    """A complete score beats one that is not. Of two for the same sets, that with more answers does."""
    if old.complete != new.complete:
        return old.complete
    if isinstance(old, MethodResult) and isinstance(new, MethodResult) and old.contender != new.contender:
        return bool(old.conditions and new.conditions and old.conditions.surpass(new.conditions))
    earlier = dict(zip(old.seeds, old.examples, strict=True))
    ids = ((earlier.get(seed, examples), examples) for seed, examples in zip(new.seeds, new.examples, strict=True))
    same_sets = all([e.id for e in a] == [e.id for e in b] for a, b in ids)
    return same_sets and (len(old.seeds), sum(old.answered)) > (len(new.seeds), sum(new.answered))
