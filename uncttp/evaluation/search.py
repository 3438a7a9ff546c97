"""Scoring the contenders on validation. The test texts never come near this."""

from collections.abc import Mapping, Sequence
from typing import Literal

from uncttp.data.task import Instance
from uncttp.evaluation import race
from uncttp.evaluation.scoring import Marks, Scorer
from uncttp.selectors.pool import Selection

# "shortest-race" ends after its first slice: the least that a race can cost, for dry runs.
Search = Literal["full", "race", "shortest-race"]


async def validate(
    scorer: Scorer,
    groups: Mapping[str, Sequence[Selection]],
    contests: Mapping[str, Sequence[str]],
    texts: Sequence[Instance],
    search: Search,
    stage: str,
) -> tuple[dict[str, Marks], dict[str, str]]:
    """The marks of every group that was scored, and each contest's winner. `texts` are in a random order."""
    alive = dict(contests)
    if search == "full":
        marks = await scorer.mark(stage, groups, texts)
    else:
        marks, done = {}, 0
        for size in race.slices(len(texts)):
            # A lone contender is scored on the first slice still, so that its sets can be told apart.
            running = {name: groups[name] for names in alive.values() for name in names if len(names) > 1 or not done}
            if not running or (done and search == "shortest-race"):
                break
            for name, more in (await scorer.mark(f"{stage}, to {size} texts", running, texts[done:size])).items():
                marks[name] = marks[name].followed_by(more) if done else more
            alive = {c: race.survivors({name: marks[name].correct for name in names}) for c, names in alive.items()}
            done = size
    return marks, {c: race.best({name: marks[name].correct for name in names}) for c, names in alive.items()}
