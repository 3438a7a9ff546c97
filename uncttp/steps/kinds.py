"""The kinds of run, and what any stored run gives by way of its kind: a result, and a page."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uncttp.engine.invocation import Invocation
from uncttp.errors import InputError
from uncttp.files import anchored
from uncttp.keywords import StrPath
from uncttp.result import Result
from uncttp.steps.plan import Plan, Step
from uncttp.store.grid import ALONE, runs_in
from uncttp.store.run import Run
from uncttp.tables import Table


async def count_once(plan: Plan, scratch: Path, invocation: Invocation) -> dict[str, Any]:
    """The estimate of steps that make the same calls whatever the replies. They write only to `scratch`."""
    for step in plan.steps:
        step.run.drafts = [scratch / "counted", *step.run.drafts]
        await step.take(invocation)
    return invocation.estimate()


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of run. The command that makes such runs declares it, and those that take any run then know it."""

    name: str
    step: Callable[[Run], Step]  # that goes on with one
    load: Callable[[Run], Result]
    show: Callable[[Run, Result], None]  # in the terminal
    tables: Callable[[Run], Sequence[Table]] = lambda _: ()  # on the page, which has parts of its own for some kinds
    estimate: Callable[[Plan, Path, Invocation], Awaitable[dict[str, Any]]] = count_once


_KINDS: dict[str, Kind] = {}


def declared(kind: Kind) -> Kind:
    return _KINDS.setdefault(kind.name, kind)


def kind_of(run: Run) -> Kind:
    if run.manifest.kind not in _KINDS:
        raise InputError(f"{run.path} is a run of the kind '{run.manifest.kind}'. Upgrade uncttp to open it.")
    return _KINDS[run.manifest.kind]


def load(run: StrPath) -> Result:
    """A stored run or grid, with no call and no cache. A grid's rows are those of all its runs, each with its `run`."""
    path = anchored(run)
    each = {name: kind_of(one).load(one) for name, one in runs_in(path).items()}
    if ALONE in each:
        return each[ALONE]

    def joined(results: Mapping[str, Result], evaluation: Callable[[], Result]) -> Result:
        complete = all(one.evaluation.summary["complete"] for one in each.values())
        summary = {"complete": complete, "runs": {name: one.summary for name, one in results.items()}}
        return Result(path, summary, lambda: ({"run": n, **row} for n in results for row in results[n]), evaluation)

    return joined(each, lambda: joined({name: one.evaluation for name, one in each.items()}, lambda: Result(None, {})))


def write_page(runs: Sequence[Run], folder: Path, export: Path | None = None) -> Path:
    from uncttp.fitting.signals import ranked
    from uncttp.reports.page import write_report  # the chart library is slow to import

    tables = {run: kind_of(run).tables(run) for run in runs}
    return write_report(runs, folder / "report.html", export, tables, ranked)
