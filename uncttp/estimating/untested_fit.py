"""A fit whose caller does the testing. It learns from every row, and its folder is gone when it ends."""

from collections.abc import Callable
from pathlib import Path

from uncttp.data.task import Task
from uncttp.engine.invocation import Invocation
from uncttp.engine.receipts import state_without_a_run
from uncttp.steps import fit_draft, fitting
from uncttp.steps.spec import RunSpec
from uncttp.store.run import Run
from uncttp.threads import in_thread


async def fit_untested(spec: RunSpec, folder: Path, invocation: Invocation, check: Callable[[Task], object]) -> Task:
    """Save a classifier in the `folder`. `check` may refuse the task before anything is paid for."""
    manifest = await in_thread(fit_draft.draft, spec, folder, tested=False)
    check(manifest.task)
    # Open batches must stay on record when the folder is gone, or a second try would pay for them again.
    model, state = manifest.model, state_without_a_run(manifest.model, manifest.identity)
    invocation.budget.cap = model.cap
    with invocation.resumable(lambda: None):
        async with invocation.engine(model, manifest.identity, state) as engine:
            await fitting.fit(Run(folder, manifest), engine, tested=False)
    return manifest.task
