"""The contest among methods. Those that need no call go first, and learn from every row.

The others are asked about more and more of a bounded sample, for as long as they may still win.
"""

import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Literal

from uncttp.classifiers.entries import Entry
from uncttp.classifiers.methods import STACKS
from uncttp.classifiers.prompt import Case
from uncttp.classifiers.questions import Questions
from uncttp.classifiers.recipe import Input
from uncttp.classifiers.study import Question, Study
from uncttp.engine.dry import REPLY_TOKENS
from uncttp.engine.engine import Engine
from uncttp.engine.prices import Usage, estimate_tokens
from uncttp.engine.request import Request
from uncttp.evaluation.cost import Cost
from uncttp.evaluation.marks import ERROR, REJECTED
from uncttp.evaluation.results import MAJORITY
from uncttp.messages import option
from uncttp.selectors.method import Contender
from uncttp.selectors.pool import Pool
from uncttp.threads import in_thread

log = logging.getLogger(__name__)

_FIRST_PLAIN, _FIRST_WITH_EXAMPLES = 300, 40  # texts; a head needs more than a prompt does to show its worth
_GROWTH = 2.5
_FROM_MORE_TEXTS = 0.05  # what a head may yet gain by learning from the rest of the sample
_MOST_FROM_CHOOSING = 0.1  # five times what the paper's examples gain over random ones on average
_FEWEST_ASKED = 0.1  # the share of texts that a cascade is taken to get by with, at best


