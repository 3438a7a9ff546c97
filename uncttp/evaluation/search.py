"""Scoring the contenders on validation. The test texts never come near this."""

from collections.abc import Mapping, Sequence
from typing import Literal

from uncttp.classify.pipeline import Pipeline
from uncttp.classify.scoring import Scoring
from uncttp.data.task import Instance
from uncttp.stats import race
from uncttp.stats.marks import ERROR, Marks, fitting
from uncttp.stats.results import ZERO_SHOT
from uncttp.stats.significance import Correct

# For dry runs, the least that a search can cost: the leader so far wins, and a race ends with its first uncached slice.
Search = Literal["full", "race", "shortest-full", "shortest-race"]


async def validate(
    scoring: Scoring,
    contenders: Mapping[str, Sequence[Pipeline]],
    contests: Mapping[str, Sequence[str]],
    texts: Sequence[Instance],
    search: Search,
    title: str,
) -> tuple[dict[str, Marks], dict[str, str]]:
    """The marks of every contender that was scored, and each contest's winner. `texts` are in a random order.

    A contest has no winner if none of its sets fits the model.
    """

    def standings() -> dict[str, dict[str, Correct]]:
        fit = fitting(marks)
        found = {c: {name: fit[name].correct for name in names if name in fit} for c, names in alive.items()}
        return {contest: standing for contest, standing in found.items() if standing}

    def winner(standing: dict[str, Correct]) -> str:
        """At the most, the calls that a dry run lacks give another winner, whose test is not in the cache."""
        leader = race.best(standing)
        if scoring.engine.rough and "shortest" not in search and any(marks[name].count(ERROR) for name in standing):
            return race.best({name: some for name, some in standing.items() if name != leader} or standing)
        return leader

    alive, done, full = dict(contests), 0, search.endswith("full")
    marks = await scoring.mark(title, contenders, texts) if full else {}
    for size in () if full else race.slices(len(texts)):
        # A lone contender is scored on the first slice still, so that its sets can be told apart.
        running = {name: contenders[name] for names in alive.values() for name in names if len(names) > 1 or not done}
        if search == "shortest-race" and any(some.count(ERROR) for some in marks.values()):
            break
        sliced = await scoring.mark(f"{title}, to {size} texts", running, texts[done:size], among=len(texts))
        for name, more in sliced.items():
            marks[name] = marks[name].followed_by(more) if done else more
        alive, done = {contest: race.survivors(standing) for contest, standing in standings().items()}, size
    if not full and ZERO_SHOT in contenders:  # as far as any set went, so that each can be held against it
        furthest = max((len(some.gold) for some in marks.values()), default=len(texts))
        marks |= await scoring.mark(f"{title}, zero-shot", {ZERO_SHOT: contenders[ZERO_SHOT]}, texts[:furthest])
    return marks, {contest: winner(standing) for contest, standing in standings().items()}
