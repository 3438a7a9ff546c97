"""The paper's experiment: choose on validation, score every method on test, and compare with random."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.evaluation.plan import CONTESTS, Plan
from uncttp.evaluation.results import Difference, MethodResult, ValidationResult
from uncttp.evaluation.scoring import Scorer
from uncttp.evaluation.search import Search, validate
from uncttp.evaluation.statistics import compare, holm


@dataclass(frozen=True)
class Experiment:
    plan: Plan
    methods: Sequence[str]  # each has a contender
    shots: Sequence[int]  # the first is that of the primary comparison
    validation: Sequence[Instance]
    test: Sequence[Instance]

    async def run(self, scorer: Scorer, search: Search) -> tuple[list[MethodResult], list[ValidationResult]]:
        tested: list[MethodResult] = []
        validated: list[ValidationResult] = []
        for shots in self.shots:
            winners, scores = await self._choose(scorer, search, shots)
            validated += scores
            tested += await self._test(scorer, winners, shots)
        return _corrected(tested, self.shots[0]), validated

    async def _choose(
        self, scorer: Scorer, search: Search, shots: int
    ) -> tuple[dict[str, str], list[ValidationResult]]:
        """The group that stands for each method."""
        plan = self.plan
        held = {*self.methods, *(["ttp-uncertain"] if "ttp-mixed" in self.methods else [])}
        contests = {method: plan.contenders(method) for method in CONTESTS if method in held}
        names = [name for method in self.methods for name in plan.contenders(method) if plan.groups[name].validated]
        sets = {name: plan.sets(name, shots) for name in names}
        marks, winners = await validate(scorer, sets, contests, self.validation, search, f"{shots}-shot validation")
        scores = [
            ValidationResult(
                group=name,
                category=plan.groups[name].category,
                chosen=name in winners.values(),
                **some.score(sets[name], shots),
            )
            for name, some in marks.items()
        ]
        if "ttp-uncertain" in winners:
            winners["ttp-mixed"] = winners["ttp-uncertain"].replace("ttp-", "mixed-")
        return {method: winners.get(method) or plan.contenders(method)[0] for method in self.methods}, scores

    async def _test(self, scorer: Scorer, winners: dict[str, str], shots: int) -> list[MethodResult]:
        if shots != self.shots[0]:
            winners.pop("zero-shot", None)
        # Random is the yardstick, whether or not it was asked for.
        sets = {name: self.plan.sets(name, shots) for name in ["random", *winners.values()]}
        marks = await scorer.mark(f"{shots}-shot test", sets, self.test)
        results = []
        for method, name in winners.items():
            correct, zero_shot = marks[name].correct, method == "zero-shot"
            control = winners.get("random-best") if method == "ttp-uncertain" else None
            results.append(
                MethodResult(
                    method=method,
                    group=name,
                    category=self.plan.groups[name].category if method in (*CONTESTS, "ttp-mixed") else None,
                    vs_random=_ITSELF
                    if name == "random"
                    else compare(correct, marks["random"].correct, a_is_fixed=zero_shot),
                    vs_random_best=compare(correct, marks[control].correct) if control else None,
                    **marks[name].score(sets[name], 0 if zero_shot else shots),
                )
            )
        return results


_ITSELF = Difference(diff=0.0, low=0.0, high=0.0, p=1.0, p_adjusted=1.0)


def _corrected(results: list[MethodResult], primary_shots: int) -> list[MethodResult]:
    """Holm's correction, over every comparison but the primary one."""
    family: dict[tuple[int, str], float] = {}
    adjusted: dict[tuple[int, str], float] = {}
    for index, result in enumerate(results):
        for field in ("vs_random", "vs_random_best"):
            difference = getattr(result, field)
            if difference and difference.p is not None and difference is not _ITSELF:
                primary = (result.method, result.shots, field) == ("ttp-uncertain", primary_shots, "vs_random")
                (adjusted if primary else family)[index, field] = difference.p
    adjusted.update(zip(family, holm(list(family.values())), strict=True))
    for (index, field), p in adjusted.items():
        results[index] = replace(results[index], **{field: replace(getattr(results[index], field), p_adjusted=p)})
    return results
