"""`resume --reread`: the rows are read again, and the results are made again if that is free."""

import logging
import shutil
from copy import copy
from pathlib import Path

from uncttp.engine.invocation import Invocation
from uncttp.files import scratch_folder
from uncttp.messages import command
from uncttp.steps import probing
from uncttp.steps.evaluating import evaluate
from uncttp.steps.evaluation import Evaluation
from uncttp.steps.experiment import Probing
from uncttp.store import rereading
from uncttp.store.folder import next_earlier
from uncttp.store.run import Run
from uncttp.threads import to_the_end

log = logging.getLogger(__name__)


class Rereading(Probing):
    async def take(self, invocation: Invocation) -> None:
        await _reread(self.run, invocation, self.evaluation)


async def _reread(run: Run, invocation: Invocation, evaluation: Evaluation | None) -> None:
    kept, changed = next_earlier(run.path, "reread"), await to_the_end(rereading.changes, run)
    await to_the_end(rereading.rewrite, run, kept)
    log.info("The replies were read again, and %d row(s) changed.", changed)
    if run.summary and run.summary.repeats:
        async with Invocation(dry=True).engine(run.manifest.model, run.manifest.identity) as engine:
            await engine.reading(lambda: probing.count_flips(run, engine))
    if run.result_files:
        await _evaluate_again(run, invocation, evaluation, kept, changed)
    if changed or rereading.results_of(kept):
        log.info("What the run held before is kept in %s.", kept)
    else:
        shutil.rmtree(kept, ignore_errors=True)


async def _evaluate_again(
    run: Run, invocation: Invocation, evaluation: Evaluation | None, kept: Path, rows_changed: int
) -> None:
    """Results rest on the old reading too. They stay if nothing differs."""
    old = {result.key: result.by_seed for result in run.results.methods} if run.results else {}
    rereading.move(rereading.results_of(run.path), kept, run)
    calls = await _calls_for(run, evaluation) if evaluation else None
    if evaluation and calls == 0:
        async with invocation.engine(run.manifest.model, run.manifest.identity, run.path) as engine:
            await evaluate(run, engine, invocation, evaluation)
    fresh = run.results.methods if run.results else []
    if not rows_changed and all(old.get(result.key) == result.by_seed for result in fresh):
        rereading.move(rereading.results_of(kept), run.path, run)
    elif not fresh:
        said = "Other rows give other examples, whose evaluation takes about %s new call(s). To make them: %s"
        log.warning(said, f"{calls or 0:,}", command("resume", run.path))


async def _calls_for(run: Run, evaluation: Evaluation) -> int:
    with scratch_folder() as scratch:
        rehearsal, dry = copy(run), Invocation(dry=True)
        rehearsal.drafts = [scratch]
        async with dry.engine(run.manifest.model, run.manifest.identity) as engine:
            await evaluate(rehearsal, engine, dry, copy(evaluation))
        return engine.meter.requests
