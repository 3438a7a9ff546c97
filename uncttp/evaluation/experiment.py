"""The paper's experiment: choose each method's contender on validation, and score it on test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from uncttp.classify.embedding.models import folder_hash, own_prefix
from uncttp.classify.pipeline import Pipeline
from uncttp.classify.scoring import Scoring, example_fields
from uncttp.data.task import Instance
from uncttp.evaluation.search import Search, validate
from uncttp.selectors.method import Contender, Method
from uncttp.selectors.options import EvaluationOptions
from uncttp.selectors.pool import Pool, at_random
from uncttp.stats import race
from uncttp.stats.findings import Findings, heading
from uncttp.stats.marks import ERROR, REJECTED, Marks, fitting
from uncttp.stats.metrics import label_fields, score_fields
from uncttp.stats.results import YARDSTICK, ZERO_SHOT, Conditions, Key, MethodResult, Results, ValidationResult
from uncttp.threads import in_thread


@dataclass(frozen=True)
class Arm:
    """One method at one number of shots: an entry of the results."""

    method: Method
    conditions: Conditions

    @property
    def key(self) -> Key:
        return self.method.name, self.conditions.shots if self.method.has_shots else 0


def arms(methods: Sequence[Method], options: EvaluationOptions) -> list[Arm]:
    """A method with no examples is scored once, beside the first shots."""
    return [
        Arm(method, _conditions(method, shots, options))
        for shots in dict.fromkeys(options.shots)
        for method in methods
        if method.has_shots or shots == options.shots[0]
    ]


def _conditions(method: Method, shots: int, options: EvaluationOptions) -> Conditions:
    neighbours, model = options.neighbours if method.wants("neighbours") else None, options.embedding_model
    plain = Conditions(shots, options.seeds, options.search, None, neighbours)
    if not method.wants("embeddings"):
        return plain
    return replace(plain, embedding_model=model, embedding_prefix=own_prefix(model), embedding_hash=folder_hash(model))


def lacking(found: Findings, wanted: Sequence[Arm]) -> tuple[list[Arm], list[Arm]]:
    """The arms that must be asked for, and those that are worth scoring again only if that is free.

    The second have a result with more seeds, or one that lacks its answers or had prompts rejected.
    """
    by_key = {result.key: result for result in found.results.methods}
    validated = {score.contender for score in found.results.validation}
    missing, if_free = [], []
    for arm in wanted:
        result = by_key.get(arm.key)
        stored = result.conditions if result and result.complete and not arm.method.custom else None
        unvalidated = arm.method.name == ZERO_SHOT and ZERO_SHOT not in validated  # it may beat every set
        suffices = stored and (stored == arm.conditions or stored.surpass(arm.conditions))
        had_rejections = result and (result.rejected or result.left_out)
        if unvalidated or not (result and suffices) or (had_rejections and found.results.provisional):
            missing.append(arm)
        elif not arm.method.contenders:  # it could not be scored again without learning again, which may cost
            continue
        elif stored != arm.conditions or had_rejections or not found.marks_of(result):
            if_free.append(arm)
    return missing, if_free


@dataclass(frozen=True)
class Experiment:
    pool: Pool
    contenders: Mapping[str, Sequence[Contender]]  # by method; each has a selector
    seed: int
    seeds: int
    validation: Sequence[Instance]  # in a random order
    test: Sequence[Instance]
    drawn: dict[Key, list[Pipeline]] = field(default_factory=dict)  # by contender and shots

    async def run(
        self, scoring: Scoring, wanted: Sequence[Arm], search: Search, known: Mapping[Key, Marks], blank: Results
    ) -> Findings:
        """The findings for these arms alone, in `blank`. `known` are the stored answers."""
        found = Findings(replace(blank, methods=[], validation=[], notes=list(blank.notes)), marks := {})
        complete = True
        for shots in dict.fromkeys(arm.conditions.shots for arm in wanted):
            some = [a for a in wanted if a.conditions.shots == shots and self.contenders[a.method.name]]
            validated, winners = await self._choose(scoring, some, search, shots)
            stored = {} if YARDSTICK in winners else {YARDSTICK: known.get((YARDSTICK, shots))}
            for name in (a.method.name for a in some if not a.key[1] and a.key in known):  # the same beside any shots
                stored[name] = None if known[name, 0].count(REJECTED) else known[name, 0]
            tested, sets = await self._test(scoring, list(winners.values()), shots, stored)
            chosen_fairly = not any(one.count(ERROR) for one in validated.values())
            complete = complete and chosen_fairly and not any(one.count(ERROR) for one in tested.values())
            found.results.validation.extend(self._validation_results(some, validated, winners, shots))
            usable = _usable(tested)
            if YARDSTICK in usable:
                marks[YARDSTICK, shots] = usable[YARDSTICK]
            for arm in some:
                name = winner.name if (winner := winners.get(arm.method.name)) else ""
                if (lost := self.seeds - len(usable[name].seeds if name in usable else ())) and complete:
                    found.results.notes.append(
                        f"{heading(arm.key)} {lost} of {self.seeds} example sets are left out, because the model "
                        "rejected most of their prompts. One long example can put a set past the model's context."
                    )
                if winner and name in usable:
                    marks[arm.key] = usable[name]
                    result = MethodResult(
                        method=arm.method.name,
                        description=arm.method.description,
                        retrieves=arm.method.retrieves,
                        shots=arm.key[1],
                        conditions=arm.conditions,
                        contender=name,
                        category=winner.category if arm.method.contest else None,
                        complete=chosen_fairly and not (tested[name].count(ERROR) or tested[YARDSTICK].count(ERROR)),
                        **self._fields(usable[name], sets[name]),
                        **await self._details(scoring, usable[name], sets[name]),
                    )
                    found.results.methods.append(result)
        return Findings(replace(found.results, complete=complete), marks)

    async def sets(self, contenders: Sequence[Contender], shots: int) -> dict[str, list[Pipeline]]:
        """Drawn once, and in a thread, where a user's selector may take its time or call the API."""
        for one in contenders:
            if (one.name, shots) not in self.drawn:
                self.drawn[one.name, shots] = await in_thread(one.sets, self.pool, shots, self.seed, self.seeds)
        return {one.name: self.drawn[one.name, shots] for one in contenders}

    async def _choose(
        self, scoring: Scoring, wanted: Sequence[Arm], search: Search, shots: int
    ) -> tuple[dict[str, Marks], dict[str, Contender]]:
        """The marks on validation, and the contender that stands for each method."""
        entered = {a.method.name: {one.name: one for one in self.contenders[a.method.name]} for a in wanted}
        contests = {a.method.name: list(entered[a.method.name]) for a in wanted if a.method.contest}
        sets = await self.sets([one for some in entered.values() for one in some.values() if one.validated], shots)
        marks, best = await validate(scoring, sets, contests, self.validation, search, f"{shots}-shot validation")
        names = {method: best.get(method) if method in contests else next(iter(entered[method])) for method in entered}
        return marks, {m: entered[m][name].finalist or entered[m][name] for m, name in names.items() if name}

    async def _test(
        self, scoring: Scoring, winners: Sequence[Contender], shots: int, known: Mapping[str, Marks | None]
    ) -> tuple[dict[str, Marks], dict[str, list[Pipeline]]]:
        """Random is scored whether or not it was asked for. Contenders whose answers are `known` are not."""
        sets = await self.sets([Contender(YARDSTICK, at_random), *winners] if winners else [], shots)
        whole = {name: some for name, some in known.items() if some and not some.count(ERROR)}
        stored = {name: some.first(self.seeds) for name, some in whole.items() if self.seeds - 1 in some.seeds}
        asked = {name: some for name, some in sets.items() if name not in stored}
        return stored | await scoring.mark(f"{shots}-shot test", asked, self.test, decisive=False), sets

    def _fields(self, marks: Marks, sets: Sequence[Pipeline]) -> dict[str, Any]:
        examples = example_fields([None if one.is_learnt else one.prompt for one in sets], marks.seeds.tolist())
        return score_fields(marks, list(self.pool.by_label)) | examples

    async def _details(self, scoring: Scoring, marks: Marks, sets: Sequence[Pipeline]) -> dict[str, Any]:
        """A result's figures for each label, and its cost: that of the first of its sets that is not left out."""

        def fields() -> dict[str, Any]:
            cost = scoring.read(sets[marks.seeds[0]], self.test).cost
            return label_fields(marks, list(self.pool.by_label)) | (cost.fields if cost.texts else {})

        return {} if scoring.engine.dry else await scoring.engine.reading(fields)

    def _validation_results(
        self, wanted: Sequence[Arm], marks: Mapping[str, Marks], winners: Mapping[str, Contender], shots: int
    ) -> list[ValidationResult]:
        categories = {one.name: one.category for a in wanted for one in self.contenders[a.method.name]}
        contests = {arm.method.name for arm in wanted if arm.method.contest}
        chosen = {winner.category or winner.name for method, winner in winners.items() if method in contests}
        return [
            ValidationResult(
                shots=0 if name == ZERO_SHOT else shots,
                by_texts=_by_slice(some) if name == ZERO_SHOT else {},
                contender=name,
                category=categories[name],
                chosen=(categories[name] or name) in chosen,
                complete=not any(one.count(ERROR) for one in marks.values()),
                **self._fields(some, self.drawn[name, shots]),
            )
            for name, some in _usable(marks).items()
        ]


def _by_slice(marks: Marks) -> dict[int, float]:
    return {size: race.accuracy(marks.correct[:1, :size]) for size in race.slices(len(marks.gold))}


def _usable(marks: Mapping[str, Marks]) -> dict[str, Marks]:
    """The sets that fit and have an answer. No other has an accuracy."""
    return {name: some.only(some.answered > 0) for name, some in fitting(marks).items() if some.answered.any()}
