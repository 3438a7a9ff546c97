"""Dry runs: the real steps, on engines that count and send nothing, writing only to a scratch folder."""

import logging
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import Meter, Watch
from uncttp.evaluation.results import Key
from uncttp.runs.plans import Fitting, Plan, Step
from uncttp.runs.rehearsal import Rehearsal
from uncttp.selectors.pool import Selection
from uncttp.threads import in_thread

if TYPE_CHECKING:
    from uncttp.evaluation.search import Search

log = logging.getLogger(__name__)


class Stage:
    """A `Watch` for a dry run, which only notes what a heartbeat is to say."""

    def __init__(self) -> None:
        self.doing = "reading the data"

    def __call__(self, title: str, draws: int, meter: Meter, *, among_many: bool) -> AbstractContextManager[object]:
        self.doing = f"estimating: {title}, with {meter.requests + meter.cached:,} calls counted"
        return nullcontext()


async def estimate(plan: Plan, scratch: Path, watch: Watch) -> dict[str, Any]:
    """The top-level figures are the most that the chosen search may need."""
    if any(run.has_open_batches for run in plan.runs):
        log.warning("This run has open batches. Their requests are counted here, but will not be sent again.")

    start = Invocation(dry=True, rough=True, watch=watch)
    rehearsals = {run: Rehearsal(run, scratch) for run in plan.runs}
    for run, rehearsal in rehearsals.items():
        await rehearsal.probe([step for step in plan.steps if step.run is run], start)
    drawn: dict[tuple[int, bool], dict[Key, list[Selection]]] = defaultdict(dict)  # no search changes the sets

    async def count(search: "Search", *, most: bool) -> dict[str, Any]:
        invocation = replace(start, meters=list(start.meters))
        runs = {run: await in_thread(rehearsal.outcome, most=most) for run, rehearsal in rehearsals.items()}
        for number, step in enumerate(plan.steps):
            run, evaluation = runs[step.run], step.evaluation
            if isinstance(step, Fitting):
                await Fitting(run, step.probe, assume="most" if most else "least").take(invocation)
            elif evaluation:
                options = msgspec.structs.replace(evaluation.options, search=search.removeprefix("shortest-"))
                evaluation = replace(evaluation, options=options, search=search, drawn=drawn[number, most])
                counted = rehearsals[step.run].counted.copy()
                await Step(run, False, replace(evaluation, selfchecked=True)).take(replace(invocation, counted=counted))
        return invocation.estimate()

    async def ends(shortest: "Search", longest: "Search") -> dict[str, Any]:
        found = [await count(shortest, most=False), await count(longest, most=True)]
        low, high = sorted(found, key=lambda end: end["requests"])
        return {"low": low.get("low", low), "high": high}

    heading: dict[str, Any] = {"dry_run": True, "instances": sum(run.manifest.data["train"].rows for run in plan.runs)}
    if any(isinstance(step, Fitting) for step in plan.steps):
        race = await ends("shortest-race", "race")
        return {**heading, **race["high"], "low": race["low"], "fit": True}
    if not (chosen := {step.evaluation.options.search for step in plan.steps if step.evaluation}):
        return heading | await count("full", most=True)
    searches = {"full": await ends("shortest-full", "full"), "race": await ends("shortest-race", "race")}
    return {**heading, **searches["full" if "full" in chosen else "race"]["high"], "search": searches}
