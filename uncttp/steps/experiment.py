"""The step of a probe's run: probe what is left, and evaluate what is asked for."""

import dataclasses
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from uncttp.engine.invocation import Invocation
from uncttp.engine.options import ModelOptions
from uncttp.errors import InputError
from uncttp.messages import command
from uncttp.steps import probing
from uncttp.steps.evaluation import Evaluation
from uncttp.steps.kinds import kind_of
from uncttp.steps.model_options import settled
from uncttp.steps.plan import Plan, Step
from uncttp.steps.spec import RunSpec
from uncttp.store.folder import EXAMPLES
from uncttp.store.grid import ALONE
from uncttp.store.rereading import drop_superseded_rows
from uncttp.store.run import Run
from uncttp.threads import in_thread

log = logging.getLogger(__name__)


@dataclass
class Probing(Step):
    probe: bool = True
    evaluation: Evaluation | None = None

    @classmethod
    def of(cls, run: Run) -> "Probing":
        """With the evaluation that the run was last asked for."""
        options = run.manifest.evaluation
        return cls(run, evaluation=Evaluation(options, run.manifest.data) if options else None)

    @property
    def model(self) -> ModelOptions:
        return self.evaluation.transfer[0] if self.evaluation and self.evaluation.transfer else super().model

    @property
    def waits(self) -> bool:
        """A transfer needs its source probed."""
        return bool(self.evaluation and self.evaluation.transfer)

    async def take(self, invocation: Invocation) -> None:
        run = self.run
        if self.probe:
            await in_thread(drop_superseded_rows, run)
        own = dataclasses.replace(invocation, client=None) if self.waits else invocation
        async with own.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            if self.probe:
                await probing.probe(run, engine)
            if not self.evaluation:
                return
            await in_thread(__import__, "uncttp.steps.evaluating")  # numpy is slow to import, and a probe needs none
            from uncttp.steps.evaluating import evaluate

            try:
                await evaluate(run, engine, invocation, self.evaluation)
            finally:  # summary.json tells what this invocation spent, its evaluation included
                if not self.waits and run.summary:
                    run.save_summary(run.summary, [engine.meter])

    def finish(self, plan: Plan) -> None:
        """Write the example file of a whole run. Say what a new result has put out of date."""
        run, changed = self.run, bool(self.evaluation and self.evaluation.changed and not self.waits)
        examples = run.path / EXAMPLES
        stale = {examples: "select"} if changed else {}
        if plan.to_report and (changed or not examples.exists()) and run.results and run.results.best_set():
            from uncttp.steps.selecting import select

            select(run, examples, None, ())
            stale = {}
        if changed and (plan.spec.report.no_report or not plan.to_report):
            stale |= {folder / "report.html": "report" for folder in (run.path, plan.out)}
        for path in filter(Path.exists, stale):
            log.warning("%s is from before this evaluation. Renew it: %s", path, command(stale[path], path.parent))


def to_the_report(out: Path, runs: Mapping[str, Run], index: Mapping[str, str | None], spec: RunSpec) -> Plan:
    """All that is left to do in a run or a grid. `index` says whose examples each run is given too."""
    steps = [kind_of(run).step(run) for run in runs.values()]
    for folder, source in index.items():
        if source and (taker := runs[folder].manifest).evaluation:
            if source not in runs:
                raise InputError(f"{folder} is to take the examples of {source}, which has other wordings.")
            giver = runs[source]
            transfer = settled(taker.model, giver.manifest.answers), taker.identity
            steps.append(Probing(giver, False, Evaluation(taker.evaluation, giver.manifest.data, transfer)))
    return Plan(out, steps, spec, {} if ALONE in index else index, steps[0].run.manifest.to_report)
