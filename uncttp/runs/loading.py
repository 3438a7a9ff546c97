"""Stored runs as the results that the API returns."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from uncttp.engine.invocation import Invocation
from uncttp.engine.meter import total
from uncttp.files import read_lines
from uncttp.result import Result
from uncttp.runs.grid import ALONE, runs_in
from uncttp.runs.plans import Plan
from uncttp.runs.run import Run


def load(path: Path) -> Result:
    """A grid's rows are those of all its runs, each with its `run`."""
    runs = runs_in(path)

    def rows(of_run: Callable[[Run], Iterable[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
        return (row if name == ALONE else {"run": name, **row} for name, run in runs.items() for row in of_run(run))

    def summary(of_run: Callable[[Run], Any]) -> dict[str, Any]:
        each = {name: msgspec.to_builtins(of_run(run)) for name, run in runs.items()}
        if ALONE in each:
            return each[ALONE] or {"complete": False}
        return {"complete": all(run.results and run.results.complete for run in runs.values()), "runs": each}

    def evaluation() -> Result | None:
        if not any(run.results for run in runs.values()):
            return None
        return Result(path, summary(lambda run: run.results), lambda: rows(_methods))

    return Result(path, summary(lambda run: run.summary), lambda: rows(_probes), evaluation)


def _probes(run: Run) -> Iterable[dict[str, Any]]:
    return read_lines(run.file(run.protocol.file), dict[str, Any]) if run.summary else ()


def _methods(run: Run) -> list[dict[str, Any]]:
    return list(map(msgspec.to_builtins, run.results.methods if run.results else ()))


def probed(plan: Plan, invocation: Invocation) -> Result:
    result = load(plan.out)
    if plan.index:
        ended = all(step.evaluation and step.evaluation.results for step in plan.steps)
        result.summary |= {"complete": ended and result.summary["complete"]} | total(invocation.meters)
    return result


def evaluated(plan: Plan, invocation: Invocation) -> Result:
    results = (evaluation := plan.steps[0].evaluation) and evaluation.results
    summary: dict[str, Any] = msgspec.to_builtins(results) if results else {"complete": False, "methods": []}
    return Result(
        plan.out, summary | total(invocation.meters), lambda: summary["methods"], lambda: load(plan.out).evaluation
    )
