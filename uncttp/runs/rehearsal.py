"""A run as it might turn out, for a dry run. Probing needs the same calls whatever it finds, so it is counted once."""

import dataclasses
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import cycle
from pathlib import Path

from msgspec.structs import replace

from uncttp.engine.counted import Counted
from uncttp.engine.invocation import Invocation
from uncttp.probing import categories
from uncttp.probing.ttp import Probe, Ttp
from uncttp.runs import probing
from uncttp.runs.plans import Step
from uncttp.runs.run import Run


class Rehearsal:
    def __init__(self, run: Run, scratch: Path) -> None:
        self.counted = Counted()  # the calls of probing, which later steps would find in the cache
        self._scratch = scratch
        self._assumed: set[int] = set()  # the ids of the rows that are made up
        self._run = self._copy(run, self._assumed, most=True)

    async def probe(self, steps: Sequence[Step], invocation: Invocation) -> None:
        """Count what the run's steps ask before they evaluate, SelfCheck included."""
        run, invocation = self._run, dataclasses.replace(invocation, counted=self.counted)
        engine = partial(invocation.engine, run.manifest.model, run.manifest.identity)
        evaluations, probes = [step.evaluation for step in steps if step.evaluation], any(step.probe for step in steps)
        if probes and not (evaluations or run.manifest.probing.selfcheck):  # nothing would read the rows
            async with engine() as opened:
                await probing.ask(run, opened)
        elif probes:
            await Step(run, probe=True).take(invocation)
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
