"""Counting the calls of a contest from what its methods say they would ask. Nothing is learnt.

At the most, no prompt drops out of its race. At the least, each does after its first texts.
"""

from collections.abc import Sequence
from itertools import groupby

from uncttp.classify.pipeline import Hint, Pipeline
from uncttp.classify.prompt import Prompt
from uncttp.data.task import Instance
from uncttp.fitting.confidence import challenging
from uncttp.fitting.contest import Agenda, Contest
from uncttp.fitting.cross_validation import in_the_sample
from uncttp.fitting.learner import FEWEST_ASKED, Learner
from uncttp.fitting.promise import Division
from uncttp.fitting.trials import Question
from uncttp.stats.results import ZERO_SHOT
from uncttp.threads import in_thread


async def count_contest(contest: Contest, *, most: bool) -> Agenda:
    """Returns what would be asked."""

    def share_asked(method: Learner) -> float:
        return FEWEST_ASKED if most and method.least_asked else 1.0

    async def count(methods: Sequence[Learner]) -> Agenda:
        agenda = await in_thread(lambda: contest.affordable(contest.agenda(methods), share_asked))
        for _, alike in groupby(agenda, lambda question: question.has_examples):
            questions = list(alike)
            texts = contest.sample if most else contest.sample[: contest.slices(questions[0])[0]]
            await contest.scoring.ask("the contest", [one.pipeline for one in questions], texts)
        return agenda

    agenda = await count(contest.early)
    return agenda | await count(contest.late) if await contest.probed() and (most or contest.named) else agenda


async def count_fit(contest: Contest, rows: Division, test: Sequence[Instance], hint: Hint, *, most: bool) -> None:
    """At the most, each method is tested with a prompt of its own, and the longest of them.

    With no `test`, it is cross-validated on the sample, of which only other spellings are still to be asked about.
    """
    agenda, tested = await count_contest(contest, most=most), dict[str, Question]()
    sampled = {one.text for one in contest.sample}
    respelt = (
        [row for row in in_the_sample(contest, rows.learnt) if row.text not in sampled] if most and not test else []
    )
    await contest.scoring.ask("test", [one.pipeline for one in agenda], respelt)
    for question in reversed(agenda) if most else agenda:
        if most:
            untested = [one.name for one in reversed(agenda[question]) if one.name not in tested][:1]
        else:
            # One that can do without the model may make no call in the test.
            sure = [one.name for one in agenda[question] if not one.without_calls]
            untested = [name for name in sure if contest.named or name == ZERO_SHOT]
        tested |= {name: question for name in untested if name not in tested}
    plain = [question for question in agenda if most and not question.has_examples]
    await contest.scoring.ask("test", [one.pipeline for one in (*plain, *tested.values())], test)
    if not (most and agenda):
        return
    certifying = [] if rows.of_test else rows.certifying
    await contest.scoring.ask("certifying", [next(iter(tested.values())).pipeline], certifying)
    if hint:
        labeller = challenging(Pipeline(prompt=Prompt()), hint, contest)
        cases = labeller.cases([*contest.sample, *respelt, *test, *certifying])
        await labeller.challenge(contest.engine, cases.__iter__, len(cases))
