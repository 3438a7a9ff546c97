"""Dry runs: the real steps, on engines that count and send nothing, writing only to a scratch folder."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import Meter, Watch
from uncttp.probing import categories
from uncttp.probing.ttp import Probe, Ttp
from uncttp.runs import probing
from uncttp.runs.plans import Fitting, Plan, Step
from uncttp.runs.run import Run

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

    async def count(search: "Search", *, most: bool) -> dict[str, Any]:
        invocation = Invocation(dry=True, rough=True, watch=watch)
        runs = {run: _rehearsal(run, Path(tempfile.mkdtemp(dir=scratch)), most) for run in plan.runs}
        for step in plan.steps:
            run, evaluation = runs[step.run], step.evaluation
            if evaluation:
                options = msgspec.structs.replace(evaluation.options, search=search.removeprefix("shortest-"))
                evaluation = replace(evaluation, options=options, search=search)
            if isinstance(step, Fitting):
                await Fitting(run, step.probe, assume="most" if most else "least").take(invocation)
            elif evaluation or run.manifest.probing.selfcheck:
                await Step(run, step.probe, evaluation).take(invocation)
            else:  # nothing would read the rows
                async with invocation.engine(run.manifest.model, run.manifest.identity) as engine:
                    await probing.ask(run, engine)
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


def _rehearsal(run: Run, scratch: Path, most: bool) -> Run:
    """The run as it might turn out: with every category, or with the fewest that give Unc-TTP a result."""
    rehearsal = copy(run)
    rehearsal.drafts = [scratch, *run.drafts]
    if isinstance(run.protocol, Ttp):
        every = categories.every(len(run.protocol.settings))
        rehearsal.assume = partial(_assuming, every if most else [every[0], every[len(every) // 2 - 1], every[-1]])
    return rehearsal


def _assuming(assumed: Sequence[str], rows: Iterable[Probe]) -> Iterator[Probe]:
    """Give the rows that are not probed yet these categories in turn, and replies that vary as much as can be."""
    for index, (row, category) in enumerate(zip(rows, cycle(assumed))):
        if row.error:
            draws = len(row.samples)
            said = [row.wrong_label if (index >> draw) & 1 else row.label for draw in range(draws)]
            row = msgspec.structs.replace(
                row,
                category=category,
                group=categories.group_of(category),
                samples_right=index % (draws + 1) if draws else None,
                replies=row.replies | {"no_label": row.label, "samples": said},
                error=None,
            )
        yield row
