"""The one way in which runs are carried out: plan, then either estimate, or lock, commit and take the steps."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio

from uncttp.engine.engine import first_error
from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import Meter, total
from uncttp.engine.providers.table import provider_for
from uncttp.engine.receipts import refuse_to_pay_twice
from uncttp.errors import Stopped, UncttpError
from uncttp.files import scratch_folder, slug
from uncttp.messages import heartbeat
from uncttp.result import Result
from uncttp.steps.kinds import kind_of, load, write_page
from uncttp.steps.plan import Plan, Step
from uncttp.store import paid_replies
from uncttp.store.grid import extend_index, runs_in
from uncttp.store.kept_cap import KeptCap
from uncttp.store.run import Run
from uncttp.threads import in_thread, to_the_end

log = logging.getLogger(__name__)


class _Stage:
    """A `Watch` for planning and for a dry run, which only notes what a heartbeat is to say."""

    doing = "reading the data"

    def __call__(self, title: str, draws: int, meter: Meter, *, among_many: bool) -> AbstractContextManager[object]:
        self.doing = f"estimating: {title}, with {meter.requests + meter.cached:,} calls counted"
        return nullcontext()


def _so_far(plan: Plan, invocation: Invocation, ended: bool) -> Result:
    result = load(plan.out)
    if plan.index:
        result.summary |= {"complete": ended and result.summary["complete"]} | total(invocation.meters)
    return result


async def carry_out(
    make_plan: Callable[[Path], Plan],
    invocation: Invocation,
    result: Callable[[Plan, Invocation, bool], Result] = _so_far,
) -> Result:
    """`make_plan` is given a scratch folder. `result` tells what there is, and is told whether the steps have ended."""
    with ExitStack() as stack:
        scratch, stage = stack.enter_context(scratch_folder()), _Stage()
        with heartbeat(lambda: stage.doing):
            plan = await in_thread(make_plan, scratch)
            if plan.spec.call.dry_run:
                return Result(None, await _estimate(plan, scratch, stage))
        for run in plan.runs:
            refuse_to_pay_twice(run.path, run.manifest.model)
            stack.enter_context(run.locked())
        cap = await in_thread(KeptCap, plan.out, plan.runs, [step.model for step in plan.steps])
        lost = {run: await in_thread(paid_replies.why_lost, run) for run in plan.runs}
        await to_the_end(_commit, plan)
        stack.enter_context(cap.holding(invocation.budget))
        for run in plan.runs:
            if not lost[run]:
                stack.enter_context(paid_replies.noted(run, invocation.meters))
        with invocation.resumable(lambda: result(plan, invocation, False)):
            for waiting in (False, True):
                await _take_all([step for step in plan.steps if step.waits == waiting], plan, invocation, lost)
            report = await to_the_end(_finish, plan)
        finished = await in_thread(result, plan, invocation, True)
        finished.summary |= {"report": report and str(report)} if plan.to_report else {}
        return finished


async def _estimate(plan: Plan, scratch: Path, stage: _Stage) -> dict[str, Any]:
    for run in plan.runs:
        if reason := await in_thread(paid_replies.why_lost, run):
            log.warning("%s", reason)
    if any(run.has_open_batches for run in plan.runs):
        log.warning("This run has open batches. Their requests are counted here, but will not be sent again.")
    heading = {"dry_run": True, "instances": sum(run.manifest.data["train"].rows for run in plan.runs)}
    return heading | await kind_of(plan.runs[0]).estimate(plan, scratch, Invocation(dry=True, rough=True, watch=stage))


def _commit(plan: Plan) -> None:
    for step in {step.run: step for step in plan.steps}.values():
        step.commit()
    if plan.index:
        extend_index(plan.out, plan.index)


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
    for step in plan.steps:
        step.finish(plan)
    if not plan.to_report or plan.spec.report.no_report:
        return None
    try:
        return write_page(list(runs_in(plan.out).values()), plan.out)
    except (OSError, UncttpError):
        raise
    except Exception as error:  # as a stop, it still hands over the results
        raise Stopped(f"The results are stored, but their report could not be made: {error!r}") from error