@dataclass
class Contest:
    study: Study
    questions: Questions
    engine: Engine
    sample: int
    max_price: float | None = None
    named: bool = True  # whether the user chose the methods, each of which is then tried
    # Probes a sample of the texts. It gives the contenders of ttp-uncertain, their pool, and whether it is informative.
    uncertain: Callable[[], Awaitable[tuple[Sequence[Contender], Pool, bool]]] | None = None
    assume: Literal["least", "most"] = "most"  # for a dry run: that every prompt drops out at once, or that none does
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    async def hold(self, embedding_model: str | None) -> None:
        questions = self.questions
        if not self.engine.dry:
            await in_thread(self._without_calls, embedding_model)
        await self._race("with no examples", questions.plain(), _FIRST_PLAIN)
        at_random = await in_thread(questions.at_random)
        await self._race("with examples", at_random + questions.nearest(embedding_model), _FIRST_WITH_EXAMPLES)
        if not (self.uncertain and "ttp-uncertain" in questions.methods):
            return
        if self.max_price is not None:
            like_them = await in_thread(questions.random_sets, ["ttp-uncertain"])
            if not await in_thread(self._affordable, like_them):
                return
        contenders, pool, informative = await self.uncertain()
        if not (informative or self.engine.dry or {*questions.methods} <= {"ttp-uncertain", MAJORITY}):
            self.notes.append(
                "ttp-uncertain was not searched, because the probe is not informative. To score it all the same, "
                f"give {option('methods', 'ttp-uncertain')} alone."
            )
        elif not any(one.selector for one in contenders):
            self.notes.append("ttp-uncertain has no examples, because the model wavered on none of the probed texts.")
        elif self.named or await in_thread(self._choosing_may_help):
            sets = await in_thread(questions.fixed, contenders, pool, ["ttp-uncertain"])
            await self._race("with uncertain examples", sets, _FIRST_WITH_EXAMPLES)
        else:
            self.notes.append(
                "ttp-uncertain was not searched: random examples are so far behind that a better choice of examples "
                f"is unlikely to win. To score it all the same, name it in {option('methods')}."
            )

    def of(self, method: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.method == method]

    def _without_calls(self, embedding_model: str | None) -> None:
        study, methods = self.study, self.questions.methods
        self.entries.append(study.majority())
        stacks = any(method in methods for method in STACKS)
        if "tfidf" in methods or stacks:
            log.info("Learning from the words of %s distinct texts.", f"{len(study.texts):,}")
            study.read_words()
        if embedding_model and ("embedding" in methods or stacks):
            study.read_embeddings(embedding_model)
        kinds: list[Input] = list(study.free)
        self.entries += [study.without_calls(kind, [kind]) for kind in kinds if kind in methods]
        if stacks and (len(kinds) > 1 or "tfidf" not in methods):
            self.entries.append(study.all_without_calls)

    async def _race(self, title: str, questions: Sequence[Question], first: int) -> None:
        alive = await in_thread(self._affordable, questions)
        latest: dict[Question, list[Entry]] = {}
        for size in _sizes(first, min(self.sample, len(self.study.texts))):
            if not alive:
                break
            await self._ask(f"{title}, to {size:,} texts", alive, size)
            if self.engine.dry:
                latest = {one: self._unlearnt(one) for one in alive}
                alive = alive if self.assume == "most" else []
                continue
            for one in alive:
                latest[one] = await self.engine.reading(partial(self._entries, one), writes=False)
            alive = await in_thread(self._survivors, {one: latest[one] for one in alive}, size)
        self.entries += [entry for some in latest.values() for entry in some]

    async def _ask(self, title: str, questions: Sequence[Question], size: int) -> None:
        new: dict[Question, list[Case]] = {}
        for one in questions:
            new[one] = await in_thread(one.labeller.asker.cases, self.study.texts[len(one.cases) : size])
            one.cases += new[one]

        def requests() -> Iterator[Request]:
            return (r for one, cases in new.items() for case in cases for r in one.labeller.requests(case).values())

        draws = sum(len(cases) * len(one.labeller.requests(cases[0])) for one, cases in new.items())
        await self.engine.fill(title, requests, draws, self.study.prompter.answer)

    def _entries(self, question: Question) -> list[Entry]:
        entries = self.study.entries_of(question, self.engine)
        if lost := max(int((entry.said == ERROR).sum()) for entry in entries):
            self.engine.stop_unless_dry(f"{lost} call(s) got no reply, so the methods cannot be compared yet.")
        if all((entry.said == REJECTED).all() for entry in entries):
            self._note(f"{_named(question)}: the model rejected it for every text. It may be too long.")
            return []
        if dear := [entry for entry in entries if not self.within_price(entry.cost.per_1000)]:
            self._rule_out(replace(question, methods=[entry.method for entry in dear]), dear[0].cost.per_1000 or 0)
        return [entry for entry in entries if entry not in dear]

    def _survivors(self, racing: dict[Question, list[Entry]], size: int) -> list[Question]:
        rivals = [one for one in self.entries if one.method in self.questions.methods]
        rivals += [entry for some in racing.values() for entry in some]
        ended = size >= min(self.sample, len(self.study.texts))
        for some in racing.values():
            slack = {entry: _FROM_MORE_TEXTS * (entry.method == "hidden" and not ended) for entry in some}
            hopeless = not any(self.study.judge.may_win(entry, rivals, slack[entry]) for entry in some)
            for entry in some:
                # After the last text, the plain prompt stays: it is the yardstick, and its heads share its calls.
                entry.dropped = hopeless and not (ended and not entry.asker.prompt.examples)
        return [question for question, some in racing.items() if some and not some[0].dropped]

    def _choosing_may_help(self) -> bool:
        if self.engine.dry:
            return self.assume == "most"
        at_random = self.of("random")
        return not at_random or any(self.study.judge.may_win(e, self.entries, _MOST_FROM_CHOOSING) for e in at_random)

    def _affordable(self, questions: Sequence[Question]) -> list[Question]:
        """By an estimate of their tokens, before any is paid for."""
        if self.max_price is None or not (price := self.study.price):
            return list(questions)
        kept = []
        for one in questions:
            cases = one.labeller.asker.cases(self.study.texts[:_FIRST_WITH_EXAMPLES])
            calls = [map(estimate_tokens, one.labeller.requests(case).values()) for case in cases]
            dollars = 1000 * fmean(sum(price.of(Usage(tokens, REPLY_TOKENS)) for tokens in some) for some in calls)
            if self.within_price(dollars):
                kept.append(one)
            elif "cascade" in one.methods and self.within_price(self._fewest_asked() * dollars):
                kept.append(one)  # its other methods are ruled out by what the calls turn out to cost
            else:
                self._rule_out(one, dollars)
        return kept

    def _fewest_asked(self) -> float:
        """To mend the errors of its heads, a cascade has to ask about at least twice as many texts."""
        if self.engine.dry:
            return _FEWEST_ASKED if self.assume == "most" else 1.0
        return max(_FEWEST_ASKED, 2 * fmean(self.study.all_without_calls.said != self.study.judge.gold))

    def within_price(self, dollars: float | None) -> bool:
        return self.max_price is None or (dollars or 0) <= self.max_price

    def _rule_out(self, question: Question, dollars: float) -> None:
        self._note(f"{_named(question)}: ruled out by {option('max_price')}, at about ${dollars:.2g} for 1,000 texts.")

    def _note(self, note: str) -> None:
        """One for all the example sets of a method."""
        if not any(other.partition(": ")[0] == note.partition(": ")[0] for other in self.notes):
            self.notes.append(note)

    def _unlearnt(self, question: Question) -> list[Entry]:
        """For a dry run, which needs only the requests of each entry."""
        asked, none = question.labeller, self.study.judge.gold[:0]
        return [
            Entry(
                method,
                question.name,
                ("answer",),
                none,
                none.astype(float),
                Cost(None),
                asked.asker,
                lambda: asked.recipe,
            )
            for method in question.methods
        ]


def _sizes(first: int, last: int) -> Iterator[int]:
    while first < last / 1.25:
        yield first
        first = round(first * _GROWTH)
    yield last


def _named(question: Question) -> str:
    prompt = question.labeller.asker.prompt
    shown = "the nearest examples" if prompt.retrieval else "fixed examples" if prompt.examples else "no examples"
    return f"The prompt with {shown} ({', '.join(question.methods)})"
