"""The one way in which runs are carried out: plan, then either estimate, or lock, commit and take the steps."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import anyio

from uncttp.engine.engine import first_error
from uncttp.engine.invocation import Invocation
from uncttp.engine.providers import provider_for
from uncttp.engine.receipts import refuse_to_pay_twice
from uncttp.errors import Stopped, UncttpError
from uncttp.files import scratch_folder, slug
from uncttp.messages import command, heartbeat
from uncttp.result import Result
from uncttp.runs import grid, paid_replies
from uncttp.runs.estimate import Stage, estimate
from uncttp.runs.examples import EXAMPLES
from uncttp.runs.kept_cap import KeptCap
from uncttp.runs.plans import Plan, Step
from uncttp.runs.run import Run
from uncttp.threads import in_thread, to_the_end

log = logging.getLogger(__name__)


async def carry_out(
    make_plan: Callable[[Path], Plan], invocation: Invocation, result: Callable[[Plan, Invocation], Result]
) -> Result:
    """`make_plan` is given a scratch folder. `result` tells what there is at the end, or at a stop."""
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        stage = Stage()
        with heartbeat(lambda: stage.doing):
            plan = await in_thread(make_plan, scratch)
            if plan.dry:
                for run in plan.runs:
                    if reason := await in_thread(paid_replies.why_lost, run):
                        log.warning("%s", reason)
                return Result(None, await estimate(plan, scratch, stage))
        for run in plan.runs:
            refuse_to_pay_twice(run.path, run.manifest.model)
            stack.enter_context(run.locked())
        cap = await in_thread(KeptCap, plan)
        lost = {run: await in_thread(paid_replies.why_lost, run) for run in plan.runs}
        await to_the_end(_commit, plan)
        stack.enter_context(cap.holding(invocation.budget))
        for run in plan.runs:
            if not lost[run]:
                stack.enter_context(paid_replies.noted(run, invocation.meters))
        with invocation.resumable(lambda: result(plan, invocation)):
            for transfers in (False, True):  # a transfer needs its source probed
                steps = [step for step in plan.steps if bool(step.transfer) == transfers]
                await _take_all(steps, plan, invocation, lost)
            report = await to_the_end(_finish, plan)
        finished = await in_thread(result, plan, invocation)
        finished.summary |= {"report": str(report)} if report else {}
        return finished


def _commit(plan: Plan) -> None:
    for run in plan.runs:
        run.commit()
    if plan.index:
        grid.extend_index(plan.out, plan.index)


async def _take_all(steps: Sequence[Step], plan: Plan, invocation: Invocation, lost: Mapping[Run, str | None]) -> None:
    """Steps that would share a rate limit or a device take turns. One model's stop does not stop another."""
    queues = defaultdict(list)
    for step in steps:
        queues[provider_for(step.model).shares()].append(step)
    errors: list[UncttpError] = []

    async def take_turns(queue: list[Step]) -> None:
        for step in queue:
            prefix = f"{step.run.data_name}, {slug(step.model.name)}: " if plan.index else ""
            try:
                await step.take(replace(invocation, prefix=prefix, refusal=lost[step.run]))
            except UncttpError as error:
                errors.append(type(error)(f"{prefix}{error}"))

    try:
        async with anyio.create_task_group() as tasks:
            for queue in queues.values():
                tasks.start_soon(take_turns, queue)
    except BaseExceptionGroup as raised:
        raise first_error(raised) from None
    for error in errors[1:]:
        log.warning("%s", error)
    if errors:
        raise errors[0]


def _finish(plan: Plan) -> Path | None:
    """Write the example files and the report of a whole run. After any other, say if those are out of date."""
    for step in (step for step in plan.steps if not step.run.manifest.fit):
        run, changed = step.run, bool(step.evaluation and step.evaluation.changed and not step.transfer)
        examples = run.path / EXAMPLES
        if plan.to_report and (changed or not examples.exists()) and run.results and run.results.best_set():
            run.select(examples)
        elif changed:
            for path, renewing in ((examples, "select"), (run.path / "report.html", "report")):
                if path.exists() and not (plan.to_report and renewing == "report"):
                    log.warning("%s is from before this evaluation. Renew it: %s", path, command(renewing, run.path))
    if not plan.to_report:
        return None
    first, *others = grid.runs_in(plan.out).values()
    try:
        return first.report(plan.out, others)
    except (OSError, UncttpError):
        raise
    except Exception as error:  # as a stop, it still hands over the results
        raise Stopped(f"The results are stored, but their report could not be made: {error!r}") from error
