"""The paper's experiment: choose each method's contender on validation, and score it on test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from uncttp.data.task import Instance
from uncttp.evaluation import race
from uncttp.evaluation.findings import Findings, heading
from uncttp.evaluation.marks import ERROR, REJECTED, Marks, fitting
from uncttp.evaluation.options import EvaluationOptions
from uncttp.evaluation.results import YARDSTICK, ZERO_SHOT, Conditions, Key, MethodResult, Results, ValidationResult
from uncttp.evaluation.scoring import Scorer, score_fields
from uncttp.evaluation.search import Search, validate
from uncttp.selectors.baselines import at_random
from uncttp.selectors.embedding_models import folder_hash, own_prefix
from uncttp.selectors.method import Contender, Method
from uncttp.selectors.pool import Pool, Selection
from uncttp.threads import in_thread


@dataclass(frozen=True)
class Trial:
    """One method at one number of shots: an entry of the results."""

    method: Method
    conditions: Conditions

    @property
    def key(self) -> Key:
        return self.method.name, self.conditions.shots if self.method.has_shots else 0


def trials(methods: Sequence[Method], options: EvaluationOptions) -> list[Trial]:
    """A method with no examples is scored once, beside the first shots."""
    return [
        Trial(method, _conditions(method, shots, options))
        for shots in dict.fromkeys(options.shots)
        for method in methods
        if method.has_shots or shots == options.shots[0]
    ]


def _conditions(method: Method, shots: int, options: EvaluationOptions) -> Conditions:
    neighbours, model = options.neighbours if method.name == "nearest" else None, options.embedding_model
    plain = Conditions(shots, options.seeds, options.search, None, neighbours)
    if "embeddings" not in method.needs:
        return plain
    return replace(plain, embedding_model=model, embedding_prefix=own_prefix(model), embedding_hash=folder_hash(model))


@dataclass(frozen=True)
class Experiment:
    pool: Pool
    contenders: Mapping[str, Sequence[Contender]]  # by method; each has a selector
    seed: int
    seeds: int
    validation: Sequence[Instance]  # in a random order
    test: Sequence[Instance]
    drawn: dict[Key, list[Selection]] = field(default_factory=dict)  # by contender and shots

    async def run(
        self, scorer: Scorer, wanted: Sequence[Trial], search: Search, known: Mapping[Key, Marks], blank: Results
    ) -> Findings:
        """The findings for these trials alone, in `blank`. `known` are the stored answers."""
        found = Findings(replace(blank, methods=[], validation=[], notes=list(blank.notes)), marks := {})
        complete = True
        for shots in dict.fromkeys(trial.conditions.shots for trial in wanted):
            some = [t for t in wanted if t.conditions.shots == shots and self.contenders[t.method.name]]
            validated, winners = await self._choose(scorer, some, search, shots)
            stored = {} if YARDSTICK in winners else {YARDSTICK: known.get((YARDSTICK, shots))}
            for name in (t.method.name for t in some if not t.key[1] and t.key in known):  # the same beside any shots
                stored[name] = None if known[name, 0].count(REJECTED) else known[name, 0]
            tested, sets = await self._test(scorer, list(winners.values()), shots, stored)
            chosen_fairly = not any(one.count(ERROR) for one in validated.values())
            complete = complete and chosen_fairly and not any(one.count(ERROR) for one in tested.values())
            found.results.validation.extend(self._validation_results(some, validated, winners, shots))
            usable = _usable(tested)
            if YARDSTICK in usable:
                marks[YARDSTICK, shots] = usable[YARDSTICK]
            for trial in some:
                name = winner.name if (winner := winners.get(trial.method.name)) else ""
                if (lost := self.seeds - len(usable[name].seeds if name in usable else ())) and complete:
                    found.results.notes.append(
                        f"{heading(trial.key)} {lost} of {self.seeds} example sets are left out, because the model "
                        "rejected most of their prompts. One long example can put a set past the model's context."
                    )
                if winner and name in usable:
                    marks[trial.key] = usable[name]
                    result = MethodResult(
                        method=trial.method.name,
                        shots=trial.key[1],
                        conditions=trial.conditions,
                        contender=name,
                        category=winner.category if trial.method.contest else None,
                        complete=chosen_fairly and not (tested[name].count(ERROR) or tested[YARDSTICK].count(ERROR)),
                        **score_fields(usable[name], sets[name]),
                        **await scorer.details(usable[name], sets[name], self.test),
                    )
                    found.results.methods.append(result)
        return Findings(replace(found.results, complete=complete), marks)

    async def sets(self, contenders: Sequence[Contender], shots: int) -> dict[str, list[Selection]]:
        """Drawn once, and in a thread, where a user's selector may take its time or call the API."""
        for one in contenders:
            if (one.name, shots) not in self.drawn:
                self.drawn[one.name, shots] = await in_thread(one.sets, self.pool, shots, self.seed, self.seeds)
        return {one.name: self.drawn[one.name, shots] for one in contenders}

    async def _choose(
        self, scorer: Scorer, wanted: Sequence[Trial], search: Search, shots: int
    ) -> tuple[dict[str, Marks], dict[str, Contender]]:
        """The marks on validation, and the contender that stands for each method."""
        entered = {t.method.name: {one.name: one for one in self.contenders[t.method.name]} for t in wanted}
        contests = {t.method.name: list(entered[t.method.name]) for t in wanted if t.method.contest}
        sets = await self.sets([one for some in entered.values() for one in some.values() if one.validated], shots)
        marks, best = await validate(scorer, sets, contests, self.validation, search, f"{shots}-shot validation")
        names = {method: best.get(method) if method in contests else next(iter(entered[method])) for method in entered}
        return marks, {m: entered[m][name].finalist or entered[m][name] for m, name in names.items() if name}

    async def _test(
        self, scorer: Scorer, winners: Sequence[Contender], shots: int, known: Mapping[str, Marks | None]
    ) -> tuple[dict[str, Marks], dict[str, list[Selection]]]:
        """Random is scored whether or not it was asked for. Contenders whose answers are `known` are not."""
        sets = await self.sets([Contender(YARDSTICK, at_random), *winners] if winners else [], shots)
        whole = {name: some for name, some in known.items() if some and not some.count(ERROR)}
        stored = {name: some.first(self.seeds) for name, some in whole.items() if self.seeds - 1 in some.seeds}
        asked = {name: some for name, some in sets.items() if name not in stored}
        return stored | await scorer.mark(f"{shots}-shot test", asked, self.test, decisive=False), sets

    def _validation_results(
        self, wanted: Sequence[Trial], marks: Mapping[str, Marks], winners: Mapping[str, Contender], shots: int
    ) -> list[ValidationResult]:
        categories = {one.name: one.category for t in wanted for one in self.contenders[t.method.name]}
        chosen = {w.category or w.name for t in wanted if t.method.contest and (w := winners.get(t.method.name))}
        return [
            ValidationResult(
                shots=0 if name == ZERO_SHOT else shots,
                by_texts=_by_slice(some) if name == ZERO_SHOT else {},
                contender=name,
                category=categories[name],
                chosen=(categories[name] or name) in chosen,
                complete=not any(one.count(ERROR) for one in marks.values()),
                **score_fields(some, self.drawn[name, shots]),
            )
            for name, some in _usable(marks).items()
        ]


def _by_slice(marks: Marks) -> dict[int, float]:
    return {size: race.accuracy(marks.correct[:1, :size]) for size in race.slices(len(marks.gold))}


def _usable(marks: Mapping[str, Marks]) -> dict[str, Marks]:
    """The sets that fit and have an answer. No other has an accuracy."""
    return {name: some.only(some.answered > 0) for name, some in fitting(marks).items() if some.answered.any()}
