"""A method of `fit` within the paper's experiment: it learns from the training texts, and is scored like any other."""

from collections.abc import Awaitable, Sequence

from uncttp.classify.pipeline import Pipeline
from uncttp.fitting.contest import Contest
from uncttp.fitting.dry_run import count_contest
from uncttp.fitting.learner import Learner, training_set_for
from uncttp.fitting.options import FitOptions
from uncttp.selectors.method import Contender, Materials, Method
from uncttp.threads import in_thread


async def contenders_of(method: Method, given: Materials, *, most: bool = True) -> Sequence[Contender]:
    """A dry run counts the `most` calls that it may take, or else the fewest."""
    if method.contenders:
        found = await in_thread(method.contenders, given)
        return await found if isinstance(found, Awaitable) else found
    assert isinstance(method, Learner) and given.engine
    contest = Contest(await in_thread(training_set_for, given, method), [method], given.engine, FitOptions())
    if given.engine.dry:
        asked = [question.pipeline for question in await count_contest(contest, most=most)]
        tested = asked[-1:] if most else [] if method.without_calls else asked[:1]
        return [Contender(method.name, tested[0] if tested else Pipeline(), validated=False)]
    await contest.hold()
    if not (trials := contest.of(method.name)):  # the model takes none of its prompts
        return []
    strongest = await in_thread(contest.data.judge.strongest, trials)
    return [Contender(method.name, await in_thread(strongest.pipeline), validated=False)]
