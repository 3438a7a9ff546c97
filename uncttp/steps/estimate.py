"""The dry run of probes and experiments: the real steps, on a run as it might turn out, in a scratch folder."""

import dataclasses
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from uncttp.engine.cache.memory import MemoryStore
from uncttp.engine.invocation import Invocation
from uncttp.probing import categories
from uncttp.probing.ttp import Probe, Ttp
from uncttp.stats.results import Key
from uncttp.steps import probing
from uncttp.steps.experiment import Probing
from uncttp.steps.plan import Plan
from uncttp.store.run import Run
from uncttp.threads import in_thread

if TYPE_CHECKING:  # numpy is slow to import, and a probe needs none
    from uncttp.classify.pipeline import Pipeline
    from uncttp.evaluation.search import Search


async def estimate(plan: Plan, scratch: Path, start: Invocation) -> dict[str, Any]:
    """The top-level figures are the most that the chosen search may need."""
    steps = [step for step in plan.steps if isinstance(step, Probing)]
    rehearsals = {run: Rehearsal(run, scratch) for run in plan.runs}
    probed = MemoryStore()  # the calls that later steps would find in the cache
    for run, rehearsal in rehearsals.items():
        await rehearsal.probe([step for step in steps if step.run is run], dataclasses.replace(start, counted=probed))
    if not (evaluations := [(step.run, step.evaluation) for step in steps if step.evaluation]):
        return start.estimate()
    drawn: dict[tuple[int, bool], dict[Key, list[Pipeline]]] = defaultdict(dict)  # no search changes the sets

    async def count(search: "Search", *, most: bool) -> dict[str, Any]:
        invocation = dataclasses.replace(start, meters=list(start.meters), counted=probed.copy())
        runs = {run: await in_thread(rehearsal.outcome, most=most) for run, rehearsal in rehearsals.items()}
        for number, (run, asked) in enumerate(evaluations):
            options = replace(asked.options, search=search.removeprefix("shortest-"))
            assumed = dataclasses.replace(
                asked, options=options, search=search, drawn=drawn[number, most], selfchecked=True
            )
            # Made-up categories give two runs the same examples. Only the low end may take their calls to be shared.
            counting = dataclasses.replace(invocation, counted=probed.copy()) if most else invocation
            await Probing(runs[run], False, assumed).take(counting)
        return invocation.estimate()

    searches = {
        "full": ends(await count("shortest-full", most=False), await count("full", most=True)),
        "race": ends(await count("shortest-race", most=False), await count("race", most=True)),
    }
    chosen = {asked.options.search for _, asked in evaluations}
    return {**searches["full" if "full" in chosen else "race"]["high"], "search": searches}


def ends(*estimates: dict[str, Any]) -> dict[str, Any]:
    low, high = sorted(estimates, key=lambda end: (end["requests"], end["input_tokens"]))
    return {"low": low.get("low", low), "high": high}


class Rehearsal:
    """A run as it might turn out. Probing needs the same calls whatever it finds, so it is counted once."""

    def __init__(self, run: Run, scratch: Path) -> None:
        self._scratch = scratch
        self._assumed: set[int] = set()  # the ids of the rows that are made up
        self._run = self._copy(run, self._assumed, most=True)

    async def probe(self, steps: Sequence[Probing], invocation: Invocation) -> None:
        """Count what the run's steps ask before they evaluate, SelfCheck included."""
        run = self._run
        engine = partial(invocation.engine, run.manifest.model, run.manifest.identity)
        evaluations, probes = [step.evaluation for step in steps if step.evaluation], any(step.probe for step in steps)
        if probes and not (evaluations or run.manifest.probing.selfcheck):  # nothing would read the rows
            async with engine() as opened:
                await probing.ask(run, opened)
        elif probes:
            await Probing(run).take(invocation)
        if any(one.needs_selfcheck(run) for one in evaluations) and not (probes and run.manifest.probing.selfcheck):
            async with engine() as opened:
                await probing.add_selfcheck(run, opened)

    def outcome(self, *, most: bool) -> Run:
        """With every category, or with the fewest that give Unc-TTP a result."""
        run = self._copy(self._run, set(self._assumed), most=most)
        if self._assumed and not most:
            run.save_rows(run.rows(), [])
        return run

    def _copy(self, run: Run, assumed: set[int], *, most: bool) -> Run:
        copied = copy(run)
        copied.drafts = [Path(tempfile.mkdtemp(dir=self._scratch)), *run.drafts]
        if isinstance(run.protocol, Ttp):
            every = categories.every(len(run.protocol.settings))
            fewest = [every[0], every[len(every) // 2 - 1], every[-1]]
            copied.assume = partial(_assuming, every if most else fewest, assumed)
        return copied


def _assuming(assumed: Sequence[str], ids: set[int], rows: Iterable[Probe]) -> Iterator[Probe]:
    """Give the rows that are not probed yet these categories in turn, and replies that vary as much as can be.

    They are added to `ids`. Rows that are among those already get another category.
    """
    for index, (row, category) in enumerate(zip(rows, cycle(assumed))):
        if row.error or row.id in ids:
            ids.add(row.id)
            draws = len(row.samples)
            said = [row.wrong_label if (index >> draw) & 1 else row.label for draw in range(draws)]
            row = replace(
                row,
                category=category,
                group=categories.group_of(category),
                samples_right=index % (draws + 1) if draws else None,
                replies=row.replies | {"no_label": row.label, "samples": said},
                error=None,
            )
        yield row
